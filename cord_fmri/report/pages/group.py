"""The group's page: for each analysis, its answers first, then its tests, subjects and networks."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from cord_fmri.analysis.group.mean_scores import (
    comparable_means,
    every_method_means,
    scopes,
    subject_means,
)
from cord_fmri.analysis.subject.network_files import MEASURES
from cord_fmri.errors import InputError
from cord_fmri.report.blocks import Article, Block, Folded, PageTable, Section, file_links
from cord_fmri.report.members import network_iccs
from cord_fmri.report.pages import group_figures, network_figures
from cord_fmri.report.pages.contrast_section import contrast_section
from cord_fmri.report.pages.group_opening import group_opening
from cord_fmri.report.pages.group_subjects import gather_subjects, subject_blocks
from cord_fmri.report.pages.page import stage_page
from cord_fmri.report.pages.sheet import house_style
from cord_fmri.report.pages.tables import from_columns, network_table, result_links, score_table
from cord_fmri.report.text import terms
from cord_fmri.report.text.methods_text import methods_section
from cord_fmri.report.text.scores import averaged_over
from cord_fmri.report.text.words import networks_of, number, sentence, title_of, with_interval
from cord_fmri.results.group import GroupResults, common_method

_RELIABILITY_TITLES = {
    "ari_different_person": "ARI with other people's first retests",
    "ari_gap": "ARI with one's own first retest, minus that",
    "identification_rate": "Share of scans that are most like their owner's other scan",
    "discriminability": "Chance that one's own retest is more alike than a stranger's scan",
    "edge_icc_mean": "Mean ICC of a connection",
    "edge_icc_median": "Median ICC of a connection",
    "qcfc_median_absolute": "Median size of a connection's correlation with motion (QC-FC)",
    "qcfc_share_significant": "Share of connections whose QC-FC has p < 0.05",
    "qcfc_distance_dependence": "Correlation of QC-FC with the distance between the regions",
}


def stage_group_page(staging: Path, out_dir: Path, found: list[GroupResults]) -> None:
    """Draw `group/figures/`, and then `group.html`, from the group level's written results."""
    if not found:
        raise InputError(f"{out_dir} has no results of the group level. Run the group level.")
    with house_style():
        articles = [_article(group) for group in found]
    stage_page(staging, "group", articles)


def _article(group: GroupResults) -> Article:
    scores, contrasts = group.scores, group.contrasts
    means = {scope: subject_means(scores, scope) for scope in scopes(scores)}
    subjects = gather_subjects(group, scores)
    at_hand = [subject.results for subject in subjects if subject.results]
    sections = [
        Section("Subjects", list(subject_blocks(group, subjects))),
        Section("Networks", list(_networks(group, "between-session" in means))),
        *map(contrast_section, contrasts),
        Section("Scores", list(_scores(group, means))),
        methods_section(group.record, scores, at_hand, group.reliability),
    ]
    opening = group_opening(group, subjects, means, contrasts)
    return Article(group.name, group.entities, opening, sections)


def _networks(group: GroupResults, two_sessions: bool) -> Iterator[Block]:
    if not group.sessions:
        return
    if method := common_method(group):
        yield from group_figures.probability(group, method)
        yield from group_figures.gallery(group, method)
        yield from group_figures.variability(group, method, two_sessions)
        yield from _measures(group, method)
        files = {
            "everybody's network measures": group.path("networks"),
            "probability maps": group.path("probability", seg=method),
            "as an image": group.path("probability", ".nii.gz", seg=method),
            "variability": group.path("variability", seg=method),
            "template": group.path("template"),
        }
        yield file_links("Files", group.out_dir, files)
    first = group.sessions[0]
    blocks: list[Block] = [
        *network_figures.overview(group, first.recommended),
        *([] if method else network_figures.panels(group, first.recommended)),
        network_table(first, first.recommended, "region"),
        result_links(first, first.recommended),
    ]
    yield from [Folded("The networks of the cohort's mean matrix", blocks)] if method else blocks


def _measures(group: GroupResults, method: str) -> Iterator[Block]:
    if (rows := network_iccs(group)) is None:
        return
    columns = {"Network": rows["cluster_name"].tolist()}
    for measure in MEASURES:
        ends = (rows[f"{measure}_icc{end}"] for end in ("", "_low", "_high"))
        columns[sentence(measure)] = list(map(with_interval, *ends))
    title = f"How reliable the measures of the {networks_of(method)} are: ICC (95% interval)"
    yield from_columns(columns, [], title, note=terms.NETWORK_MEASURES)


def _scores(group: GroupResults, means: dict[str, pd.DataFrame]) -> Iterator[Block]:
    for place, (scope, by_subject) in enumerate(means.items()):
        compared = comparable_means(by_subject)
        blocks: list[Block] = [
            f"The {scope} scores of {averaged_over(by_subject)}. Each counts once.",
            *group_figures.scores(compared, scope),
        ]
        if not place:
            blocks += group_figures.individuality_and_quality(group, by_subject)
        paired = list(group_figures.comparisons(group, compared, scope))
        blocks.append(Folded("Paired comparisons", paired))
        every = score_table(every_method_means(by_subject), count_places=1)
        blocks.append(
            Folded(
                "Every method's and baseline's mean",
                [f"{terms.SHARED_ARI} {terms.MATRICES}", every],
            )
        )
        yield from (
            [Folded(f"Subjects with a {scope} score", [terms.WITHIN, *blocks])] if place else blocks
        )
    if (reliability := group.reliability) is not None:
        yield Folded("Reliability", [terms.ICC, _reliability(reliability)])
    files = {name: group.path(name) for name in ("scores", "quality", "comparisons", "identity")}
    yield file_links("Files", group.out_dir, files)


def _reliability(table: pd.DataFrame) -> PageTable:
    shown = table[table["measure"].isin(_RELIABILITY_TITLES) & table["value"].notna()]
    rows = [
        [
            _RELIABILITY_TITLES[row["measure"]],
            "Matrices" if row["method"] == "raw" else title_of(row["method"]),
            number(row["n_subjects"], 0),
            with_interval(row["value"], row["ci_low"], row["ci_high"]),
        ]
        for row in shown.to_dict("records")
    ]
    headings = ["Measure", "Of", "Subjects", "Value (95% interval)"]
    return PageTable(sentence(table["scope"].iloc[0]), headings, rows, ["Of"])
