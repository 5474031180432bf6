"""The summaries, in under 100 words, that open the pages. The console also prints the group's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cord_fmri.analysis.group import mean_scores
from cord_fmri.analysis.group.standing import Standing, group_standing
from cord_fmri.analysis.methods import METHODS, TEMPLATE
from cord_fmri.analysis.subject.concerns import Concern
from cord_fmri.analysis.subject.verdict import (
    NOT_SOUGHT,
    Verdict,
    has_networks,
    judge,
    session_name,
)
from cord_fmri.errors import counted, listing
from cord_fmri.report.blocks import Opening
from cord_fmri.report.choice import is_map, unit
from cord_fmri.report.text import terms
from cord_fmri.report.text.findings import contrast_title, has_effect, headline
from cord_fmri.report.text.words import joined, networks_of, number, people, rows_of, sentence, span
from cord_fmri.results.contrast import ContrastResults
from cord_fmri.results.group import GroupResults
from cord_fmri.results.maps import map_session
from cord_fmri.results.subject import Results

_MOST_WARNING_WORDS = 34
_SCALE = f"adjusted Rand index: {terms.SCALE}"


def subject_opening(results: Results, scores: pd.DataFrame, concerns: Sequence[Concern]) -> Opening:
    verdict = judge(results.record, rows_of(scores))
    describe = _map_lines if is_map(results) else _region_lines
    return Opening(verdict.headline, describe(results, scores, verdict), _gravest(concerns))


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
        target = f"the connections of {session_name(worst)}"
        whose = f"Those of {part}" if (part := _clustered_part(results)) else "They"
        lines.append(_against_fixed(rows, method, target, whose))
    elif not method and len(measured := scores.query("method == 'pearson' and retest_r.notna()")):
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
        which = f"The map of {part}" if (part := _clustered_part(results)) else "The map"
        lines.append(_map_against_fixed(row, f"{which} accounts"))
    return lines


def _clustered_part(results: Results) -> str | None:
    """Name the part of a lone session whose networks were scored, in place of the whole's."""
    is_part = results.record["Scope"] == "within-session"
    return session_name(results.clustered.label) if is_part else None


def group_opening(
    group: GroupResults, standing: Standing, contrasts: Sequence[ContrastResults]
) -> Opening:
    """Write the group's summary. It leads with the contrasts' findings, if there are contrasts."""
    size = f"The group has {people(len(group.subjects))}"
    size += f"; it leaves out {len(group.left_out):,} more." if group.left_out else "."
    lead, *lines = networks_finding(group)
    if len(contrasts) == 1:
        lead, detail = headline(contrasts[0])
        lines = [detail, size, *lines[:1]]
    elif contrasts:
        found = [contrast for contrast in contrasts if has_effect(contrast)]
        lead = f"{len(found)} of {len(contrasts)} contrasts found an effect, each corrected alone."
        titles = (sentence(contrast_title(contrast, contrasts)) for contrast in found)
        lines = [size, *map("{}: {}".format, titles, (headline(each)[0] for each in found))]
    else:
        lines = [" ".join([size, *lines])]
    return Opening(lead, lines, cohort_warning(standing))


def cohort_warning(standing: Standing) -> str:
    """Name the people with the gravest concern; if nobody stands out, a concern that many share."""
    if counts := standing.counts:
        kind = next(iter(counts))
        flagged = [name for name, own in standing.flags.items() if own]
        names = [name for name in flagged if standing.flags[name][0].kind is kind]
        told = f"{listing(names, 3)} {'has' if len(names) == 1 else 'have'} {kind.value}"
        if kind in standing.common:
            told += ", far beyond the others"
        rest = len(flagged) - len(names)
        return f"{told}." + (f" See People for {rest:,} more." if rest else "")
    for kind, count in standing.common.items():
        share = "all" if count == len(standing.flags) else f"{count:,} of"
        return f"{share} {people(len(standing.flags))} have {kind.value}."
    return ""


