"""Whether a subject's results are fit to join the group, and if not, why."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import fields
from pathlib import Path, PurePosixPath
from typing import Any

from cord_fmri.errors import InputError
from cord_fmri.files.stamps import require_content, signature
from cord_fmri.inputs.atlas_files import built_in_atlas
from cord_fmri.inputs.dataset import locate
from cord_fmri.inputs.names import RUN_KEYS, analysis_entities, without
from cord_fmri.inputs.plan import Analysis, Query, plan_subject
from cord_fmri.inputs.scan_list import read_scan_list
from cord_fmri.inputs.settings import Regions, Selection, Settings
from cord_fmri.results.ledger import subject_ledger
from cord_fmri.results.provenance import acquisitions, source_name
from cord_fmri.results.subject import Results

RERUN = "Run the participant level again."
# What the group's results come from, or would be taken to. A user may edit or delete the rest.
_USED = re.compile(
    r"(_arrays\.npz|_(reproducibility|dice|agreement|nodes|networks|netmat"
    r"|desc-denoised_relmat)\.tsv)$"
)
_USED_IN_FORMAT_1 = re.compile(r"(?<!whitened)_(?!dseg|unshrunk|loss)[a-z]+\.tsv$")


def input_at_hand(settings: Settings) -> Path | None:
    """The input's root, unless the group level is run where only the outputs are."""
    with suppress(InputError, OSError):
        if not settings.bids_dir.is_relative_to(settings.out_dir):
            return locate(settings.bids_dir)
    return None


def edited_file(results: Results) -> str | None:
    ledger = subject_ledger(results.out_dir, results.subject)
    used = _USED_IN_FORMAT_1 if results.record["FormatVersion"] == 1 else _USED
    if changed := ledger.changed(filter(used.search, ledger.parts.get(results.name, ()))):
        return f"{changed[0]} was changed or removed after it was written. {RERUN}"
    return None


def changed_input(results: Results, settings: Settings, root: Path) -> str | None:
    """Compares contents, so the input may have been moved or copied since."""
    record, now = results.record, _planned_again(results, settings, root)
    if now and acquisitions(now.runs) != record.get("Acquisitions", acquisitions(now.runs)):
        return f"Its runs in the input, their order or their timing have changed. {RERUN}"
    inputs = record.get("Inputs") or [(source, None) for source in record["Sources"]]
    sources = [source for source, _ in inputs]
    if root.is_file() and _listed_otherwise(sources, now, root, results):
        return f"Its rows in the scan list have changed. {RERUN}"
    places = _places(sources, now, root, results.subject)
    for paths, (_, recorded) in zip(places, inputs, strict=True):
        reasons = [_change_of(path, recorded) for path in paths]
        if reasons and all(reasons):
            return reasons[0]
    return None


def _listed_otherwise(
    sources: list[str], now: Analysis | None, root: Path, results: Results
) -> bool:
    """A corrected row outdates the results, although the files that it named are still there."""
    if now:  # then `_places` compares the contents, in order
        return sum(len(scan.files) for scan in now.runs) != len(sources)
    by_run = {
        tuple(row.entities.get(key) for key in ("ses", *RUN_KEYS)): row.path.name
        for row in read_scan_list(root).rows.get(results.subject, [])
        if row.entities["task"] == results.entities["task"]
    }
    listed = [by_run.get(tuple(run[:3]), "") for run in results.record.get("Acquisitions", ())]
    recorded = (PurePosixPath(source.removeprefix("bids:source:")).name for source in sources)
    return not all(name in recorded for name in listed)  # each after the last one found


def _places(sources: list[str], now: Analysis | None, root: Path, subject: str) -> list[list[Path]]:
    """Where each recorded file may lie; nowhere if that cannot be known."""
    planned = [path for scan in now.runs for path in scan.files] if now else []
    if (now and root.is_file()) or [source_name(path, root) for path in planned] == sources:
        return [[path] for path in planned]
    named = [source.removeprefix("bids:source:") for source in sources]
    if root.is_dir():
        return [[root / name] for name in named]
    # Of a file outside a scan list's folder only the name is recorded, which others may share.
    rows, listed = read_scan_list(root).rows.get(subject, []), defaultdict(list)
    for path in filter(
        None, (path for row in rows for path in (row.path, row.confounds, row.mask))
    ):
        listed[source_name(path, root)].append(path)
    return [
        listed[source] or ([root.parent / name] if "/" in name else [])
        for source, name in zip(sources, named, strict=True)
    ]


def _change_of(path: Path, recorded: str | None) -> str | None:
    if not (path.exists() or path.is_symlink()):
        return f"Its input {path.name} is no longer there. {RERUN}"
    with suppress(InputError):  # content that DataLad has dropped has not changed
        require_content(path)
        if recorded not in (None, signature(path)):
            return f"Its input {path.name} has changed. {RERUN}"
    return None


def selection_of(record: dict[str, Any]) -> Selection:
    def as_tuples(value: Any) -> Any:
        return tuple(map(as_tuples, value)) if isinstance(value, list) else value

    known = {field.name for field in fields(Selection)}
    recorded = record["Selection"]
    return Selection(**{name: as_tuples(recorded[name]) for name in known & recorded.keys()})


def _planned_again(results: Results, settings: Settings, root: Path) -> Analysis | None:
    """The runs that the same selection finds now. Records do not say where an atlas file lies."""
    name, kind = results.settings["atlas"], results.settings["atlas_kind"]
    by_name = built_in_atlas(name, None) or kind == "names"
    training = tuple(results.settings["train_sessions"])
    own = without(analysis_entities(results.entities), "atlas")
    choices = [Regions(name)] if by_name else [settings.regions, Regions(name)]
    for regions in choices:
        selection = selection_of(results.record)
        query = Query(settings.bids_dir, root, results.subject, selection, regions, training)
        with suppress(InputError, OSError):
            for analysis in plan_subject(query).analyses:
                if without(analysis_entities(analysis.runs[0].entities), "atlas") == own:
                    return analysis
    return None
