"""The opening of a subject's page: questions, each with its answer in plain words."""

from collections.abc import Iterator

import pandas as pd

from cord_fmri.analysis.group.mean_scores import without_trivial_ari
from cord_fmri.analysis.methods import METHODS
from cord_fmri.errors import counted
from cord_fmri.report.blocks import Block, Folded, Section
from cord_fmri.report.concerns import concerns_of, motion_is_known
from cord_fmri.report.drawing.choice import is_voxelwise, unit
from cord_fmri.report.pages.tables import headline_table
from cord_fmri.report.text import terms
from cord_fmri.report.text.verdicts import against_baselines
from cord_fmri.report.text.words import (
    PUBLISHED,
    method_phrase,
    sentence,
    session_name,
    tally,
)
from cord_fmri.results.subject import Results

_MOST_LINES = 4


def subject_opening(results: Results) -> list[Section]:
    scores = without_trivial_ari(results.scores)
    return [
        Section("What was found?", list(_found(results))),
        Section("Does it predict the retest?", list(_predicted(results, scores))),
        Section("Better than simpler ways?", list(_compared(results, scores))),
        Section("Were the data good enough?", list(_data(results, scores))),
        Section("Notes", first_few(results.record["Notes"])),
    ]


def first_few(lines: list[str]) -> list[Block]:
    rest = lines[_MOST_LINES:]
    return [*lines[:_MOST_LINES], *([Folded(f"{len(rest):,} more", rest)] if rest else [])]


def _found(results: Results) -> Iterator[str]:
    session, noun, method = results.first, unit(results), results.first.recommended
    sizes = session.clusters()["size"].to_numpy()
    usable = f"the {counted(session.quality['usable_rois'], f'usable {noun}')} of {session.label}"
    if sizes.max() in (1, sizes.sum()):
        where = "all together" if sizes.max() > 1 else "each by itself"
        yield f"No separate networks: {method_phrase(method)} puts {usable} {where}."
    else:
        text = f"{sentence(method_phrase(method))} finds {tally(method, sizes)} among {usable}"
        if (share := sizes.max() / sizes.sum()) > 0.5:
            text += f"; the largest holds {share:.0%} of them"
        text += f". {terms.SINGLETON}" if (sizes == 1).any() else "."
        use = f" This is the recommended result: use it for {METHODS[method].use}."
        yield text + (use if len(session.methods) > 1 else "")
    if asked := results.settings["n_clusters"]:
        if METHODS[method].common:
            yield f"The template sets this number; --n-clusters {asked} is for the other methods."
        else:
            yield f"--n-clusters asked for {asked}, so the data did not choose the number."


def _predicted(results: Results, scores: pd.DataFrame) -> Iterator[Block]:
    if not results.retests:
        yield "This is not known: too little data was left to hold any out."
        return
    first = session_name(results.clustered.label)
    if results.record["Scope"] == "within-session":
        reason = (
            "No second session could be used"
            if results.record["Skipped"]
            else "There is one session"
        )
        yield f"{reason}, so {first} was fitted alone and the rest is its retest. {terms.WITHIN}"
    if not _has_pattern(results, scores):
        yield f"There is nothing to compare: {first} has no separate networks."
        return
    shown = [retest.label for retest in results.retests[:_MOST_LINES]]
    note = [terms.SMOOTH] if is_voxelwise(results) else []
    if results.retests[_MOST_LINES:]:
        note.append("The later retests are under Scores.")
    methods = [results.clustered.recommended, PUBLISHED]
    yield headline_table(scores[scores["retest"].isin(shown)], methods, "retest", note)


def _compared(results: Results, scores: pd.DataFrame) -> Iterator[str]:
    if not (results.retests and _has_pattern(results, scores)):
        return
    retest = results.retests[0].label
    if len(results.retests) > 1:
        yield f"These scores are against {session_name(retest)}."
    yield from against_baselines(scores[scores["retest"] == retest], results.clustered.recommended)


def _has_pattern(results: Results, scores: pd.DataFrame) -> bool:
    """One network, whose estimate is flat, has neither score."""
    own = scores[scores["method"] == results.clustered.recommended]
    return bool(own[["retest_r", "ari"]].count().any())


def _data(results: Results, scores: pd.DataFrame) -> Iterator[Block]:
    own = scores[scores["method"] == results.clustered.recommended]
    retest_r = dict(zip(own["retest"], own["retest_r"], strict=True))
    if found := concerns_of(results, retest_r, len(results.first.labels())):
        yield from first_few([f"Take care: {concern.text}" for concern in found])
    else:
        yield "Nothing stands out in any session, by the rules of thumb under Data quality."
    if not motion_is_known(results):
        yield "Head motion is not known, so it was not checked."