def networks_finding(group: GroupResults) -> list[str]:
    """A headline on whether people's networks are their own, and then its evidence."""
    if not (is_map(group) or mean_scores.single_subject_methods(group.scores)):
        return [NOT_SOUGHT if group.settings.get("methods") == [] else "Nobody has networks."]
    scores = mean_scores.scored_rows(group.scores)
    known = mean_scores.scopes(scores)
    if not known or not (is_map(group) or mean_scores.single_subject_methods(scores)):
        return ["Nobody has a retest that could be scored, so the networks were not checked."]
    if is_map(group):
        method, whose = TEMPLATE, "People's maps"
        alike = scores[scores["scope"] == known[0]]
        means = alike.groupby("participant_id").mean(numeric_only=True)
        explained = _map_against_fixed(means, "They account")
        alone = f"{whose} keep {means['agreement'].mean():.0%} of the cortex in its network."
    else:
        compared = mean_scores.comparable_means(mean_scores.subject_means(scores, known[0]))
        means = mean_scores.method_means(compared)
        method = mean_scores.single_subject_methods(means)[0]
        whose, mean = f"People's {networks_of(method)}", means.set_index("method")["ari"][method]
        explained = _against_fixed(means, method, "the retest's connections")
        alone = f"{whose} agree with their retest at {number(mean)} ({_SCALE})."
    within = known[0] == "within-session"
    retest = "another part of the same session" if within else "their own retest"
    table = group.reliability
    own_rows = [] if table is None else table[table["method"] == method].to_dict("records")
    rows = {row["measure"]: row for row in own_rows}
    if "ari_gap" not in rows or pd.isna(rows["ari_gap"]["value"]):
        return ["The networks could not be compared between people.", alone, explained]
    own, others = (number(rows[f"ari_{who}_person"]["value"]) for who in ("same", "different"))
    if (count := rows["ari_gap"]["n_subjects"]) < len(group.subjects):
        whose += f" ({count:,} people)"
    clearly = "clearly" if rows["ari_gap"]["ci_low"] > 0 else "not clearly"
    return [
        f"People's networks are {clearly} more like their own retest than a stranger's.",
        f"{whose} agree with {retest} at {own}, and with strangers' at {others} ({_SCALE}).",
        explained,
    ]


def console_lines(group: GroupResults, contrasts: Sequence[ContrastResults]) -> list[str]:
    """The opening of the group's page, for the end of a run that tested these contrasts."""
    opening = group_opening(group, group_standing(group, list(group.members())), contrasts)
    warning = [f"Take care: {opening.warning}"] if opening.warning else []
    details = (f"  {line}" for line in (*opening.shown, *warning))
    return [*group.record["Notes"], f"{group.name}: {opening.headline}", *details]


def _against_fixed(scores: pd.DataFrame, method: str, target: str, whose: str = "They") -> str:
    """Say how much of `target` the method's and fixed networks explain, from one row per method."""
    rows, rival = scores.set_index("method"), mean_scores.fixed_rival(scores, method)
    if pd.isna(share := rows["explained"][method]):
        return ""
    text = f"{whose} account for {share:.0%} of the variation in {target}"
    if rival is None or pd.isna(fixed := rows["explained"][rival]):
        return f"{text}."
    count = rows["n_clusters"][rival]
    if METHODS[method].common:
        which = " (the atlas)" if rival == "atlas" else ""
        return f"{text}; the fixed template{which} accounts for {fixed:.0%}."
    return f"{text}; the atlas's {count:.0f} fixed networks account for {fixed:.0%}."


def _map_against_fixed(scores: pd.DataFrame, subject: str) -> str:
    """Say how much of the retest these maps and the fixed template explain, on average."""
    own, fixed = scores[["explained", "explained_fixed"]].mean()
    return (
        f"{subject} for {own:.0%} of the variation in the retest's connections; the fixed template "
        f"accounts for {fixed:.0%}."
    )
