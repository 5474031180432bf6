"""The group's answer in under 100 words, for its page and for the console."""

from collections.abc import Sequence

import pandas as pd

from cord_fmri.analysis.group import mean_scores
from cord_fmri.analysis.group.standing import Standing, group_standing
from cord_fmri.analysis.methods import TEMPLATE
from cord_fmri.analysis.subject.verdict import NOT_SOUGHT
from cord_fmri.errors import listing
from cord_fmri.report.blocks import Opening
from cord_fmri.report.choice import is_map
from cord_fmri.report.text import terms
from cord_fmri.report.text.findings import contrast_title, has_effect, headline
from cord_fmri.report.text.subject_opening import against_fixed, map_against_fixed
from cord_fmri.report.text.words import networks_of, number, people, sentence
from cord_fmri.results.contrast import ContrastResults
from cord_fmri.results.group import GroupResults

_SCALE = f"adjusted Rand index: {terms.SCALE}"


def group_opening(
    group: GroupResults, standing: Standing, contrasts: Sequence[ContrastResults]
) -> Opening:
    """Lead with the tests, if there are any."""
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
    """Name those with the gravest concern; if nobody stands out, what many share."""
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
        explained = map_against_fixed(means, "They account")
        alone = f"{whose} keep {means['agreement'].mean():.0%} of the cortex in its network."
    else:
        compared = mean_scores.comparable_means(mean_scores.subject_means(scores, known[0]))
        means = mean_scores.method_means(compared)
        method = mean_scores.single_subject_methods(means)[0]
        whose, mean = f"People's {networks_of(method)}", means.set_index("method")["ari"][method]
        explained = against_fixed(means, method, "the retest's connections")
        alone = f"{whose} agree with their retest at {number(mean)} ({_SCALE})."
    within = known[0] == "within-session"
    retest = "another part of the same session" if within else "their own retest"
    table = group.reliability
    own_rows = [] if table is None else table[table["method"] == method].to_dict("records")
    rows = {row["measure"]: row for row in own_rows}
    if "ari_gap" not in rows or pd.isna(rows["ari_gap"]["value"]):
        return ["The networks could not be compared between people.", alone, explained]
    own, others = (number(rows[f"ari_{who}_person"]["value"]) for who in ("same", "different"))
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
