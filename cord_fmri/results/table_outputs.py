"""The files of `cord_cluster -o`. Only those that its record lists, unchanged, are replaced."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from cord_fmri import __version__
from cord_fmri.clustering.result import Clustering
from cord_fmri.errors import InputError
from cord_fmri.files.atomic import write_bytes
from cord_fmri.files.json_files import json_bytes, read_json
from cord_fmri.files.stamps import checksum, content_checksum
from cord_fmri.files.writing import Table, matrix_bytes, table_bytes
from cord_fmri.inputs.settings import ClusterOptions
from cord_fmri.results.network_tables import from_one
from cord_fmri.results.replacing import Listing, make_way

RECORD_FILE = "cord_cluster.json"
OUTPUT_FILES = (RECORD_FILE, "labels.tsv", "block_matrix.tsv", "heatmap.png", "scores.tsv")
SET_ASIDE_FOLDER = "set_aside"


def check_folder(folder: Path, inputs: list[Path]) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give -o a folder.")
    for target in (folder / name for name in OUTPUT_FILES):
        if target.exists() and any(path.exists() and path.samefile(target) for path in inputs):
            raise InputError(f"Writing {target} would replace an input. Give -o another folder.")


def write_outputs(
    folder: Path,
    names: list[str],
    fits: list[Clustering],
    heat_map: bytes,
    scores: pd.DataFrame | None,
    options: ClusterOptions,
) -> None:
    """Write the `fits` of a table and any retest. `heat_map` is a PNG file's content."""
    fit = fits[0]
    files = {"labels.tsv": table_bytes(_labels(names, fits)), "heatmap.png": heat_map}
    if options.input != "cord":
        files["block_matrix.tsv"] = matrix_bytes(fit.estimate, names, names)
    if scores is not None:
        files["scores.tsv"] = table_bytes(scores)
    files[RECORD_FILE] = _record(files, fit, options)
    # Clear an earlier run's files before writing, so that none can pass for part of this run.
    make_way(folder, _earlier_files(folder), {}, SET_ASIDE_FOLDER)
    make_way(folder, {}, files, SET_ASIDE_FOLDER)
    for name, content in files.items():
        write_bytes(folder / name, content)


def _labels(names: list[str], fits: list[Clustering]) -> Table:
    table: dict[str, Any] = {"name": names}
    for column, fit in zip(("cluster", "retest_cluster"), fits, strict=False):
        table[column] = from_one(fit.labels)
    return table if fits[0].confidence is None else table | {"confidence": fits[0].confidence}


def _record(files: dict[str, bytes], fit: Clustering, options: ClusterOptions) -> bytes:
    settings = {
        key: value.name if isinstance(value, Path) else value
        for key, value in asdict(options).items()
        if key not in ("nprocs", "output")
    }
    record = {
        "version": __version__,
        "options": settings | {"method": options.method.lower()},
        "alpha": fit.details.get("Alpha"),
        "files": {name: content_checksum(content) for name, content in files.items()},
    }
    return json_bytes(record | {"checksum": content_checksum(json_bytes(record))})


def _earlier_files(folder: Path) -> Listing:
    """The checksum of each file that an earlier run wrote; None where it is not known."""
    try:
        record = read_json(folder / RECORD_FILE)
    except InputError:
        return {}
    listed = record.get("files")
    if not isinstance(listed, dict):
        # The first release's record listed no files.
        return dict.fromkeys(OUTPUT_FILES) if {"version", "options"} <= record.keys() else {}
    unchanged = record.pop("checksum", None) == content_checksum(json_bytes(record))
    listed[RECORD_FILE] = checksum(folder / RECORD_FILE) if unchanged else None
    return {name: listed[name] for name in OUTPUT_FILES if name in listed}
