"""A subject's part of a page for one analysis: the networks, their retest and data quality."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.mean_scores import fixed_rival, recommended_rows, without_trivial_ari
from cord_fmri.analysis.methods import METHODS, TEMPLATE
from cord_fmri.analysis.subject.concerns import Concern, concerns_of
from cord_fmri.analysis.subject.verdict import session_name
from cord_fmri.errors import counted, listing
from cord_fmri.report.blocks import Article, Block, Folded, Picture, Section, Table, file_links
from cord_fmri.report.choice import has_series, is_map, is_voxelwise, retest_matches, unit
from cord_fmri.report.drawing import maps
from cord_fmri.report.drawing.svg import as_svg
from cord_fmri.report.pages import figures, tables
from cord_fmri.report.text import terms
from cord_fmri.report.text.methods_text import methods_section
from cord_fmri.report.text.openings import subject_opening
from cord_fmri.report.text.words import in_order, networks_of, rows_of, sentence
from cord_fmri.results.subject import Results

_MOST_UNUSABLE_NAMED = 30
_MAP_SCORES = ("agreement", "explained", "explained_fixed", "homogeneity", "homogeneity_fixed")


def subject_article(results: Results) -> Article:
    if is_map(results):
        scores, concerns = results.scores, concerns_of(results.record)
        networks = Section("Map", list(_map(results)))
    else:
        scores = without_trivial_ari(results.scores).assign(participant_id=results.subject)
        own = recommended_rows(scores)
        retest_r = dict(zip(own["retest"], own["retest_r"], strict=True))
        concerns = concerns_of(results.record, retest_r, len(results.first.regions))
        heading = "Networks" if results.first.recommended else "Connections"
        networks = Section(heading, list(_networks(results)))
    sections = [
        networks,
        Section("Retest", list(_retest(results, scores))),
        Section("Data quality", list(_quality(results, concerns))),
        methods_section(results.record, scores, [results]),
    ]
    opening = subject_opening(results, scores, concerns)
    return Article(results.name, results.entities, opening, sections)


def _quality(results: Results, concerns: Sequence[Concern]) -> Iterator[Block]:
    sessions = results.sessions
    if concerns:
        yield Table({"Concerns, the gravest first": list(map(str, concerns))})
    else:
        yield "Nothing stands out in length, coverage or, where it is known, motion."
    labels = {"Session": [session.label for session in sessions]}
    unknown = [session.label for session in sessions if session.quality["mean_fd"] is None]
    about = f" It is not known for {listing(unknown)}." if unknown else ""
    columns = tables.quality_columns([session.quality for session in sessions], unit(results))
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
            lead = f"Files of these networks in {session.label}"
            yield tables.result_links(session, method, lead)
    matched = retest_matches(results, first, method)
    if (table := tables.network_table(first, method, unit(results), matched)).rows:
        yield table
    if not is_voxelwise(results):
        regions = tables.region_table(first, method, matched)
        yield Folded("Every region, with its network", [regions])
    others = [
        tables.result_links(first, name, f"{sentence(networks_of(name))}, for {METHODS[name].use}")
        for name in in_order(first.record["Methods"])
        if name != method
    ]
    yield Folded("The networks of other methods", others)
    yield matrix_links


def _map(results: Results) -> Iterator[Block]:
    if not (sessions := maps.mapped_sessions(results)):
        return
    caption = "Each hemisphere from outside and from the midline. Grey has no signal or no cortex."
    yield Picture(as_svg([maps.networks(results)]), "Networks", caption, "map", {"seg": TEMPLATE})
    for session in sessions:
        files = tables.map_files(session, {"clusters": "map", "confidence": "confidence"})
        files["areas"] = session.path("networks", seg=TEMPLATE)
        files["connectivity"] = session.path("network_matrix", seg=TEMPLATE)
        yield file_links(f"Files of {session.label}", results.out_dir, files)
    first = sessions[0]
    labels, fixed = first.labels(), first.template
    gained = np.bincount(labels[(labels >= 0) & (labels != fixed.labels)], minlength=1)
    svg = as_svg([maps.one_network(results, fixed.names[gained.argmax()], first.label)])
    caption = f"Colour is the network in {first.label}, and the line is the template's outline."
    yield Picture(svg, "The network that reaches furthest past the template", caption, "network")
    caption = "Each point's estimated chance of keeping its network in another such scan."
    yield Picture(as_svg([maps.confidence(first)]), "How sure the map is", caption, "confidence")
    yield tables.area_table(sessions[: figures.MOST_SESSIONS])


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
        columns = tables.columns_of(rows_of(scores), "retest", *_MAP_SCORES)
        yield Table(columns, f"{terms.KEPT} {terms.MAP_SCORES}")
    else:
        rows, shown = rows_of(scores), (method, fixed_rival(scores, method))
        if method:
            main = [row for row in rows if row["method"] in shown]
            about = f"{terms.AGREEMENT} {terms.EXPLAINED}"
            yield tables.score_table(main, about, ["ari", "explained"])
        about = f"{terms.RETEST_R} {terms.ERROR_RATIO} {terms.MATRICES}"
        yield Folded("Every method and baseline", [tables.score_table(rows, about)])
    yield file_links("File", results.out_dir, {"scores": results.path("reproducibility")})
