"""What a record says of its inputs and options, and whether that still holds.

Records never name the user's folders, since those may identify a person.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, fields, is_dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from cord_fmri import __version__
from cord_fmri.errors import InputError
from cord_fmri.files.stamps import (
    ANNEXED,
    LARGE_FILE,
    Stamp,
    checksum,
    code_stamp,
    content_checksum,
    digest,
    file_version,
    library_versions,
    require_content,
    signature,
    stamp,
)
from cord_fmri.inputs.atlas_files import AtlasFiles, built_in_atlas
from cord_fmri.inputs.names import RUN_KEYS, analysis_entities, without
from cord_fmri.inputs.plan import Analysis, Plan, make_plan
from cord_fmri.inputs.scan_list import read_scan_list
from cord_fmri.inputs.scans import Scan
from cord_fmri.inputs.settings import Cleaning, Fitting, Regions, Selection, Settings
from cord_fmri.results.schema import FORMAT_VERSION

RERUN = "Run the participant level again."


def template_stamp(fitting: Fitting) -> Stamp | None:
    """Stamp the file that --template names; None if it names no file."""
    if fitting.template is None or fitting.template in ("atlas", "none"):
        return None
    return stamp(Path(fitting.template))


def chosen_options(cleaning: Cleaning, fitting: Fitting) -> dict[str, Any]:
    """List the options as a record stores them, with a template file replaced by its checksum."""
    options = dict(json.loads(json.dumps(asdict(cleaning) | asdict(fitting))))
    if file := template_stamp(fitting):
        options["template"] = f"sha256:{checksum(file.path)}"
    return options


def request_key(analysis: Analysis, inputs: Iterable[list[Any]]) -> str:
    """A hash of all that shapes an analysis's results, wherever its files lie.

    `inputs` is an earlier record's "Inputs", whose signatures spare reading large files again.
    """
    settings, known = analysis.settings, {entry[2]: entry[1] for entry in inputs}
    asked = (
        (analysis.name, analysis.atlas, analysis.runs, analysis.ordered_by, analysis.lost),
        replace(settings.selection, tasks=()),
    )
    options = chosen_options(settings.cleaning, settings.fitting)
    # Arrays that were given to `analyse` have empty stamps.
    contents = [
        part.size and _signature_of(part.path, known) if isinstance(part, Stamp) else part
        for part in _parts(asked)
    ]
    return digest(contents, options, code_stamp())


def _parts(value: object) -> Iterator[object]:
    """The stamps and plain values within nested dataclasses and lists."""
    if is_dataclass(value) and not isinstance(value, Stamp):
        value = [getattr(value, field.name) for field in fields(value) if field.compare]
    if isinstance(value, tuple | list):
        yield from (part for item in value for part in _parts(item))
    else:
        yield value.name if isinstance(value, Path) else value


def _signature_of(path: Path, known: Mapping[str, str]) -> str:
    """Give a file's content signature. `known`, by `file_version`, spares reading a large one."""
    is_large = path.stat().st_size > LARGE_FILE
    return (is_large and known.get(file_version(path))) or signature(path)


def refuse_modified(analysis: Analysis) -> None:
    for file in _parts((analysis.atlas, analysis.runs)):
        if isinstance(file, Stamp) and file.size and stamp(file.path) != file:
            raise InputError(f"{file.path} was modified during its analysis. Run it again.")


def common_metadata(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        "FormatVersion": FORMAT_VERSION,
        "Settings": settings,
        "Software": {"cord_fmri": __version__, **library_versions()},
    }


def source_name(path: Path, root: Path) -> str:
    """Make an input's BIDS URI, without non-BIDS folders, since those may name a person."""
    levels = path.relative_to(root).parts[:-1] if path.is_relative_to(root) else ()
    in_bids = all(level.startswith(("sub-", "ses-")) or level == "func" for level in levels)
    return "bids:source:" + "/".join([*(levels if in_bids else ()), path.name])


