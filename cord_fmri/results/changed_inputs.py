"""Whether a subject's inputs are still those that its record describes."""

from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from cord_fmri.errors import InputError
from cord_fmri.files.stamps import ANNEXED, file_version, require_content
from cord_fmri.inputs.atlas_files import built_in_atlas
from cord_fmri.inputs.names import RUN_KEYS, analysis_entities, without
from cord_fmri.inputs.plan import Analysis, make_plan
from cord_fmri.inputs.scan_list import read_scan_list
from cord_fmri.inputs.settings import Fitting, Regions, Selection, Settings
from cord_fmri.results.provenance import acquisitions, listed_paths, signature_of, source_name

RERUN = "Run the participant level again."


def changed_input(record: dict[str, Any], settings: Settings, root: Path) -> str | None:
    """Say what has changed. Contents are compared, so the input may have been moved or copied."""
    now, inputs = _planned_again(record, settings, root), record["Inputs"]
    if now and acquisitions(now.runs) != record.get("Acquisitions", acquisitions(now.runs)):
        return f"Its runs in the input, their order or their timing have changed. {RERUN}"
    planned = [path for scan in now.runs for path in scan.files] if now else []
    names = [entry[0].removeprefix("bids:source:") for entry in inputs]
    if [source_name(path, root) for path in planned] == [entry[0] for entry in inputs]:
        places = [[path] for path in planned]
    elif root.is_dir():
        places = [[root / name] if "/" in name else [] for name in names]
    elif now and len(planned) == len(inputs):
        places = [[path] for path in planned]
    elif now or _lists_other_scans(record, names, root):
        return f"Its rows in the scan list have changed. {RERUN}"
    else:
        listed = listed_paths(root, _entities(record)["sub"])
        places = [[path for path in listed if path.name == Path(name).name] for name in names]
    for paths, (_, *recorded) in zip(places, inputs, strict=True):
        reasons = [_change_of(path, *recorded) for path in paths]
        if reasons and all(reasons):
            return reasons[0]
    return None


def _change_of(path: Path, signature: str | None, version: str = "") -> str | None:
    if not (path.exists() or path.is_symlink()):
        return f"Its input {path.name} is no longer there. {RERUN}"
    try:
        require_content(path)
        # Format 2 has the start of today's signature, and format 1 has none.
        same = signature_of(path, {version: signature or ""}).startswith(signature or "")
    except InputError:  # dropped content has changed only if its link now names another
        same = True
        with suppress(OSError):
            now = file_version(path)
            same = now == version or not (now.startswith(ANNEXED) and version.startswith(ANNEXED))
    return None if same else f"Its input {path.name} has changed. {RERUN}"


def _lists_other_scans(record: dict[str, Any], names: list[str], root: Path) -> bool:
    """Whether a row was corrected, although the file that it named may still be there."""
    entities = _entities(record)
    by_run = {
        tuple(row.entities.get(key) for key in ("ses", *RUN_KEYS)): row.path.name
        for row in read_scan_list(root).rows.get(entities["sub"], [])
        if row.entities["task"] == entities["task"]
    }
    listed = [by_run.get(tuple(run[:3]), "") for run in record.get("Acquisitions", ())]
    recorded = (Path(name).name for name in names)
    return not all(name in recorded for name in listed)  # each after the last one found


def _entities(record: dict[str, Any]) -> dict[str, str]:
    return dict(record["Samples"][0]["Entities"])


def _selection(record: dict[str, Any]) -> Selection:
    def as_tuples(value: Any) -> Any:
        return tuple(map(as_tuples, value)) if isinstance(value, list) else value

    known = {field.name for field in fields(Selection)}
    recorded = record["Selection"]
    return Selection(**{name: as_tuples(recorded[name]) for name in known & recorded.keys()})


def _planned_again(record: dict[str, Any], settings: Settings, root: Path) -> Analysis | None:
    """The runs that the same selection finds now. Records do not say where an atlas file lies."""
    options, entities = record["Settings"], _entities(record)
    name, training = options["atlas"], tuple(options["train_sessions"])
    by_name = built_in_atlas(name, None) or options["atlas_kind"] == "names"
    own = without(analysis_entities(entities), "atlas")
    then = replace(settings, selection=_selection(record), fitting=Fitting(train_sessions=training))
    for regions in [Regions(name)] if by_name else [settings.regions, Regions(name)]:
        with suppress(InputError, OSError):
            for analysis in make_plan(
                replace(then, regions=regions), root, entities["sub"]
            ).analyses:
                if without(analysis_entities(analysis.runs[0].entities), "atlas") == own:
                    return analysis
    return None
