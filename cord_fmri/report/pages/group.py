"""The group's article for regions or voxels: its tests, its people, and then their networks."""

from collections.abc import Iterator, Sequence
from functools import partial

from cord_fmri.analysis.group.mean_scores import (
    every_method_means,
    leading_score,
    own_scores,
    scopes,
    scored_rows,
    subject_means,
)
from cord_fmri.analysis.group.standing import Standing, group_standing
from cord_fmri.analysis.methods import POOLED
from cord_fmri.errors import counted
from cord_fmri.report.blocks import (
    Article,
    Block,
    Folded,
    Picture,
    Section,
    Table,
    file_links,
    link,
)
from cord_fmri.report.drawing.choice import is_map, unit
from cord_fmri.report.drawing.glass import has_places
from cord_fmri.report.pages import subject_figures
from cord_fmri.report.pages.contrast import contrast_section
from cord_fmri.report.pages.sheet import NARROW, fitted
from cord_fmri.report.pages.tables import quality_columns, result_links, score_table
from cord_fmri.report.plots import cohort_charts, cohort_maps
from cord_fmri.report.plots.panels import panel_rows
from cord_fmri.report.text import terms
from cord_fmri.report.text.group_opening import group_opening, networks_finding
from cord_fmri.report.text.methods_text import methods_section
from cord_fmri.report.text.scores import SCORES, averaged_over
from cord_fmri.report.text.words import (
    networks_of,
    number,
    people,
    percent,
    whose_networks,
    with_interval,
)
from cord_fmri.results.contrast import FEWEST_FOR_ICC
from cord_fmri.results.group import GroupResults, common_method, left_out_by_reason
from cord_fmri.results.subject import Results

_MOST_TOLD = 2  # concerns in one row
_LOWEST = ("minutes_kept", "n_effective", "usable_rois", "n_effective_denoised", "mean_coverage")
_LISTED_SCORES = {
    "ari": ("Agreement", terms.AGREEMENT, number),
    "retest_r": ("Retest r", terms.RETEST_R, number),
    "agreement": ("Cortex kept", terms.KEPT, percent),
}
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
        Section("People", list(people_blocks(group, at_hand, standing))),
        Section("Networks", list(_networks(group))),
        Section("Retest", list(_retest(group))),
        methods_section(group.record, group.scores, at_hand, group.reliability),
    ]
    return Article(group.name, group.entities, group_opening(group, standing, contrasts), sections)


def people_blocks(
    group: GroupResults, at_hand: Sequence[Results], standing: Standing
) -> Iterator[Block]:
    date = f" on {group.record['Date'][:10]}" if "Date" in group.record else ""
    text = f"The group was made{date} of these {people(len(group.subjects))}."
    for kind, count in standing.common.items():
        text += f" {'All' if count == len(group.subjects) else f'{count:,}'} have {kind.value}."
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
    rows = own_scores(group.scores)
    by_person = rows.groupby("participant_id")
    figures = {f"sub-{results.subject}": _worst_figures(results) for results in at_hand}
    columns: dict[str, list[str]] = {
        "Person": [
            link(name, f"{name}.html", group.name)
            if (group.out_dir / f"{name}.html").exists()
            else name
            for name in names
        ]
    }
    about = "Each figure is of the person's worst session. Click a heading to sort."
    if any(standing.flags.values()):
        told = (map(str, own[:_MOST_TOLD]) for own in standing.flags.values())
        columns["Stands out because"] = [" ".join(texts) for texts in told]
        about = f"The gravest concerns come first, and exclude nobody. {about}"
    for score, (heading, meaning, written) in _LISTED_SCORES.items():
        if score in rows and rows[score].notna().any():
            columns[heading] = list(map(written, by_person[score].min().reindex(names)))
            about += f" {meaning}"
    # Scores of other methods or kinds of retest do not compare, so any mixture is shown.
    for key, heading in (("method", "Networks"), ("scope", "Retest")):
        if key in rows and rows[key].nunique() > 1:
            columns[heading] = by_person[key].first().reindex(names).fillna("n/a").tolist()
    columns |= quality_columns([figures.get(name, {}) for name in names], unit(group))
    marked = {place for place, name in enumerate(names) if standing.flags[name]}
    return Table(columns, f"{about} {terms.EFFECTIVE} {terms.MOTION}", marked)