def listed_paths(root: Path, subject: str) -> list[Path]:
    """The files that a scan list names for a subject; none if `root` is a dataset."""
    rows = read_scan_list(root).rows.get(subject, []) if root.is_file() else []
    return [path for row in rows for path in (row.path, row.confounds, row.mask) if path]


def without_folders(text: str, asked: Plan | Analysis) -> str:
    """Remove folder names from a message. Known folders are cut whole, as they may hold spaces."""
    settings = asked.settings
    chosen = settings.regions.atlas, settings.regions.table, settings.fitting.template
    paths = [settings.bids_dir, settings.out_dir, asked.root]
    paths += [Path(name) for name in chosen if name]
    paths += listed_paths(asked.root, asked.subject)
    folders = {folder for path in paths for folder in (path, *path.parents)[:-1]}
    for folder in sorted(filter(Path.is_absolute, folders), key=lambda level: -len(level.parts)):
        start = rf"(?<![\w./-]){re.escape(str(folder))}"
        text = re.sub(f"{start}/", "", text)
        if folder.is_dir():
            text = re.sub(rf"{start}(?![\w-]|\.\w)", "its folder", text)
    return re.sub(r"(?<![\w./*-])/(?:[^\s/]+/)+", "", text)


def acquisitions(scans: Iterable[Scan]) -> list[list[Any]]:
    """List each run's session, run, dir and TR, by which a change in the runs is detected."""
    keys = ("ses", "run", "dir")
    return [[*(scan.entities.get(key) for key in keys), scan.repetition_time] for scan in scans]


def atlas_place(atlas: AtlasFiles) -> str | None:
    """Hash a user's atlas's path, to tell an edited atlas from another one of the same name."""
    file = atlas.image or atlas.table
    return digest(file.path.resolve()) if file and not atlas.built_in else None


@lru_cache(maxsize=4)
def atlas_checksum(atlas: AtlasFiles) -> str | None:
    files = atlas.image, atlas.table, atlas.header if atlas.kind in ("cifti", "map") else None
    content = b"".join(file.path.read_bytes() for file in files if file)
    return content_checksum(content) if content else None


def changed_input(record: dict[str, Any], settings: Settings, root: Path) -> str | None:
    """Say how a record's input has changed, or None. Moving or copying it is not a change."""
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
        listed = listed_paths(root, record["Samples"][0]["Entities"]["sub"])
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
        same = _signature_of(path, {version: signature or ""}).startswith(signature or "")
    except InputError:  # DataLad dropped the content: changed only if its link has changed
        same = True
        with suppress(OSError):
            now = file_version(path)
            same = now == version or not (now.startswith(ANNEXED) and version.startswith(ANNEXED))
    return None if same else f"Its input {path.name} has changed. {RERUN}"


def _lists_other_scans(record: dict[str, Any], names: list[str], root: Path) -> bool:
    """Whether the scan list now names other files for the recorded runs than the record does."""
    entities = record["Samples"][0]["Entities"]
    by_run = {
        tuple(row.entities.get(key) for key in ("ses", *RUN_KEYS)): row.path.name
        for row in read_scan_list(root).rows.get(entities["sub"], [])
        if row.entities["task"] == entities["task"]
    }
    listed = [by_run.get(tuple(run[:3]), "") for run in record.get("Acquisitions", ())]
    recorded = (Path(name).name for name in names)
    return not all(name in recorded for name in listed)  # a generator, so order counts too


def _selection(record: dict[str, Any]) -> Selection:
    def as_tuples(value: Any) -> Any:
        return tuple(map(as_tuples, value)) if isinstance(value, list) else value

    known = {field.name for field in fields(Selection)}
    recorded = record["Selection"]
    return Selection(**{name: as_tuples(recorded[name]) for name in known & recorded.keys()})


def _planned_again(record: dict[str, Any], settings: Settings, root: Path) -> Analysis | None:
    """Plan a record's analysis on today's input, or None. Records lack the atlas file's path."""
    options, entities = record["Settings"], record["Samples"][0]["Entities"]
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
