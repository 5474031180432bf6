"""A subject's article: whether the networks came back, and the evidence."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.mean_scores import fixed_rival, recommended_rows, without_trivial_ari
from cord_fmri.analysis.methods import METHODS
from cord_fmri.analysis.subject.concerns import Concern, concerns_of
from cord_fmri.analysis.subject.verdict import Verdict, has_networks, judge, session_name
from cord_fmri.errors import counted, listing
from cord_fmri.report.blocks import Article, Block, Folded, Opening, Section, Table, file_links
from cord_fmri.report.choice import has_series, is_map, is_voxelwise, unit
from cord_fmri.report.pages import figures, maps
from cord_fmri.report.pages.tables import (
    network_table,
    quality_columns,
    region_table,
    result_links,
    rows_of,
    score_table,
)
from cord_fmri.report.text import terms
from cord_fmri.report.text.methods_text import methods_section
from cord_fmri.report.text.scores import SCORES, against_fixed, retest_matches
from cord_fmri.report.text.words import in_order, joined, networks_of, number, sentence, span
from cord_fmri.results.subject import Results

_COLUMNS = [
    "method",
    "retest",
    "scope",
    "matrix",
    "baseline_of",
    "n_clusters",
    "n_singletons",
    *SCORES,
]
_MOST_UNUSABLE_NAMED = 30
_MOST_WARNING_WORDS = 34


def subject_article(results: Results) -> Article:
    scores = results.scores if is_map(results) else without_trivial_ari(results.scores[_COLUMNS])
    verdict = judge(results.record, rows_of(scores))
    if is_map(results):
        concerns, lines = concerns_of(results.record), maps.opening_lines(results, scores, verdict)
        networks = Section("Map", list(maps.own_map(results)))
    else:
        own = recommended_rows(scores.assign(participant_id=results.subject))
        retest_r = dict(zip(own["retest"], own["retest_r"], strict=True))
        concerns = concerns_of(results.record, retest_r, len(results.first.regions))
        lines = _opening_lines(results, scores, verdict, retest_r)
        heading = "Networks" if results.first.recommended else "Connections"
        networks = Section(heading, list(_networks(results)))
    sections = [
        networks,
        Section("Retest", list(_retest(results, scores))),
        Section("Data quality", list(_quality(results, concerns))),
        methods_section(results.record, scores, [results]),
    ]
    opening = Opening(verdict.headline, lines, _gravest(concerns))
    return Article(results.name, results.entities, opening, sections)


def _gravest(concerns: Sequence[Concern]) -> str:
    """The opening's warning. A long reason is left to the section on data quality."""
    if not concerns:
        return ""
    text, rest = concerns[0].text, len(concerns) - 1
    if len(text.split()) > _MOST_WARNING_WORDS:
        return f"this person has {concerns[0].kind.value}. See Data quality."
    return text + (f" Data quality lists {counted(rest, 'more concern')}." if rest else "")


def _quality(results: Results, concerns: Sequence[Concern]) -> Iterator[Block]:
    sessions = results.sessions
    if concerns:
        yield Table({"Concerns, the gravest first": list(map(str, concerns))})
    else:
        yield "Nothing stands out in length, coverage or, where it is known, motion."
    labels = {"Session": [session.label for session in sessions]}
    unknown = [session.label for session in sessions if session.quality["mean_fd"] is None]
    about = f" It is not known for {listing(unknown)}." if unknown else ""
    columns = quality_columns([session.quality for session in sessions], unit(results))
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
    yield from figures.carpets(results)


def _opening_lines(
    results: Results, scores: pd.DataFrame, verdict: Verdict, retest_r: Mapping[str, float]
) -> list[str]:
    first, record, method = results.first, results.record, results.first.recommended
    usable = counted(first.quality["usable_rois"], unit(results))
    lines = [f"There are {usable} and {first.quality['minutes_kept']:.1f} minutes of data."]
    if method and has_networks(first.record, method):
        count = int(np.count_nonzero(first.named_labels(method).sizes))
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
    elif not method and (known := [pair for pair in retest_r.items() if not pd.isna(pair[1])]):
        retest, value = known[0]
        lines[0] += f" The connections correlate at {number(value)} with {session_name(retest)}'s."
    return lines


def _networks(results: Results) -> Iterator[Block]:
    first, method = results.first, results.first.recommended
    files = {session.label: session.path("correlation") for session in results.sessions}
    matrix_links = file_links("Correlation matrices, for statistics", results.out_dir, files)
    if not method:
        yield from (figures.matrices(results.sessions[:2], method), matrix_links)
        return
    yield from figures.networks(results, method)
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
    if is_map(results):
        scores = scores.dropna(subset="agreement")
    if scores.empty or not results.retests:
        return
    first, method = session_name(results.clustered.label), results.clustered.recommended
    text = f"What was found in {first} is scored on data that played no part in finding it."
    if results.record["Scope"] == "within-session":
        text += f" There is no later session, so parts of this one are used. {terms.WITHIN}"
    yield text
    if is_map(results):
        yield maps.score_table(scores)
    else:
        rows, shown = rows_of(scores), (method, fixed_rival(scores, method))
        if method:
            main = [row for row in rows if row["method"] in shown]
            yield score_table(main, ["ari", "explained"], f"{terms.AGREEMENT} {terms.EXPLAINED}")
        about = f"{terms.RETEST_R} {terms.ERROR_RATIO} {terms.MATRICES}"
        yield Folded("Every method and baseline", [score_table(rows, list(SCORES), about)])
    yield file_links("File", results.out_dir, {"scores": results.path("reproducibility")})