def _worst_figures(results: Results) -> dict[str, float]:
    figures = [session.quality for session in results.sessions]
    return {
        key: (max if key == "mean_fd" else min)(known)
        for key in (*_LOWEST, "mean_fd")
        if (known := [own[key] for own in figures if own.get(key) is not None])
    }


def _networks(group: GroupResults) -> Iterator[Block]:
    if not group.sessions:
        return
    first, method = group.sessions[0], common_method(group)
    shares = group.probability(method) if method else None
    if method and shares is not None and has_places(first):
        height = 1.3 * panel_rows(len(cohort_maps.largest_networks(shares))) + 0.3
        sheet = fitted(partial(cohort_maps.plot_probability, group, method), height)
        caption = f"The share of people who have each region in each of the {networks_of(method)}."
        yield sheet.picture("probability", "Where each network lies", caption, seg=method)
    elif first.recommended:
        yield from subject_figures.networks(group, first.recommended)
    files = {"everybody's network measures": group.path("networks")}
    if method:
        files["probability maps"] = group.path("probability", seg=method)
        files["where people vary"] = group.path("variability", seg=method)
    yield file_links("Files", group.out_dir, files | {"template": group.path("template")})
    if first.recommended:
        yield result_links(first, first.recommended, "Networks of the group's mean matrix")


def _retest(group: GroupResults) -> Iterator[Block]:
    scores = scored_rows(group.scores)
    if not scopes(scores):
        return
    yield " ".join([*networks_finding(group)[1:], terms.POOLED if group.record["Methods"] else ""])
    yield from individuality_figure(group)
    if scores[leading_score(scores)].notna().any():
        sheet = fitted(partial(cohort_charts.plot_quality, group), 2.5, NARROW)
        yield sheet.picture("quality", "Retest and data quality", "A dot a person.")
    yield from icc_blocks(group)
    for scope in scopes(scores):
        by_subject = subject_means(scores, scope)
        about = (
            f"Means over {averaged_over(by_subject)}. {terms.EXPLAINED} {terms.ERROR_RATIO} "
            f"{terms.MATRICES}"
        )
        table = score_table(every_method_means(by_subject), list(SCORES), about)
        yield Folded(f"Every method and baseline, {scope}", [table])
    if (reliability := group.reliability) is not None:
        shown = reliability[reliability["measure"].isin(_RELIABILITY_TITLES)].dropna(subset="value")
        columns = {
            "Measure": [_RELIABILITY_TITLES[name] for name in shown["measure"]],
            "People": [number(count, 0) for count in shown["n_subjects"]],
            "Value (95% CI)": list(
                map(with_interval, shown["value"], shown["ci_low"], shown["ci_high"])
            ),
        }
        yield Folded("Reliability of the connections", [Table(columns, terms.ICC)][: len(shown)])
    files = {name: group.path(name) for name in ("scores", "quality", "comparisons", "identity")}
    yield file_links("Files", group.out_dir, files)


def individuality_figure(group: GroupResults) -> Iterator[Picture]:
    if (table := group.individuality) is not None and table["same_person"].notna().any():
        sheet = fitted(partial(cohort_charts.plot_individuality, group), 2.5, NARROW)
        caption = "A dot a person and method. Above the shading, the networks are a person's own."
        yield sheet.picture("individuality", "Own retest and strangers'", caption)


def icc_blocks(group: GroupResults) -> Iterator[Block]:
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
    about = f"{terms.ICC} Here it is for {whose_networks(method)}, with 95% intervals."
    yield Table(columns, f"{about} {terms.AREA if is_map(group) else terms.NETWORK_MEASURES}")
