"""The group's table of subjects, the worst first, and those who were left out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from cord_fmri.errors import counted
from cord_fmri.report import concerns, standing
from cord_fmri.report.blocks import Block, Folded, PageTable, link
from cord_fmri.report.concerns import Concern
from cord_fmri.report.drawing.choice import unit
from cord_fmri.report.members import members
from cord_fmri.report.standing import Standing
from cord_fmri.report.text import terms
from cord_fmri.report.text.scores import SCORES, leading_score
from cord_fmri.report.text.words import NOT_KNOWN, number, title_of
from cord_fmri.results.group import GroupResults, left_out_by_reason
from cord_fmri.results.subject import Results

_MOST_TOLD = 5  # concerns in one row
_ABSENT = Concern("no files here", "Its own files are not in this folder, so it was not checked.")


@dataclass(frozen=True)
class Subject:
    name: str
    results: Results | None
    standing: Standing
    concerns: list[Concern]
    score: str  # the measure that it is ranked by


def gather_subjects(group: GroupResults, scores: pd.DataFrame) -> list[Subject]:
    """The worst first: by the kinds of concern that single them out, and then by their score."""
    at_hand = {results.subject: results for results in members(group)}
    score = leading_score(scores)
    n_regions = next((len(results.first.labels()) for results in at_hand.values()), 0)
    subjects = []
    for label, placed in standing.standings(group, scores).items():
        results = at_hand.get(label)
        own = concerns.concerns_of(results, placed.retest_r, n_regions) if results else [_ABSENT]
        subjects.append(Subject(f"sub-{label}", results, placed, own + placed.concerns, score))
    shared = shared_concerns(subjects)

    def badness(subject: Subject) -> tuple[bool, int, float]:
        kinds = {concern.kind for concern in subject.concerns} - shared.keys()
        placed = subject.standing
        return bool(kinds & concerns.GRAVE), len(kinds), (placed.rank - 1) / max(placed.among, 1)

    return sorted(subjects, key=badness, reverse=True)


def concern_counts(subjects: list[Subject]) -> Counter[str]:
    return Counter(
        kind
        for subject in subjects
        for kind in dict.fromkeys(concern.kind for concern in subject.concerns)
    )


def shared_concerns(subjects: list[Subject]) -> dict[str, int]:
    """What most of a cohort share is a fact about the study, and singles nobody out."""
    counts = concern_counts(subjects).items()
    return {kind: count for kind, count in counts if count > max(len(subjects) / 2, 1)}


def subject_blocks(group: GroupResults, subjects: list[Subject]) -> Iterator[Block]:
    yield (
        "The worst come first. Each figure is that of the subject's worst session or retest; click "
        f"a heading to sort. {terms.EFFECTIVE} {terms.MOTION_MEASURE}"
    )
    yield _table(group, subjects)
    if rows := list(left_out_by_reason(group.left_out).items()):
        title = f"{counted(len(group.left_out), 'subject')} left out"
        table = PageTable(
            title, ["Why", "Subjects"], rows, ["Subjects"], prose_columns=["Subjects"]
        )
        yield table if len(group.left_out) < 50 else Folded("Who was left out", [table])


def _table(group: GroupResults, subjects: list[Subject]) -> PageTable:
    shared, score = shared_concerns(subjects), SCORES[subjects[0].score].title
    usual = Counter(subject.standing.row["method"] for subject in subjects).most_common(1)[0][0]
    rows, marked = [], set()
    for place, subject in enumerate(subjects):
        row, page = subject.standing.row, f"{subject.name}.html"
        name = (
            link(subject.name, page, group.name)
            if (group.out_dir / page).exists()
            else subject.name
        )
        told = [concern.text for concern in subject.concerns]
        if len(told) > _MOST_TOLD:
            told = [*told[:_MOST_TOLD], f"And {len(told) - _MOST_TOLD} more."]
        told += subject.standing.remarks[:_MOST_TOLD]
        if row["method"] != usual:
            told.append(f"Scored by {title_of(row['method'])}.")
        retest = NOT_KNOWN if pd.isna(row["retest"]) else row["retest"]
        if row["scope"] == "within-session":
            retest += " (same session)"
        rows.append(
            [
                name,
                number(row[subject.score]),
                retest,
                *_worst_figures(subject.results),
                " ".join(told),
            ]
        )
        if any(concern.kind not in shared for concern in subject.concerns):
            marked.add(place)
    headings = ["Subject", score, "Retest", "Minutes kept", "Effective samples", "Mean FD (mm)"]
    headings += [f"Usable {unit(group)}s", "Concerns"]
    rules = f"{concerns.SESSION_RULES} {standing.COHORT_RULES}"
    note = f"{rules} Shading marks a concern that most subjects lack."
    return PageTable("", headings, rows, ["Retest", "Concerns"], marked, note, ["Concerns"])


def _worst_figures(results: Results | None) -> list[str]:
    figures = [session.quality for session in results.sessions] if results else []
    columns = (
        ("minutes_kept", min, 1),
        ("n_effective", min, 0),
        ("mean_fd", max, 2),
        ("usable_rois", min, 0),
    )
    return [
        number(worst((own[key] for own in figures if not pd.isna(own[key])), default=None), places)
        for key, worst, places in columns
    ]
