"""What the outputs say about how they were made. No folder of the user's is named."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, fields, is_dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from cord_fmri import __version__
from cord_fmri.errors import InputError
from cord_fmri.files.code_stamp import code_stamp, library_versions
from cord_fmri.files.json_files import read_json
from cord_fmri.files.stamps import (
    ATLAS_FOLDER,
    LARGE_FILE,
    Stamp,
    checksum,
    content_checksum,
    digest,
    file_version,
    signature,
    stamp,
)
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.names import parse
from cord_fmri.inputs.plan import Analysis, Plan
from cord_fmri.inputs.scan_list import read_scan_list
from cord_fmri.inputs.scans import Scan
from cord_fmri.inputs.settings import Cleaning, Fitting
from cord_fmri.results.schema import FORMAT_VERSION


def template_stamp(fitting: Fitting) -> Stamp | None:
    """The file that --template names, if it names one."""
    if fitting.template is None or fitting.template in ("atlas", "none"):
        return None
    return stamp(Path(fitting.template))


def chosen_options(cleaning: Cleaning, fitting: Fitting) -> dict[str, Any]:
    """The options as they stand in a record. A template is known by its content."""
    options = dict(json.loads(json.dumps(asdict(cleaning) | asdict(fitting))))
    if file := template_stamp(fitting):
        options["template"] = f"sha256:{_file_checksum(file)}"
    return options


def request_key(analysis: Analysis, inputs: Iterable[list[Any]]) -> str:
    """A hash of all that shapes an analysis's results, wherever its files lie.

    `inputs` are a record's, whose signatures spare reading large files again.
    """
    settings, known = analysis.settings, {entry[2]: entry[1] for entry in inputs}
    asked = (
        (analysis.name, analysis.atlas, analysis.runs, analysis.ordered_by, analysis.lost),
        replace(settings.selection, tasks=()),
    )
    options = chosen_options(settings.cleaning, settings.fitting)
    # Arrays that were given to `analyse` have empty stamps.
    contents = [
        part.size and signature_of(part.path, known) if isinstance(part, Stamp) else part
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


def signature_of(path: Path, known: Mapping[str, str]) -> str:
    """A file's signature. `known` has those of some versions, which large files are spared."""
    if path.stat().st_size <= LARGE_FILE:
        return signature(path)
    version = file_version(path)
    return known.get(version) or _large_signature(path, version)


@lru_cache(maxsize=64)
def _large_signature(path: Path, version: str) -> str:
    return signature(path)


def recorded_inputs(analysis: Analysis) -> list[list[str]]:
    """Each input file's name, signature and version."""
    for file in _parts((analysis.atlas, analysis.runs)):
        if isinstance(file, Stamp) and file.size and stamp(file.path) != file:
            raise InputError(f"{file.path} was modified during its analysis. Run it again.")
    paths = [path for scan in analysis.runs for path in scan.files if path.is_absolute()]
    return [
        [source_name(path, analysis.root), signature_of(path, {}), file_version(path)]
        for path in paths
    ]


def scan_signatures(analysis: Analysis) -> list[str]:
    """The signatures of the images or series alone, by which a scan is recognised elsewhere."""
    files = (scan.source.data for scan in analysis.runs)
    return [signature_of(file.path, {}) for file in files if file.size]


def recorded_settings(analysis: Analysis, options: dict[str, Any]) -> dict[str, Any]:
    """The options that shaped the results, by their command-line names; None where unused."""
    atlas, scan = analysis.atlas, analysis.runs[0]
    source = parse(scan.source.data.path)
    return {
        "input": "extracted series" if scan.extracted else "images",
        "cleaned": scan.cleaned,
        "series_desc": source.entities.get("desc") if scan.extracted and source else None,
        "atlas": atlas.name,
        "atlas_kind": atlas.kind,
        "atlas_sha256": atlas_checksum(atlas),
        **options,
    }


def common_metadata(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        "FormatVersion": FORMAT_VERSION,
        "Settings": settings,
        "Software": {"cord_fmri": __version__, **library_versions()},
    }


def source_name(path: Path, root: Path) -> str:
    """A BIDS URI. Only a dataset's own folders are in it, since others may name a person."""
    levels = path.relative_to(root).parts[:-1] if path.is_relative_to(root) else ()
    in_bids = all(level.startswith(("sub-", "ses-")) or level == "func" for level in levels)
    return "bids:source:" + "/".join([*(levels if in_bids else ()), path.name])


def sources(scans: Iterable[Scan], root: Path) -> list[str]:
    return [source_name(path, root) for scan in scans for path in scan.files if path.is_absolute()]


def listed_paths(root: Path, subject: str) -> list[Path]:
    """The files that a scan list names for a subject; none if `root` is a dataset."""
    rows = read_scan_list(root).rows.get(subject, []) if root.is_file() else []
    return [path for row in rows for path in (row.path, row.confounds, row.mask) if path]


def without_folders(text: str, asked: Plan | Analysis) -> str:
    """Make a message fit to be shared. Known folders are cut out whole: they may hold spaces."""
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
    """What tells that a run was added, removed, reordered or given another repetition time."""
    keys = ("ses", "run", "dir")
    return [[*(scan.entities.get(key) for key in keys), scan.repetition_time] for scan in scans]


def atlas_description(atlas: AtlasFiles) -> dict[str, Any]:
    if atlas.built_in and atlas.table:
        return read_json(ATLAS_FOLDER / f"{atlas.table.path.stem}_description.json")
    files = ", ".join(file.path.name for file in (atlas.image, atlas.table) if file)
    return {
        "Name": atlas.name,
        "Description": f"Regions of {files or 'the extracted series'}, supplied by the user.",
        "License": "That of its source",
    }


def atlas_place(atlas: AtlasFiles) -> str | None:
    """Tells an atlas that was edited from another one of the same name."""
    file = atlas.image or atlas.table
    return digest(file.path.resolve()) if file and not atlas.built_in else None


@lru_cache(maxsize=4)
def atlas_checksum(atlas: AtlasFiles) -> str | None:
    files = atlas.image, atlas.table, atlas.header if atlas.kind in ("cifti", "map") else None
    content = b"".join(file.path.read_bytes() for file in files if file)
    return content_checksum(content) if content else None


@lru_cache(maxsize=1)
def _file_checksum(file: Stamp) -> str:
    return checksum(file.path)
