"""The part of a subject's page that depends on the cohort. It draws nothing, so it is quick."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from markupsafe import Markup

from cord_fmri.analysis.methods import METHODS
from cord_fmri.errors import counted
from cord_fmri.report.blocks import TEMPLATES, Block, Section, link
from cord_fmri.report.members import members
from cord_fmri.report.pages.tables import Rows, result_links
from cord_fmri.report.standing import Standing, standings
from cord_fmri.report.text import terms
from cord_fmri.report.text.scores import SCORES, leading_score
from cord_fmri.report.text.words import (
    in_order,
    networks_of,
    number,
    phrase,
    sentence,
    session_name,
)
from cord_fmri.results.group import GroupResults
from cord_fmri.results.subject import Results

_OTHERS_MEAN = "others-mean"


def cohort_sections(group: GroupResults, subjects: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each of these subjects, with the HTML of that part."""
    scores, added = group.scores, group.record["Methods"]
    placed, score = standings(group, scores), leading_score(scores)
    pooled = scores[scores["method"].isin([*added, _OTHERS_MEAN]) & scores["retest"].notna()]
    pooled_rows = _by_subject(pooled[["participant_id", "method", "retest", "retest_r"]])
    ari_rows = _by_subject(group.individuality)
    size = f"a group of {counted(len(group.subjects), 'subject')}"
    has_page = (group.out_dir / "group.html").exists()
    opening = Markup("One of {}.").format(
        link(size, "group.html", group.name) if has_page else size
    )
    for results in members(group, subjects):
        subject = results.subject
        sections = [
            Section("In the cohort", [opening, *_standing(placed[subject], score)]),
            Section("Are the networks this person's?", list(_individual(ari_rows[subject]))),
            Section("With the cohort's help", list(_pooled(results, added, pooled_rows[subject]))),
        ]
        yield subject, TEMPLATES.get_template("cohort.html").render(sections=sections)


def _by_subject(table: pd.DataFrame | None) -> dict[str, Rows]:
    rows = defaultdict(list)
    for row in [] if table is None else table.to_dict("records"):
        rows[row["participant_id"].removeprefix("sub-")].append(row)
    return rows


def _standing(standing: Standing, score: str) -> Iterator[str]:
    if standing.among > 1:
        row, several = standing.row, len(standing.retest_r) > 1
        yield (
            f"{SCORES[score].title} against {session_name(row['retest'])}"
            f"{', the lowest of its retests,' if several else ''} is {number(row[score])}, which "
            f"ranks {standing.rank:,} of {standing.among:,} {row['scope']} scores. The median is "
            f"{number(standing.median)}."
        )
    yield from (f"Take care: {concern.text}" for concern in standing.concerns)
    yield from standing.remarks


def _individual(rows: Rows) -> Iterator[str]:
    by_method = {row["method"]: row for row in rows}
    for method in in_order(by_method)[:1]:
        own, others = (by_method[method][f"{who}_person"] for who in ("same", "different"))
        yield (
            f"{terms.ARI} "
            f"The {networks_of(method)} have an ARI of {number(own)} with this person's first "
            f"retest, and {number(others)} with other people's. Only the difference is individual."
        )


def _pooled(results: Results, added: list[str], rows: Rows) -> Iterator[Block]:
    for method in (name for name in added if name in results.first.methods):
        yield (
            f"The {networks_of(method)} are a fit to the template of the other subjects' first "
            f"sessions. Use them for {METHODS[method].use}."
        )
        yield from _pooled_score(method, rows)
        yield result_links(results.first, method)


def _pooled_score(method: str, rows: Rows) -> Iterator[str]:
    first: dict[str, dict[Any, Any]] = {}
    for row in rows:
        first.setdefault(row["method"], row)
    if method in first and _OTHERS_MEAN in first:
        yield (
            f"{sentence(phrase(method))} has a retest r of {number(first[method]['retest_r'])} "
            f"against {session_name(first[method]['retest'])}; {phrase(_OTHERS_MEAN)} alone, which "
            f"knows nothing of this person, has {number(first[_OTHERS_MEAN]['retest_r'])}."
        )
