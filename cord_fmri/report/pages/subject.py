"""A subject's page: for each analysis, the recommended result first and the rest folded away."""

from collections.abc import Iterator
from pathlib import Path

from cord_fmri.analysis.group.mean_scores import without_trivial_ari
from cord_fmri.analysis.methods import METHODS
from cord_fmri.errors import InputError, listing
from cord_fmri.report.blocks import (
    TEMPLATES,
    Article,
    Block,
    Folded,
    PageTable,
    Section,
    file_links,
)
from cord_fmri.report.concerns import SESSION_RULES
from cord_fmri.report.drawing.anatomy import outlines
from cord_fmri.report.drawing.choice import is_voxelwise, unit
from cord_fmri.report.drawing.cortex import cortex
from cord_fmri.report.pages import network_figures, subject_figures
from cord_fmri.report.pages.page import stage_page
from cord_fmri.report.pages.sheet import house_style
from cord_fmri.report.pages.subject_opening import subject_opening
from cord_fmri.report.pages.tables import (
    DOUBTFUL,
    network_table,
    region_table,
    result_links,
    score_table,
)
from cord_fmri.report.text import terms
from cord_fmri.report.text.methods_text import methods_section
from cord_fmri.report.text.scores import retest_matches
from cord_fmri.report.text.words import (
    PUBLISHED,
    in_order,
    number,
    tally,
    title_of,
)
from cord_fmri.results.subject import Results, all_results

_MOST_UNUSABLE_NAMED = 60
# Each quality figure's heading, and its decimal places.
_AMOUNT = {
    "minutes_kept": ("Minutes kept", 1),
    "n_effective": ("Effective samples", 0),
    "mean_fd": ("Mean FD (mm)", 2),
    "usable_rois": ("Usable {}s", 0),
    "volumes_kept": ("Volumes kept", 0),
    "dropped_motion": ("Censored for motion", 0),
    "dropped_outlier": ("Censored as outliers", 0),
}
_CLEANING = {
    "dropped_dummy": ("Dummy volumes", 0),
    "dropped_missing": ("Missing volumes", 0),
    "n_regressors": ("Regressors", 0),
    "mean_coverage": ("Mean coverage", 2),
    "ar_order": ("Whitening filter's order", 0),
    "lag1_before": ("Autocorrelation before", 2),
    "lag1_after": ("And after", 2),
}

# Done on import, so that the processes forked for a cohort's subjects share the work.
TEMPLATES.get_template("page.html")
TEMPLATES.get_template("blocks.html")
outlines()
cortex()


def stage_subject_page(staging: Path, out_dir: Path, subject: str) -> None:
    """Draw `sub-X/figures/`, and then `sub-X.html`, from the subject's written results."""
    if not (found := all_results(out_dir, subject, with_group=False)):
        raise InputError(f"{out_dir} has no results of sub-{subject}. Run the participant level.")
    with house_style():
        articles = [_article(results) for results in found]
    stage_page(staging, f"sub-{subject}", articles)


def _article(results: Results) -> Article:
    sections = [
        Section("Networks", [*_recommended(results), *_other_methods(results)]),
        Section("Scores", list(_scores(results))),
        Section("Data quality", list(_quality(results))),
        methods_section(results.record, results.scores, [results]),
    ]
    return Article(results.name, results.entities, subject_opening(results), sections)


def _recommended(results: Results) -> Iterator[Block]:
    session, method = results.first, results.first.recommended
    matched = retest_matches(results, session, method)
    yield from network_figures.overview(results, method)
    if not is_voxelwise(results):
        yield f"{terms.CONFIDENCE} Under {DOUBTFUL} the region counts as doubtful."
    if matched:
        shared = " Networks from a template overlap much between strangers too."
        yield terms.DICE + (shared if METHODS[method].common else "")
    yield from _listed(results, method)
    yield from network_figures.panels(results, method)
    if not is_voxelwise(results):
        regions = region_table(session, method, matched)
        yield Folded("Every region, with its network and confidence", [regions])
    yield from (result_links(scan, method) for scan in results.sessions if method in scan.methods)


def _other_methods(results: Results) -> Iterator[Folded]:
    session = results.first
    for method in in_order(session.methods):
        if method != session.recommended:
            found = tally(method, session.clusters(method)["size"].to_numpy())
            about = (
                f"Use it for {METHODS[method].use}. {terms.SINGLETON} To draw them, call "
                f'plotting.plot_networks(results, "{method}").'
            )
            blocks: list[Block] = [about, *_listed(results, method), result_links(session, method)]
            yield Folded(f"Another method, {title_of(method)}: {found}", blocks)


def _listed(results: Results, method: str) -> Iterator[PageTable]:
    matched = retest_matches(results, results.first, method)
    table = network_table(results.first, method, unit(results), matched)
    if table.rows:
        yield table


def _scores(results: Results) -> Iterator[Block]:
    scores = without_trivial_ari(results.scores)
    yield from subject_figures.matrices(results)
    yield from subject_figures.duration(results)
    if results.retests:
        meanings = [terms.ARI, terms.ERROR_RATIO]
        if not is_voxelwise(results):
            meanings += [terms.SHARED_ARI, terms.MATRICES]
        tables = [
            score_table(
                scores[scores["retest"] == retest.label],
                f"{results.clustered.label} against {retest.label}",
            )
            for retest in results.retests
        ]
        yield Folded("Every method and baseline", [" ".join(meanings), *tables])
    yield Folded(
        f"How {PUBLISHED} chose its number of clusters", list(subject_figures.threshold(results))
    )
    files = {
        "scores": "reproducibility",
        "networks' overlap": "dice",
        "scores by minutes": "duration",
    }
    paths = {text: results.path(output) for text, output in files.items()}
    yield file_links("Files", results.out_dir, paths)


def _quality(results: Results) -> Iterator[Block]:
    yield f"{terms.EFFECTIVE} {terms.MOTION_MEASURE} To censor a volume is to leave it out."
    yield _quality_table(results, _AMOUNT, SESSION_RULES)
    if len(results.sessions) > 1:
        yield f"Sessions are ordered by {results.record['SessionsOrderedBy']}."
    for session in [] if is_voxelwise(results) else results.sessions:
        names = session.nodes()["name"][session.labels() < 0]
        if len(names):
            lost = listing(names, _MOST_UNUSABLE_NAMED)
            causes = "n/a in kept volumes, too little coverage or no signal"
            yield f"Unusable in {session.label}, for {causes}: {lost}."
    yield from subject_figures.carpets(results)
    note = (
        "Coverage is the share of a region's voxels that have signal. Autocorrelation is how alike "
        "neighbouring volumes are; prewhitening brings it near 0, unless the series are filtered "
        "or smoothed."
    )
    yield Folded("Cleaning and coverage", [_quality_table(results, _CLEANING, note)])


def _quality_table(
    results: Results, figures: dict[str, tuple[str, int]], note: str = ""
) -> PageTable:
    headings = [heading.format(unit(results)) for heading, _ in figures.values()]
    rows = [
        [
            session.label,
            *(number(session.quality.get(key), places) for key, (_, places) in figures.items()),
        ]
        for session in results.sessions
    ]
    return PageTable("", ["Session", *headings], rows, note=note)
