"""Who is in the group and who is not, and which of their sessions count as the same visit."""

import logging
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from cord_fmri import __version__
from cord_fmri.analysis.group.as_asked import check_as_asked, chosen_analyses
from cord_fmri.errors import InputError, listing
from cord_fmri.files.stamps import code_stamp, digest
from cord_fmri.inputs.dataset import choose_subjects, locate, subjects_in
from cord_fmri.inputs.names import (
    analysis_entities,
    entities_key,
    find_label,
    label_key,
    natural_order,
)
from cord_fmri.inputs.settings import Settings
from cord_fmri.results import legacy, records
from cord_fmri.results.output_folder import work_folder
from cord_fmri.results.provenance import RERUN, changed_input
from cord_fmri.results.replacing import first_changed
from cord_fmri.results.subject import Results, all_results, check_same_settings, open_results

_NO_RESULTS = "It has no results of this analysis. Run the participant level for it."
# The files that the group level reads. A user may edit or delete the rest.
_READ = re.compile(r"_(arrays\.npz|(reproducibility|stat-mean_timeseries|networks)\.tsv)$")
_READ_IN_LEGACY = re.compile(r"(?<!whitened)_(relmat|timeseries|nodes|networks|netmat)\.tsv$")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Member:
    subject: str
    record: Path
    fingerprint: str
    visits: tuple[str, ...]  # one for each whole session: its label, "" without one, or visit1


@dataclass(frozen=True)
class Study:
    """All subjects' results of one analysis."""

    out_dir: Path
    work_dir: Path
    name: str
    entities: dict[str, str]
    settings: dict[str, Any]
    everything: bool  # whether --outputs is all
    members: tuple[Member, ...]
    quality: pd.DataFrame  # a row for each member's every whole session
    scans: frozenset[str]  # the signatures of the members' scans
    left_out: dict[str, str]
    notes: tuple[str, ...]

    @property
    def poolable(self) -> bool:
        return self.settings["atlas_kind"] not in ("voxels", "map")

    @property
    def has_networks(self) -> bool:
        """Whether any method was asked for."""
        return bool(self.settings.get("methods", True))

    @cached_property
    def digest(self) -> str:
        """A hash that tells this cohort from one with other subjects, results or methods."""
        members = [(member.subject, member.fingerprint) for member in self.members]
        return digest(members, "format 3", __version__)

    @property
    def key(self) -> str:
        """A hash of all that shapes the group's files."""
        return digest(self.digest, self.left_out, code_stamp())

    def results(self, member: Member) -> Results:
        with suppress(FileNotFoundError):
            results = open_results(self.out_dir, member.record)
            if results.record["Fingerprint"] == member.fingerprint:
                return results
        raise InputError(
            f"The results of sub-{member.subject} changed while the group level ran. Run it again "
            "when the participant level has finished."
        )


def find_studies(settings: Settings) -> list[Study]:
    """A study for each analysis that was asked for. It accounts for every subject that is known."""
    out_dir, root = settings.out_dir, _input_at_hand(settings)
    in_input = subjects_in(root) if root else []
    known = {*subjects_in(out_dir), *records.unfinished_subjects(out_dir), *in_input}
    named = [
        find_label(label, known) or choose_subjects(out_dir, [label])[0]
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


def _input_at_hand(settings: Settings) -> Path | None:
    """The input's root, unless the group level is run where only the outputs are."""
    with suppress(InputError, OSError):
        if not settings.bids_dir.is_relative_to(settings.out_dir):
            return locate(settings.bids_dir)
    return None


def _selected_results(settings: Settings, subjects: list[str]) -> dict[str, list[Results]]:
    found: dict[str, list[Results]] = defaultdict(list)
    for subject in subjects:
        for results in all_results(settings.out_dir, subject, with_group=False):
            if settings.selection.has_task(results.entities.get("task", "")):
                found[results.name].append(results)
    if not found:
        selection = " of this --task-id" if settings.selection.tasks else ""
        raise InputError(
            f"{settings.out_dir} has no current participant results{selection}. "
            "Run the participant level into this folder first."
        )
    names = chosen_analyses([results[0] for results in found.values()], settings)
    _refuse_alike_names([found[name][0] for name in names])
    return {name: found[name] for name in names}


def _refuse_alike_names(examples: list[Results]) -> None:
    """Refuse task-Rest beside task-rest: two cohorts, whose files collide on some disks."""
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
        stale = changed_input(results.record, settings, root) if root else None
        if reason := stale or _edited_file(results):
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
    members = tuple(
        Member(own.subject, own.path("reproducibility", ".json"), own.record["Fingerprint"], visits)
        for own, visits in zip(used, _visits(used), strict=True)
    )
    quality = [
        {"participant_id": f"sub-{results.subject}", "session": visit or None, **session.quality}
        for results, member in zip(used, members, strict=True)
        for session, visit in zip(results.sessions, member.visits, strict=True)
    ]
    return Study(
        out_dir,
        work_folder(settings),
        name,
        analysis_entities(used[0].entities),
        used[0].settings,
        settings.outputs == "all",
        members,
        pd.DataFrame(quality),
        frozenset(scan for results in used for scan in results.record.get("Scans", ())),
        left_out,
        tuple(_shared_scans(used)),
    )


def _edited_file(results: Results) -> str | None:
    listed, is_read = results.record["Files"], _READ.search
    if legacy.is_legacy(results.record):
        known = legacy.subject_files(results.out_dir, results.record)
        listed, is_read = {name: known[name] for name in listed}, _READ_IN_LEGACY.search
    changed = first_changed(
        results.out_dir, {name: listed[name] for name in filter(is_read, listed)}
    )
    return changed and f"{changed} was changed or removed after it was written. {RERUN}"


def _why_absent(out_dir: Path, subject: str, name: str) -> str:
    reasons = records.why_absent(out_dir, subject)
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
    """Note scans that several subjects have. Nothing shows whose they are, so none is left out."""
    owners = defaultdict(list)
    for subject in results:
        for signature in set(subject.record.get("Scans", ())):
            owners[signature].append(f"sub-{subject.subject}")
    return [
        f"{listing(names)} have an identical scan, and each is counted. Remove the copies."
        for names in sorted({tuple(names) for names in owners.values() if len(names) > 1})
    ]
