"""A subject's answer in under 100 words: whether the networks came back, and what to beware of."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.mean_scores import fixed_rival
from cord_fmri.analysis.methods import METHODS
from cord_fmri.analysis.subject.concerns import Concern
from cord_fmri.analysis.subject.verdict import Verdict, has_networks, judge, session_name
from cord_fmri.errors import counted
from cord_fmri.report.blocks import Opening
from cord_fmri.report.choice import is_map, unit
from cord_fmri.report.text import terms
from cord_fmri.report.text.words import joined, number, rows_of, span
from cord_fmri.results.maps import map_session
from cord_fmri.results.subject import Results

_MOST_WARNING_WORDS = 34


def subject_opening(results: Results, scores: pd.DataFrame, concerns: Sequence[Concern]) -> Opening:
    verdict = judge(results.record, rows_of(scores))
    describe = _map_lines if is_map(results) else _region_lines
    return Opening(verdict.headline, describe(results, scores, verdict), _gravest(concerns))


def against_fixed(scores: pd.DataFrame, method: str, target: str) -> str:
    """Say how much of `target` the networks and the fixed ones explain. A row is a method."""
    rows, rival = scores.set_index("method"), fixed_rival(scores, method)
    if pd.isna(share := rows["explained"][method]):
        return ""
    text = f"They account for {share:.0%} of the variation in {target}"
    if rival is None or pd.isna(fixed := rows["explained"][rival]):
        return f"{text}."
    count = rows["n_clusters"][rival]
    if METHODS[method].common:
        which = " (the atlas)" if rival == "atlas" else ""
        return f"{text}; the fixed template{which} accounts for {fixed:.0%}."
    return f"{text}; the atlas's {count:.0f} fixed networks account for {fixed:.0%}."


def map_against_fixed(scores: pd.DataFrame, subject: str) -> str:
    """Say how much of the retest these maps and the fixed template explain, on average."""
    own, fixed = scores[["explained", "explained_fixed"]].mean()
    return (
        f"{subject} for {own:.0%} of the variation in the retest's connections; the fixed template "
        f"accounts for {fixed:.0%}."
    )


def _gravest(concerns: Sequence[Concern]) -> str:
    """The opening's warning. A long reason is left to the section on data quality."""
    if not concerns:
        return ""
    text, rest = concerns[0].text, len(concerns) - 1
    if len(text.split()) > _MOST_WARNING_WORDS:
        return f"this person has {concerns[0].kind.value}. See Data quality."
    return text + (f" Data quality lists {counted(rest, 'more concern')}." if rest else "")


def _region_lines(results: Results, scores: pd.DataFrame, verdict: Verdict) -> list[str]:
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
    elif not method and len(
        measured := scores[scores["method"] == "pearson"].dropna(subset="retest_r")
    ):
        value, retest = measured[["retest_r", "retest"]].iloc[0]
        lines[0] += f" The connections correlate at {number(value)} with {session_name(retest)}'s."
    return lines


def _map_lines(results: Results, scores: pd.DataFrame, verdict: Verdict) -> list[str]:
    first, lines = map_session(results.first), []
    if not first.problem:
        fixed, atlas = first.template, results.settings["atlas"]
        moved = np.mean((first.labels() != fixed.labels)[first.labels() >= 0])
        lines.append(
            f"The map of {first.label} is this person's version of the {len(fixed.names)} networks "
            f"of {atlas}: {moved:.0%} of the cortex is in another network than in the template."
        )
    if values := verdict.agreements:
        worst = min(values, key=values.__getitem__)
        kept = f"In {session_name(worst)}, {values[worst]:.0%} of the cortex keeps its network"
        if results.record["Scope"] == "within-session":
            kept = f"Within that session, which flatters, {values[worst]:.0%} keeps its network"
        lines[0] += f" {kept}; strangers' maps share much of it too."
        row = scores.set_index("retest").loc[[worst]]
        lines.append(map_against_fixed(row, "The map accounts"))
    return lines
