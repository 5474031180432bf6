"""The group's article: its tests, its people, and then their networks."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cord_fmri.analysis.group import mean_scores
from cord_fmri.analysis.group.standing import Standing, group_standing
from cord_fmri.analysis.methods import POOLED, TEMPLATE
from cord_fmri.errors import counted
from cord_fmri.report.blocks import (
    Article,
    Block,
    Folded,
    Picture,
    Section,
    Table,
    file_links,
    page_link,
)
from cord_fmri.report.choice import is_map, unit
from cord_fmri.report.drawing import maps
from cord_fmri.report.drawing.glass import centres, has_places
from cord_fmri.report.drawing.svg import as_svg
from cord_fmri.report.pages import figures, tables
from cord_fmri.report.pages.contrast import contrast_section
from cord_fmri.report.plots.charts import chart_svg
from cord_fmri.report.plots.cohort import probability
from cord_fmri.report.plots.scores import plot_individuality, plot_quality
from cord_fmri.report.text import terms, words
from cord_fmri.report.text.methods_text import methods_section
from cord_fmri.report.text.openings import group_opening, networks_finding
from cord_fmri.report.text.words import networks_of, people, rows_of, with_interval
from cord_fmri.results.contrast import FEWEST_FOR_ICC
from cord_fmri.results.group import GroupResults, common_method, left_out_by_reason
from cord_fmri.results.subject import Results

_MOST_TOLD = 2  # concerns in one row
_LOWEST = ("minutes_kept", "n_effective", "usable_rois", "n_effective_denoised", "mean_coverage")
_LISTED_SCORES = {"ari": terms.AGREEMENT, "retest_r": terms.RETEST_R, "agreement": terms.KEPT}
_COHORT_FILES = {"probability": "probability maps", "variability": "where people vary"}
_MEASURES = {
    "size": "Size",
    "area": "Area",
    "within": "Connectivity within",
    "between": "With the others",
    "segregation": "Segregation",
}
_RELIABILITY_TITLES = {
    "identification_rate": "Share of scans that are most like their owner's other scan",
    "discriminability": "Chance that one's own retest is more alike than a stranger's scan",
    "edge_icc_median": "Median ICC of a connection",
    "qcfc_median_absolute": "Median size of a connection's correlation with motion (QC-FC)",
    "qcfc_share_significant": "Share of connections whose QC-FC has p < 0.05",
    "qcfc_distance_dependence": "Correlation of QC-FC with the distance between the regions",
}


def group_article(group: GroupResults) -> Article:
    at_hand, contrasts = list(group.members()), group.contrasts
    standing = group_standing(group, at_hand)
    sections = [
        *map(contrast_section, contrasts),
        Section("People", list(_people(group, at_hand, standing))),
        Section("Networks", list(_maps(group) if is_map(group) else _networks(group))),
        Section("Retest", list(_retest(group))),
        methods_section(group.record, group.scores, at_hand, group.reliability),
    ]
    return Article(group.name, group.entities, group_opening(group, standing, contrasts), sections)


def _people(group: GroupResults, at_hand: Sequence[Results], standing: Standing) -> Iterator[Block]:
    date = f" on {group.record['Date'][:10]}" if "Date" in group.record else ""
    text = f"The group was made{date} of these {people(len(group.subjects))}."
    for kind, count in standing.common.items():
        text += f" {'All' if count == len(group.subjects) else f'{count:,}'} have {kind.value}."
    if unchecked := sum(own.first.quality.get("mean_fd") is None for own in at_hand):
        text += f" Motion is not checked in the {unchecked:,} without an estimate for each volume."
    counts = [f"{count:,} with {kind.value}" for kind, count in standing.counts.items()]
    yield text + (f" Standing out: {'; '.join(counts)}." if counts else " Nobody stands out.")
    yield _people_table(group, at_hand, standing)
    if reasons := left_out_by_reason(group.left_out):
        table = Table({"Why": list(reasons), "Who": list(reasons.values())})
        yield from (f"Left out of the group: {people(len(group.left_out))}.", table)
    notes = group.record["Notes"]
    pooled = [terms.POOLED] if any(POOLED in note for note in notes) else []
    yield Folded(f"{counted(len(notes), 'note')} on the group", [*pooled, *notes])


def _people_table(group: GroupResults, at_hand: Sequence[Results], standing: Standing) -> Table:
    names = list(standing.flags)
    rows = mean_scores.own_scores(group.scores)
    by_person = rows.groupby("participant_id")
    worst = {f"sub-{results.subject}": _worst_figures(results) for results in at_hand}
    columns = {"Person": [page_link(name, group.out_dir, group.name) for name in names]}
    about = "Each figure is of the person's worst session. Click a heading to sort."
    if any(standing.flags.values()):
        told = (map(str, own[:_MOST_TOLD]) for own in standing.flags.values())
        columns["Stands out because"] = [" ".join(texts) for texts in told]
        about = f"The gravest concerns come first, and exclude nobody. {about}"
    listed = [score for score in _LISTED_SCORES if score in rows and rows[score].count()]
    columns |= tables.columns_of(rows_of(by_person[listed].min().reindex(names)), *listed)
    about = " ".join([about, *(_LISTED_SCORES[score] for score in listed)])
    # Scores of other methods or kinds of retest do not compare, so any mixture is shown.
    for key, heading in (("method", "Networks"), ("scope", "Retest")):
        if key in rows and rows[key].nunique() > 1:
            columns[heading] = by_person[key].first().reindex(names).fillna("n/a").tolist()
    columns |= tables.quality_columns([worst.get(name, {}) for name in names], unit(group))
    marked = {place for place, name in enumerate(names) if standing.flags[name]}
    return Table(columns, f"{about} {terms.EFFECTIVE} {terms.MOTION}", marked)


def _worst_figures(results: Results) -> dict[str, float]:
    sessions = [session.quality for session in results.sessions]
    return {
        key: (max if key == "mean_fd" else min)(known)
        for key in (*_LOWEST, "mean_fd")
        if (known := [own[key] for own in sessions if own.get(key) is not None])
    }


def _networks(group: GroupResults) -> Iterator[Block]:
    if not group.sessions:
        return
    first, method = group.sessions[0], common_method(group)
    if method and group.probability(method) is not None and has_places(centres(first)):
        svg = as_svg([probability(group, method)])
        caption = f"The share of people who have each region in each of the {networks_of(method)}."
        yield Picture(svg, "Where each network lies", caption, "probability", {"seg": method})
    elif first.recommended:
        yield from figures.networks(group, first.recommended)
    files = {"everybody's network measures": group.path("networks")}
    if method:
        files |= {text: group.path(output, seg=method) for output, text in _COHORT_FILES.items()}
    yield file_links("Files", group.out_dir, files | {"template": group.path("template")})
    if first.recommended:
        yield tables.result_links(first, first.recommended, "Networks of the group's mean matrix")


def _maps(group: GroupResults) -> Iterator[Block]:
    if group.maps is None:
        return
    svg, named = as_svg([maps.networks(group)]), {"seg": TEMPLATE}
    caption = "The network that most people have at each point, in their first session."
    yield Picture(svg, "Where each network lies", caption, "map", named)
    if group.maps.variability["between"].notna().any():
        svg = as_svg([maps.variability(group)])
        caption = "Dark is where two people most often have different networks."
        yield Picture(svg, "Where people vary", caption, "variability", named)
    files = {"everybody's areas and connectivity": group.path("networks")}
    files |= tables.map_files(group, _COHORT_FILES)
    yield file_links("Files", group.out_dir, files)


def _retest(group: GroupResults) -> Iterator[Block]:
    scores, evidence = mean_scores.scored_rows(group.scores), networks_finding(group)[1:]
    if not (evidence if is_map(group) else mean_scores.scopes(scores)):
        return
    yield " ".join(evidence + [terms.POOLED] * bool(not is_map(group) and group.record["Methods"]))
    if (table := group.individuality) is not None and table["same_person"].notna().any():
        svg = chart_svg(plot_individuality, group, height=2.5)
        caption = "A dot a person and method. Above the shading, the networks are a person's own."
        yield Picture(svg, "Own retest and strangers'", caption, "individuality")
    if not is_map(group) and scores[mean_scores.leading_score(scores)].notna().any():
        svg = chart_svg(plot_quality, group, height=2.5)
        caption = "A dot a person, by the quality of the scan, or the part, that was clustered."
        yield Picture(svg, "Retest and data quality", caption, "quality")
    yield from _icc(group)
    if not is_map(group):
        yield from _method_tables(group, scores)


def _method_tables(group: GroupResults, scores: pd.DataFrame) -> Iterator[Block]:
    for scope in mean_scores.scopes(scores):
        by_subject = mean_scores.subject_means(scores, scope)
        about = (
            f"Means over {_averaged_over(by_subject)}. Agreement leaves out those in whom a method "
            f"found no separate networks at first. {terms.EXPLAINED} {terms.ERROR_RATIO} "
            f"{terms.MATRICES}"
        )
        table = tables.score_table(rows_of(mean_scores.every_method_means(by_subject)), about)
        yield Folded(f"Every method and baseline, {scope}", [table])
    if (reliability := group.reliability) is not None:
        shown = reliability[reliability["measure"].isin(_RELIABILITY_TITLES)].dropna(subset="value")
        values = map(with_interval, shown["value"], shown["ci_low"], shown["ci_high"])
        columns = {
            "Measure": [_RELIABILITY_TITLES[name] for name in shown["measure"]],
            "People": [words.number(count, 0) for count in shown["n_subjects"]],
            "Value (95% CI)": list(values),
        }
        yield Folded("Reliability of the connections", [Table(columns, terms.ICC)][: len(shown)])
    files = {name: group.path(name) for name in ("scores", "quality", "comparisons", "identity")}
    yield file_links("Files", group.out_dir, files)


def _averaged_over(by_subject: pd.DataFrame) -> str:
    """Count those in `comparable_means`, as in "8 of 12 subjects; 4 have no template networks"."""
    compared = mean_scores.comparable_means(by_subject)
    kept, total = compared["participant_id"].nunique(), by_subject["participant_id"].nunique()
    if not (lacking := total - kept):
        return counted(total, "subject")
    return (
        f"{kept:,} of {counted(total, 'subject')}; {lacking:,} {'has' if lacking == 1 else 'have'} "
        f"no {networks_of(mean_scores.single_subject_methods(compared)[0])}"
    )


def _icc(group: GroupResults) -> Iterator[Block]:
    """The reliability of the networks' measures, if enough people have two sessions."""
    table, scores = group.networks, group.scores
    if table is None or "within_icc" not in table:
        return
    # Sessions that --train-sessions joined are no retests of each other.
    if scores["participant_id"][scores["scope"] == "between-session"].nunique() < FEWEST_FOR_ICC:
        yield f"Under {FEWEST_FOR_ICC} people have two sessions, so reliability is not known."
        return
    method = common_method(group) or table["method"].iloc[0]
    rows = table[table["method"] == method].drop_duplicates("cluster")
    columns = {"Network": rows["cluster_name"].tolist()}
    for measure, heading in _MEASURES.items():
        if f"{measure}_icc" in rows and rows[f"{measure}_icc"].notna().any():
            ends = (rows[f"{measure}_icc{end}"] for end in ("", "_low", "_high"))
            columns[heading] = list(map(with_interval, *ends))
    about = f"{terms.ICC} Here it is for {words.whose_networks(method)}, with 95% intervals."
    yield Table(columns, f"{about} {terms.AREA if is_map(group) else terms.NETWORK_MEASURES}")
