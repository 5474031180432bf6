"""The output folder as a whole: checks before writing, locks, and its dataset-level files."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from cord_fmri import __version__
from cord_fmri.errors import InputError
from cord_fmri.files.atomic import Files, write_bytes, write_text
from cord_fmri.files.json_files import json_bytes, read_json, write_json
from cord_fmri.inputs.settings import Settings
from cord_fmri.results.records import check_format
from cord_fmri.results.schema import FORMAT_VERSION, RECORD, inherited_sidecars, not_yet_bids

BIDS_VERSION = "1.11.0"
DATASET_DESCRIPTION = "dataset_description.json"
# Hidden, so that BIDS tools pass over it: locks, unpublished files and the default work folder.
CACHE = ".cache"
GROUP = "group-level"  # the name of the group's lock; no subject's label has a hyphen
_RECORDS = f"sub-*/func/*{RECORD}"
_README = """\
Brain networks found by cord_fmri, and how well they predict a second scan.

sub-*.html                                     Start here: each subject's report.
sub-*/func/*_reproducibility.tsv               Scores of every method, with quality figures.
sub-*/func/*_reproducibility.json              The settings and sources of a subject's files.
sub-*/[ses-*/]func/*_seg-*_nodes.tsv           Each region's cluster.
sub-*/[ses-*/]func/*_desc-denoised_relmat.tsv  The correlation matrix to use for statistics.
group/*_networks.tsv                           Everybody's network measures.
group/outdated/                                Group results and tests that were superseded.
logs/                                          Why subjects failed; files that were set aside.

The .cache folder only speeds up reruns; delete it when no job is running.
"""


def work_folder(settings: Settings) -> Path:
    return settings.running.work_dir or settings.out_dir / CACHE


def check_folders(settings: Settings, root: Path) -> None:
    _check_writable(settings.out_dir, (settings.bids_dir, root), "output folder")
    check_output_folder(settings.out_dir, root)
    check_work_folder(settings, settings.bids_dir, root)


def check_work_folder(settings: Settings, *inputs: Path) -> None:
    if settings.running.work_dir:
        _check_writable(settings.running.work_dir, inputs, "work folder")


def _check_writable(folder: Path, inputs: tuple[Path, ...], role: str) -> None:
    """Refuse a file, or a folder inside an input, unless it is below that input's derivatives/."""
    for source in (path.resolve() for path in inputs if path.is_dir()):  # not a scan list
        inside = folder.is_relative_to(source)
        if inside and not folder.parent.is_relative_to(source / "derivatives"):
            raise InputError(
                f"The {role} {folder} is {'' if folder == source else 'inside '}the input "
                f"{source}, which is never written to. Choose a folder outside it, or "
                "derivatives/cord_fmri."
            )
    if folder.exists() and not folder.is_dir():
        raise InputError(f"The {role} {folder} is a file. Choose a folder.")


def check_output_folder(out_dir: Path, bids_dir: Path) -> None:
    """Refuse a folder that holds anything of another program's."""
    # Look for subjects before the description, which a concurrent job writes before any subject.
    occupied = any(out_dir.glob("sub-*")) or (out_dir / "group.html").exists()
    if (out_dir / DATASET_DESCRIPTION).exists():
        description = read_json(out_dir / DATASET_DESCRIPTION)
        makers = description.get("GeneratedBy")
        maker = makers[0] if isinstance(makers, list) and makers else None
        if isinstance(maker, dict) and maker.get("Name") == "cord_fmri":
            check_format(description, out_dir)
            return
    elif any(out_dir.glob(_RECORDS)) or not (occupied or bids_dir.is_relative_to(out_dir)):
        return  # with a record, it is ours and has only lost its description
    raise InputError(
        f"The output folder {out_dir} holds data that cord_fmri did not write (the input is "
        f"{bids_dir}). Nothing was changed. Choose a new folder, such as {out_dir / 'cord_fmri'}."
    )


def check_has_results(out_dir: Path) -> None:
    if not any(out_dir.glob(_RECORDS)):
        raise InputError(f"{out_dir} has no results. Run the participant level into it first.")
    check_output_folder(out_dir, out_dir)


def describe_dataset(out_dir: Path, source: Path | None = None) -> None:
    """Write the dataset's own files that are missing or outdated, keeping users' edits."""
    with locked(out_dir, "the-dataset"):
        path = out_dir / DATASET_DESCRIPTION
        description = read_json(path) if path.exists() else {}
        if description.get("FormatVersion") != FORMAT_VERSION:
            write_json(path, _description(description, _link(source, out_dir)))
        files = {name: json_bytes(about) for name, about in inherited_sidecars().items()}
        write_missing(out_dir, files | {"README": _README.encode()})
        ignore = out_dir / ".bidsignore"
        lines = ignore.read_text("utf-8", "replace").splitlines() if ignore.exists() else []
        missing = [pattern for pattern in not_yet_bids() if pattern not in lines]
        if missing:
            write_text(ignore, "\n".join([*lines, *missing, ""]))


def write_missing(out_dir: Path, files: Files) -> None:
    """Write files that all subjects share, unless they are there."""
    for name, content in files.items():
        if not os.path.lexists(out_dir / name):
            write_bytes(out_dir / name, content)


def _description(earlier: dict[str, Any], link: str) -> dict[str, Any]:
    description = {
        "Name": "CORD networks and their reproducibility",
        "BIDSVersion": BIDS_VERSION,
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "cord_fmri", "Version": __version__}],
        "SourceDatasets": [{"URL": link}],
        "DatasetLinks": {"source": link},
    }
    # Format 1 gave the input's absolute path.
    text = re.sub(r'"file:///[^"]*"', lambda _: json.dumps(link), json.dumps(earlier))
    return description | dict(json.loads(text)) | {"FormatVersion": FORMAT_VERSION}


def _link(source: Path | None, out_dir: Path) -> str:
    """The input's path from the outputs, or "source" if that would reveal a user's folder name."""
    if source is None:
        return "source"
    way = Path(os.path.relpath(source if source.is_dir() else source.parent, out_dir))
    return way.as_posix() if set(way.parts) <= {"..", "sourcedata"} else "source"


@contextmanager
def locked(out_dir: Path, label: str) -> Iterator[None]:
    """Keep other jobs from writing this subject, or the group."""
    if not (ignore := out_dir / CACHE / ".gitignore").exists():
        write_text(ignore, "*\n")  # or DataLad would save the locks, and make them read-only
    with FileLock(out_dir / CACHE / f"{label}.lock"):
        yield
