"""The figures of a cohort."""

from collections.abc import Iterator

import pandas as pd

from cord_fmri.analysis.group.mean_scores import method_means, single_subject_methods
from cord_fmri.report.blocks import Picture
from cord_fmri.report.drawing.glass import has_places
from cord_fmri.report.pages.network_figures import panel_sheet
from cord_fmri.report.pages.sheet import NARROW, Sheet, narrow_chart
from cord_fmri.report.pages.tables import known_scores
from cord_fmri.report.plots import cohort_charts, cohort_maps, method_charts
from cord_fmri.report.plots.panels import PANEL
from cord_fmri.report.text.scores import SCORES, unequal_counts
from cord_fmri.report.text.words import joined, networks_of, title_of
from cord_fmri.results.group import GroupResults

_ROW_INCHES = 0.16


def probability(group: GroupResults, method: str) -> Iterator[Picture]:
    shares = group.probability(method)
    if shares is not None and has_places(group.session()):
        sheet, ax = panel_sheet(len(cohort_maps.largest_networks(shares)))
        cohort_maps.plot_probability(group, method, ax=ax)
        caption = (
            f"The share of people whose first session has each region in each of the "
            f"{networks_of(method)}, from the left and from above."
        )
        yield sheet.picture("probability", "Where each network lies", caption, seg=method)


def gallery(group: GroupResults, method: str) -> Iterator[Picture]:
    shares, people = group.probability(method), cohort_maps.first_having(group, method)
    if shares is not None and len(people) > 1 and has_places(group.session()):
        sheet, ax = panel_sheet(len(people))
        name = cohort_maps.featured_network(shares)
        cohort_maps.plot_gallery(group, name, method, subjects=people, ax=ax)
        caption = (
            f"The first session of {len(people)} of the subjects. plotting.plot_gallery draws any "
            "network and any subjects."
        )
        yield sheet.picture("gallery", f"{name}, person by person", caption, seg=method)


def variability(group: GroupResults, method: str, two_sessions: bool) -> Iterator[Picture]:
    table = group.variability(method)
    if table is None or (table["between"] + table["within"]).isna().all():
        return
    own = "one person's two sessions" if two_sessions else "two parts of one person's only session"
    chance = f"The chance that a region's network differs between two people, and between {own}."
    if has_places(group.session()):
        width = 2.1
        sheet = Sheet(2 * width * PANEL[1] / PANEL[0] + 0.35, NARROW)
        ax = sheet.axes(0.5, 0, width, sheet.height - 0.35)
        cohort_maps.plot_variability(group, method, brains=True, ax=ax)
        yield sheet.picture("variability", "Where people differ", chance, seg=method, desc="map")
    sheet = Sheet(3.17, NARROW)
    cohort_maps.plot_variability(group, method, ax=sheet.axes(0.6, 0.07, 2.65, 2.65))
    caption = (
        f"{chance} Larger dots are more regions. Only above the shading do people differ from each "
        "other by more than from themselves."
    )
    yield sheet.picture("variability", "Between people and within them", caption, seg=method)


def scores(means: pd.DataFrame, scope: str) -> Iterator[Picture]:
    """`means` has a row a subject and method."""
    for measure in _drawn_scores(means):
        sheet = Sheet(_ROW_INCHES * method_charts.count_rows(means, measure) + 0.5, NARROW)
        method_charts.draw_scores(
            sheet.axes(1.1, 0.05, 2.05, sheet.height - 0.5), means, measure, None
        )
        caption = (
            f"A dot a subject, {scope}; the bar and the number are the mean. Compare only rows "
            f"under one heading.{_counts_of_networks(means, measure)}"
        )
        yield sheet.picture("scores", SCORES[measure].title, caption, **_named(measure, scope))


def comparisons(group: GroupResults, means: pd.DataFrame, scope: str) -> Iterator[Picture]:
    method = single_subject_methods(means)[0]
    for measure in _drawn_scores(means):
        table = method_charts.paired_differences(group, scope, measure)
        if rows := int((table["method"] == method).sum()):
            sheet = Sheet(_ROW_INCHES * rows + 0.65, NARROW)
            ax = sheet.axes(1.1, 0.05, 2.25, _ROW_INCHES * rows)
            method_charts.plot_comparisons(group, method, measure, scope, ax=ax)
            caption = "Mean differences within subjects, with 95% intervals that are not corrected."
            caption += _counts_of_networks(means, measure)
            yield sheet.picture(
                "comparisons", SCORES[measure].title, caption, **_named(measure, scope)
            )


def individuality_and_quality(group: GroupResults, means: pd.DataFrame) -> Iterator[Picture]:
    table = group.individuality
    if table is not None and not table.empty:
        sheet, ax = narrow_chart(0.25)
        cohort_charts.plot_individuality(group, ax=ax)
        caption = (
            "A point above the shading is a subject whose networks are more like their own first "
            "retest than like other people's."
        )
        yield sheet.picture("individuality", "Own retest and strangers'", caption)
    sheet, ax = narrow_chart(0.25)
    cohort_charts.draw_quality(ax, means)
    caption = (
        "A dot a subject, by their own recommended method, against the quality of the scan that "
        "was clustered. A scan that is all one network may have no score to draw."
    )
    yield sheet.picture("quality", "Scores and quality", caption)


def _drawn_scores(means: pd.DataFrame) -> list[str]:
    """One score of the estimates, and one of the networks."""
    known = known_scores(means)
    kinds = ([name for name in known if SCORES[name].of_networks == kind] for kind in (False, True))
    return [names[0] for names in kinds if names]


def _counts_of_networks(by_subject: pd.DataFrame, measure: str) -> str:
    """A sentence to add to a caption, where a baseline has another number than the method."""
    means = method_means(by_subject)
    counts = unequal_counts(means, single_subject_methods(means)[0], measure)
    told = [f"{title_of(name)} has {count}" for name, count in counts.items()]
    return f" The numbers of networks differ: {joined(told)}." if told else ""


def _named(measure: str, scope: str) -> dict[str, str]:
    return {"desc": scope.partition("-")[0] + measure.title().replace("_", "")}
