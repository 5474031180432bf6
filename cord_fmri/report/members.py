"""The subjects of a group, and the networks that they have in common."""

from collections.abc import Iterator, Sequence

from cord_fmri.results.group import GroupResults
from cord_fmri.results.reading import Snapshot
from cord_fmri.results.records import subject_records
from cord_fmri.results.subject import Results, is_replaced, open_results


def members(group: GroupResults, subjects: Sequence[str] | None = None) -> Iterator[Results]:
    """Those of `subjects`, by default all, who are in the group and whose files are at hand."""
    in_group = set(group.subjects)
    for subject in group.subjects if subjects is None else subjects:
        if subject not in in_group or is_replaced(group.out_dir, subject, group.name, group.record):
            continue
        if path := subject_records(group.out_dir, subject).get(group.name):
            # The group's record grows with the cohort, so it is not read again for each.
            own = open_results(Snapshot(group.out_dir), group.name, path, with_group=False)
            group.snapshot.check()
            yield Results(own.snapshot, own.entities, own.name, own.record, group.record)
