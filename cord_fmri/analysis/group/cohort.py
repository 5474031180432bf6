"""Who is in the group and who is not, and which of their sessions count as the same visit."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cord_fmri.analysis.group import membership
from cord_fmri.analysis.group.as_asked import check_as_asked
from cord_fmri.errors import InputError, listing
from cord_fmri.files.code_stamp import code_stamp
from cord_fmri.files.stamps import checksum, digest
from cord_fmri.inputs.atlas_files import is_path, resolve_atlas, simplified
from cord_fmri.inputs.dataset import choose_subjects, subjects_in
from cord_fmri.inputs.names import (
    analysis_entities,
    entities_key,
    find_label,
    label_key,
    natural_order,
)
from cord_fmri.inputs.settings import Settings
from cord_fmri.results import records
from cord_fmri.results.group_publishing import CHANGED
from cord_fmri.results.ledger import subject_ledger
from cord_fmri.results.ledger_parts import ADDED
from cord_fmri.results.output_folder import work_folder
from cord_fmri.results.reading import Snapshot
from cord_fmri.results.same_settings import check_same_settings
from cord_fmri.results.subject import Results, all_results, open_results

# A large cohort's template takes subjects a whole step at a time. It hardly improves by then, and
# otherwise each new subject would change everybody's pooled results.
LARGE_COHORT, STEP = 200, 50
_NO_RESULTS = "It has no results of this analysis. Run the participant level for it."

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Member:
    subject: str
    record: Path
    version: str  # the record's checksum
    visits: tuple[str, ...]  # one for each whole session: its label, "" without one, or visit1


@dataclass(frozen=True)
class Study:
    """All subjects' results of one analysis."""

    out_dir: Path
    work_dir: Path
    name: str
    entities: dict[str, str]
    settings: dict[str, Any]
    members: tuple[Member, ...]
    left_out: dict[str, str]
    notes: tuple[str, ...]

    @property
    def poolable(self) -> bool:
        return bool(self.settings["atlas_kind"] != "voxels")

    @cached_property
    def digest(self) -> str:
        """Tells this cohort from one with other subjects or other results of theirs."""
        return _digest_of(self.members)

    @property
    def is_large(self) -> bool:
        return len(self.members) >= LARGE_COHORT

    @property
    def template_members(self) -> tuple[Member, ...]:
        return self.members[: len(self.members) // STEP * STEP] if self.is_large else self.members

    @cached_property
    def in_template(self) -> frozenset[Member]:
        return frozenset(self.template_members)

    @cached_property
    def template_digest(self) -> str:
        return _digest_of(self.template_members)

    @property
    def fingerprint(self) -> str:
        return digest(self.digest, code_stamp("pipeline.group"))

    @cached_property
    def template_fingerprint(self) -> str:
        return digest(self.template_digest, code_stamp("pipeline.group"))

    def batch(self, number: int, size: int) -> tuple[Member, ...]:
        return self.members[number * size : (number + 1) * size]

    def cache_file(self, member: Member, kind: str) -> Path:
        return self.work_dir / f"{member.subject}.group" / f"{self.name}_{kind}.npz"

    def check_unchanged(self, *members: Member) -> None:
        for member in members:
            if not member.record.exists() or checksum(member.record) != member.version:
                raise InputError(f"sub-{member.subject}: {CHANGED}")

    def additions_are_whole(self) -> bool:
        """Whether every subject still has the pooled files of this very cohort."""
        cohort = self.digest
        ledgers = (subject_ledger(self.out_dir, member.subject) for member in self.members)
        return all(ledger.is_current(self.name + ADDED, cohort) for ledger in ledgers)

    def results(self, member: Member) -> Results:
        self.check_unchanged(member)
        return open_results(Snapshot(self.out_dir), self.name, member.record, with_group=False)


def find_studies(settings: Settings) -> list[Study]:
    """A study for each analysis that was asked for. It accounts for every subject that is known."""
    out_dir, root = settings.out_dir, membership.input_at_hand(settings)
    in_input = subjects_in(root) if root else []
    known = {*subjects_in(out_dir), *records.unfinished_subjects(out_dir), *in_input}
    named = [
        find_label(label, list(known)) or choose_subjects(out_dir, [label])[0]
        for label in settings.subjects
    ]
    excluded = dict.fromkeys(known.difference(named or known), "--participant-label leaves it out.")
    if root:
        excluded = dict.fromkeys(known.difference(in_input), "It is not in the input.") | excluded
    else:
        _log.warning(
            f"{settings.bids_dir} is not the input, or is not at hand, so nothing shows whether a "
            "subject has since been changed or removed there."
        )
    subjects = sorted(known, key=natural_order)
    return [
        _study(settings, root, results, subjects, excluded)
        for results in _selected_results(settings, subjects).values()
    ]


def _digest_of(members: Iterable[Member]) -> str:
    return digest([(member.subject, member.version) for member in members])


def _selected_results(settings: Settings, subjects: list[str]) -> dict[str, list[Results]]:
    tasks, atlas = settings.selection.tasks, settings.regions.atlas
    if atlas and is_path(atlas):
        atlas = resolve_atlas(settings.regions).name
    found: dict[str, list[Results]] = defaultdict(list)
    for subject in subjects:
        for results in all_results(settings.out_dir, subject, with_group=False):
            if settings.selection.has_task(results.entities.get("task", "")):
                del results.record["Files"]  # the bulk of a record, and not needed here
                found[results.name].append(results)
    labels = {name: simplified(found[name][0].entities["atlas"]) for name in found}
    wanted = simplified(atlas or "")
    names = [name for name in found if labels[name] == wanted]
    names = names or [name for name in found if labels[name].startswith(wanted)]
    # An image given for extracted series need not bear their atlas's name.
    names = names or (list(found) if len(found) == 1 else [])
    if not names:
        selection = " for this selection" if tasks or atlas else ""
        raise InputError(
            f"{settings.out_dir} has no current participant results{selection}. "
            "Run the participant level into this folder first."
        )
    _refuse_alike_names([found[name][0] for name in sorted(names)])
    return {name: found[name] for name in sorted(names)}


def _refuse_alike_names(examples: list[Results]) -> None:
    """task-Rest and task-rest would make two cohorts, whose files collide on some disks."""
    seen: dict[object, Results] = {}
    for results in examples:
        other = seen.setdefault(entities_key(analysis_entities(results.entities)), results)
        if other is not results:
            raise InputError(
                f"sub-{other.subject} has results for {other.name}, and sub-{results.subject} for "
                f"{results.name}. Spell them alike in the input, delete the misspelled subjects' "
                "results and run the participant level again."
            )


def _study(
    settings: Settings,
    root: Path | None,
    candidates: list[Results],
    subjects: list[str],
    excluded: dict[str, str],
) -> Study:
    out_dir, name = settings.out_dir, candidates[0].name
    reasons, used = dict(excluded), []
    for results in (results for results in candidates if results.subject not in excluded):
        stale = membership.changed_input(results, settings, root) if root else None
        if reason := stale or membership.edited_file(results):
            reasons[results.subject] = reason
        else:
            used.append(results)
    present = {results.subject for results in used}
    left_out = {
        subject: reasons.get(subject) or _why_absent(out_dir, subject, name)
        for subject in subjects
        if subject not in present
    }
    if not used:
        why = listing(
            (f"sub-{results.subject}: {left_out[results.subject]}" for results in candidates), 3
        )
        raise InputError(f"No subject's results for {name} in {out_dir} can be used. {why}")
    check_same_settings(used)
    check_as_asked(used, settings)
    members = tuple(map(_member, used, _visits(used)))
    for results in used:
        results.snapshot.check()
    entities, notes = analysis_entities(used[0].entities), tuple(_shared_scans(used))
    return Study(
        out_dir, work_folder(settings), name, entities, used[0].settings, members, left_out, notes
    )


def _member(results: Results, visits: tuple[str, ...]) -> Member:
    record = results.path("reproducibility", ".json")
    return Member(results.subject, record, checksum(record), visits)


def _why_absent(out_dir: Path, subject: str, name: str) -> str:
    reasons = records.unfinished(out_dir, subject)
    return reasons.get(name) or reasons.get(records.ANY_ANALYSIS) or _NO_RESULTS


def _visits(results: list[Results]) -> list[tuple[str, ...]]:
    labels = [
        tuple(session.entities.get("ses", "") for session in subject.sessions)
        for subject in results
    ]
    spellings = Counter(label for own in labels for label in own).most_common()
    usual = {label_key(label): label for label, _ in reversed(spellings)}  # ses-Pre is ses-pre
    labels = [tuple(usual[label_key(label)] for label in own) for own in labels]
    counts = Counter(label for own in labels for label in own)
    # Labels that are dates or scan numbers match nobody's; sessions then go by their order.
    shared = sum(count for count in counts.values() if count > 1)
    if len(results) > 1 and shared < counts.total() / 2:
        return [tuple(f"visit{place + 1}" for place in range(len(own))) for own in labels]
    return labels


def _shared_scans(results: list[Results]) -> list[str]:
    """Nothing shows whose scan it is, and public cohorts have such pairs, so none is left out."""
    owners = defaultdict(list)
    for subject in results:
        for signature in set(subject.record.get("Scans", ())):
            owners[signature].append(f"sub-{subject.subject}")
    return [
        f"{listing(names)} have an identical scan, and each is counted. Remove the copies."
        for names in sorted({tuple(names) for names in owners.values() if len(names) > 1})
    ]
