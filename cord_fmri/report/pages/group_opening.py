"""The opening of the group's page: questions, each with its answer in plain words."""

from collections.abc import Iterator

import pandas as pd

from cord_fmri.analysis.group.mean_scores import (
    comparable_means,
    method_means,
    single_subject_methods,
)
from cord_fmri.errors import counted, listing
from cord_fmri.report.blocks import Block, Section
from cord_fmri.report.concerns import motion_is_known
from cord_fmri.report.drawing.choice import is_voxelwise
from cord_fmri.report.members import network_iccs
from cord_fmri.report.pages.contrast_section import findings
from cord_fmri.report.pages.group_subjects import Subject, concern_counts, shared_concerns
from cord_fmri.report.pages.subject_opening import first_few
from cord_fmri.report.pages.tables import headline_table
from cord_fmri.report.text import terms
from cord_fmri.report.text.scores import SCORES, averaged_over
from cord_fmri.report.text.verdicts import against_baselines
from cord_fmri.report.text.words import (
    PUBLISHED,
    in_order,
    networks_of,
    number,
    with_interval,
)
from cord_fmri.results.contrast import FEWEST_FOR_ICC, ContrastResults
from cord_fmri.results.group import GroupResults, common_method


def group_opening(
    group: GroupResults,
    subjects: list[Subject],
    means: dict[str, pd.DataFrame],
    contrasts: list[ContrastResults],
) -> list[Section]:
    """`means` has, for each scope, a row a subject and method."""
    return [
        Section("Who is in it?", list(_members(group))),
        Section("Were the data good enough?", list(_data(subjects))),
        Section("What did the tests find?", [findings(contrast) for contrast in contrasts]),
        Section("Does it predict the retest?", list(_predicted(group, means))),
        Section("Are the networks individual?", list(_individual(group))),
        Section("Which measures are reliable?", list(_reliable(group))),
        Section("Notes", first_few(group.record["Notes"])),
    ]


def _members(group: GroupResults) -> Iterator[str]:
    text = f"The cohort has {counted(len(group.subjects), 'subject')}."
    if names := [f"sub-{subject}" for subject in group.left_out]:
        text += f" Left out, for the reasons under Subjects: {listing(names)}."
    yield text


def _data(subjects: list[Subject]) -> Iterator[str]:
    total, counts = len(subjects), concern_counts(subjects).most_common()
    if counts:
        told = "; ".join(
            f"{count:,} {'has' if count == 1 else 'have'} {kind}" for kind, count in counts
        )
        yield f"Take care: of {counted(total, 'subject')}, {told}."
    else:
        yield "Nothing stands out in any session, by the rules of thumb under Subjects."
    unknown = sum(not motion_is_known(subject.results) for subject in subjects if subject.results)
    if unknown:
        yield f"Head motion is not known for {counted(unknown, 'subject')}, so it was not checked."
    worst, shared = subjects[0], shared_concerns(subjects)
    reasons = [concern.text for concern in worst.concerns if concern.kind not in shared]
    if total > 1 and reasons:
        yield f"Look first at {worst.name}: {' '.join(reasons[:3])}"
    elif worst.standing.rank > 1:
        value, median = number(worst.standing.row[worst.score]), number(worst.standing.median)
        yield (
            f"{SCORES[worst.score].title} is lowest for {worst.name}, at {value}; the "
            f"{worst.standing.row['scope']} median is {median}."
        )


def _predicted(group: GroupResults, means: dict[str, pd.DataFrame]) -> Iterator[Block]:
    if not means:
        yield "This is not known: no subject has a retest."
        return
    scope, by_subject = next(iter(means.items()))
    table = method_means(comparable_means(by_subject))
    method = single_subject_methods(table)[0]
    note = [f"These are means of {scope} scores over {averaged_over(by_subject)}."]
    if scope == "within-session":
        note.append(terms.WITHIN)
    if is_voxelwise(group):
        note.append(terms.SMOOTH)
    yield headline_table(table, [method, PUBLISHED], "subjects", note)
    comparisons = group.comparisons
    yield from against_baselines(table, method, comparisons[comparisons["scope"] == scope])


def _individual(group: GroupResults) -> Iterator[str]:
    if (table := group.reliability) is None:
        return
    rows = {(row["method"], row["measure"]): row for row in table.to_dict("records")}
    scored = in_order(method for method, measure in rows if measure == "ari_gap")
    for method in dict.fromkeys(name for name in (*scored[:1], PUBLISHED) if name in scored):
        gap, others = rows[method, "ari_gap"], rows[method, "ari_different_person"]["value"]
        verdict = "clearly" if gap["ci_low"] > 0 else "not clearly"
        yield (
            f"The {networks_of(method)} are {verdict} more like a subject's own first retest than "
            "other people's: the ARI with others is "
            f"{number(others)}, and one's own adds "
            f"{with_interval(gap['value'], gap['ci_low'], gap['ci_high'])}."
        )
    if scored:
        yield f"{terms.ARI} In brackets are 95% intervals."


def _reliable(group: GroupResults) -> Iterator[str]:
    if (method := common_method(group)) is None:
        return
    if (rows := network_iccs(group)) is None:
        yield (
            f"This is not known: fewer than {FEWEST_FOR_ICC} subjects have two sessions. A "
            "network's size is usually unreliable in short scans."
        )
        return
    size, within = rows["size_icc"].median(), rows["within_icc"].median()
    verdict = "is unreliable here, as usual" if size < terms.POOR_ICC else "is usually unreliable"
    yield (
        f"{terms.ICC} Over the {networks_of(method)}, its median is {number(within)} for the "
        f"connectivity within a network and {number(size)} for its size. Size {verdict} in short "
        "scans."
    )
