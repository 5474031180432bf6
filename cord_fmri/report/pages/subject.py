"""A subject's article for regions or voxels: whether the networks came back, and the evidence."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cord_fmri.analysis.group.comparable import fixed_rival
from cord_fmri.analysis.group.mean_scores import recommended_rows, without_trivial_ari
from cord_fmri.analysis.methods import METHODS
from cord_fmri.analysis.subject.concerns import Concern, concerns_of
from cord_fmri.analysis.subject.verdict import has_networks, judge, session_name
from cord_fmri.errors import counted, listing
from cord_fmri.report.blocks import Article, Block, Folded, Opening, Section, Table, file_links
from cord_fmri.report.drawing.choice import has_series, is_voxelwise, unit
from cord_fmri.report.pages import subject_figures
from cord_fmri.report.pages.tables import (
    network_table,
    quality_columns,
    region_table,
    result_links,
    score_table,
)
from cord_fmri.report.text import terms
from cord_fmri.report.text.methods_text import methods_section
from cord_fmri.report.text.scores import SCORES, against_fixed, retest_matches
from cord_fmri.report.text.words import in_order, joined, networks_of, number, sentence, span
from cord_fmri.results.subject import Results

_MOST_UNUSABLE_NAMED = 30
_MOST_WARNING_WORDS = 34


def subject_article(results: Results) -> Article:
    scores = without_trivial_ari(results.scores).assign(participant_id=results.subject)
    own = recommended_rows(scores)
    retest_r = dict(zip(own["retest"], own["retest_r"], strict=True))
    concerns = concerns_of(results.record, retest_r, len(results.first.regions))
    heading = "Networks" if results.first.recommended else "Connections"
    sections = [
        Section(heading, list(_networks(results))),
        Section("Retest", list(_retest(results, scores))),
        Section("Data quality", list(quality_blocks(results, concerns))),
        methods_section(results.record, scores, [results]),
    ]
    return Article(results.name, results.entities, _opening(results, scores, concerns), sections)


def gravest(concerns: Sequence[Concern]) -> str:
    """The opening's warning. A long reason is left to the section on data quality."""
    if not concerns:
        return ""
    text, rest = concerns[0].text, len(concerns) - 1
    if len(text.split()) > _MOST_WARNING_WORDS:
        return f"this person has {concerns[0].kind.value}. See Data quality."
    return text + (f" Data quality lists {counted(rest, 'more concern')}." if rest else "")


def quality_blocks(results: Results, concerns: Sequence[Concern]) -> Iterator[Block]:
    sessions = results.sessions
    if concerns:
        yield Table({"Concerns, the gravest first": list(map(str, concerns))})
    else:
        yield "Nothing stands out in length, coverage or, where it is known, motion."
    figures = [session.quality for session in sessions]
    labels = {"Session": [session.label for session in sessions]}
    unknown = [session.label for session in sessions if session.quality["mean_fd"] is None]
    about = f" It is not known for {listing(unknown)}." if unknown else ""
    columns = quality_columns(figures, unit(results))
    yield Table(labels | columns, f"{terms.EFFECTIVE} {terms.MOTION}{about}")
    told = {concern.text for concern in concerns}
    notes = [note for note in results.record["Notes"] if note not in told]
    for session in sessions if has_series(results) else []:
        if session.quality["usable_rois"] < len(regions := results.first.regions):
            names = regions["name"][session.timeseries().isna().all().to_numpy()]
            notes.append(
                f"Unusable in {session.label}, for missing values, too little coverage or no "
                f"signal: {listing(names, _MOST_UNUSABLE_NAMED)}."
            )
    if len(sessions) > 1:
        notes.append(f"Sessions are ordered by {results.record['SessionsOrderedBy']}.")
    yield from notes if len(notes) < 5 else [Folded(counted(len(notes), "note"), notes)]
    yield from subject_figures.carpets(results)


def retest_sentence(results: Results) -> str:
    first = session_name(results.clustered.label)
    text = f"What was found in {first} is scored on data that played no part in finding it."
    if results.record["Scope"] == "within-session":
        text += f" There is no later session, so parts of this one are used. {terms.WITHIN}"
    return text


def _opening(results: Results, scores: pd.DataFrame, concerns: list[Concern]) -> Opening:
    first, record = results.first, results.record
    method, verdict = first.recommended, judge(record, scores.to_dict("records"))
    usable = counted(first.quality["usable_rois"], unit(results))
    lines = [f"There are {usable} and {first.quality['minutes_kept']:.1f} minutes of data."]
    if method and has_networks(first.record, method):
        count = int((first.clusters(method)["size"] > 0).sum())
        found = counted(count, METHODS[method].unit)
        common = METHODS[method].common
        origin = "this person's version of a template" if common else "found with no template"
        lines = [f"The {usable} of {first.label} form {found}, {origin}."]
    if values := verdict.agreements:
        pair = f"Their agreement with {joined(map(session_name, values))}"
        if record["Scope"] == "within-session":
            pair = "Between parts of that session, which flatters, their agreement"
        elif len(values) > 2:
            pair = f"Their agreement with {len(values)} retests"
        typical = verdict.strangers
        lines[0] += f" {pair} is {span(values.values(), 'z.2f')} ({terms.SCALE})" + (
            f"; strangers typically reach {span(typical, '.2f')}." if typical else "."
        )
        worst = min(values, key=values.__getitem__)
        rows = scores[scores["retest"] == worst]
        lines.append(against_fixed(rows, method, f"the connections of {session_name(worst)}"))
    elif not method and len(measured := recommended_rows(scores).dropna(subset="retest_r")):
        value, retest = measured[["retest_r", "retest"]].iloc[0]
        lines[0] += f" The connections correlate at {number(value)} with {session_name(retest)}'s."
    return Opening(verdict.headline, lines, gravest(concerns))


def _networks(results: Results) -> Iterator[Block]:
    first, method = results.first, results.first.recommended
    files = {session.label: session.path("correlation") for session in results.sessions}
    matrix_links = file_links("Correlation matrices, for statistics", results.out_dir, files)
    if not method:
        yield from (subject_figures.matrices(results.sessions[:2], method), matrix_links)
        return
    yield from subject_figures.networks(results, method)
    for session in results.sessions:
        if method in session.methods:
            yield result_links(session, method, f"Files of these networks in {session.label}")
    matched = retest_matches(results, first, method)
    if (table := network_table(first, method, unit(results), matched)).rows:
        yield table
    if not is_voxelwise(results):
        yield Folded("Every region, with its network", [region_table(first, method, matched)])
    others = [
        result_links(first, name, f"{sentence(networks_of(name))}, for {METHODS[name].use}")
        for name in in_order(first.record["Methods"])
        if name != method
    ]
    yield Folded("The networks of other methods", others)
    yield matrix_links


def _retest(results: Results, scores: pd.DataFrame) -> Iterator[Block]:
    if results.retests:
        yield retest_sentence(results)
        method = results.clustered.recommended
        if method:
            main = scores[scores["method"].isin([method, fixed_rival(scores, method)])]
            yield score_table(main, ["ari", "explained"], f"{terms.AGREEMENT} {terms.EXPLAINED}")
        about = f"{terms.RETEST_R} {terms.ERROR_RATIO} {terms.MATRICES}"
        yield Folded("Every method and baseline", [score_table(scores, list(SCORES), about)])
        yield file_links("File", results.out_dir, {"scores": results.path("reproducibility")})
