"""The output folder as a whole: whether we may write there, and its dataset-level files."""

import json
import logging
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import BaseFileLock, FileLock

from cord_fmri import __version__
from cord_fmri.errors import InputError
from cord_fmri.files.atomic import remove_drafts, write_bytes, write_text
from cord_fmri.files.json_files import read_json, write_json
from cord_fmri.files.stamps import content_checksum
from cord_fmri.inputs.settings import Settings
from cord_fmri.results.ledger import LEDGER
from cord_fmri.results.records import check_format
from cord_fmri.results.schema import FORMAT_VERSION, not_yet_bids

_log = logging.getLogger(__name__)
BIDS_VERSION = "1.11.0"
# Hidden, so that BIDS tools pass over it: locks, staged files and the default work folder.
CACHE = ".cache"
DATASET_DESCRIPTION = "dataset_description.json"
_README = """\
Brain networks found by cord_fmri, and how well they predict a second scan.

sub-*.html                                     Start here: each subject's report.
sub-*/func/*_reproducibility.tsv               Scores of every method, with quality figures.
sub-*/[ses-*/]func/*_seg-*_nodes.tsv           Each region's cluster.
sub-*/[ses-*/]func/*_desc-denoised_relmat.tsv  The correlation matrix to use for statistics.
group/*_networks.tsv                           Everybody's network measures and covariates.
logs/                                          Why subjects failed; files that were set aside.

The JSON file beside each table gives its settings and sources.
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


def lasting_template(settings: Settings) -> str | None:
    """The value of --template. This folder's own is copied, as new results will withdraw it."""
    given = Path(settings.fitting.template or "")
    folder = settings.out_dir / "templates"
    if not given.is_relative_to(settings.out_dir / "group"):
        return settings.fitting.template
    try:
        content = given.read_bytes()
    except OSError:
        # The same command is being resumed, or is another job of the same array.
        if not (copies := [path for path in folder.glob("*/*") if path.name == given.name]):
            return str(given)
        copy = max(copies, key=lambda path: path.stat().st_mtime_ns)
        _log.warning(f"{given.name} was withdrawn, so its latest copy is used: {copy}")
        return str(copy)
    copy = folder / content_checksum(content)[:8] / given.name
    if not (copy.is_file() and copy.read_bytes() == content):
        write_bytes(copy, content)
    _log.warning(f"New results withdraw the group's. The template is kept as {copy}: use that.")
    return str(copy)


def _check_writable(folder: Path, inputs: tuple[Path, ...], role: str) -> None:
    """Refuse a folder among the inputs. A dataset's derivatives folder is meant for such use."""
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
    # Listed first: a concurrent job writes the description before any subject.
    occupied = any(out_dir.glob("sub-*")) or (out_dir / "group.html").exists()
    if (out_dir / DATASET_DESCRIPTION).exists():
        description = read_json(out_dir / DATASET_DESCRIPTION)
        makers = description.get("GeneratedBy")
        maker = makers[0] if isinstance(makers, list) and makers else None
        if isinstance(maker, dict) and maker.get("Name") == "cord_fmri":
            check_format(description, out_dir)
            return
    elif any(out_dir.glob(f"sub-*/{LEDGER}")) or not (occupied or bids_dir.is_relative_to(out_dir)):
        return  # with a ledger, it is ours and has only lost its description
    raise InputError(
        f"The output folder {out_dir} holds data that cord_fmri did not write (the input is "
        f"{bids_dir}). Nothing was changed. Choose a new folder, such as {out_dir / 'cord_fmri'}."
    )


def check_has_results(out_dir: Path) -> None:
    subjects = "sub-*" if (out_dir / DATASET_DESCRIPTION).exists() else f"sub-*/{LEDGER}"
    if not any(out_dir.glob(subjects)):
        raise InputError(f"{out_dir} has no results. Run the participant level into it first.")
    check_output_folder(out_dir, out_dir)


def describe_dataset(out_dir: Path, source: Path | None = None) -> None:
    """Write the dataset's own files that are missing or outdated, keeping users' edits."""
    (out_dir / CACHE).mkdir(parents=True, exist_ok=True)
    with _dataset_lock(out_dir):
        for name in (DATASET_DESCRIPTION, "README", ".bidsignore"):
            remove_drafts(out_dir, name)
        path = out_dir / DATASET_DESCRIPTION
        description = read_json(path) if path.exists() else {}
        if description.get("FormatVersion") != FORMAT_VERSION:
            write_json(path, _description(description, _link(source, out_dir)))
        if not (out_dir / "README").exists():
            write_text(out_dir / "README", _README)
        ignore = out_dir / ".bidsignore"
        lines = ignore.read_text("utf-8", "replace").splitlines() if ignore.exists() else []
        missing = [pattern for pattern in (*not_yet_bids(), "*_hash-*") if pattern not in lines]
        if missing:
            write_text(ignore, "\n".join([*lines, *missing, ""]))


def describe_atlas(out_dir: Path, name: str, description: dict[str, object]) -> None:
    path = out_dir / f"atlas-{name}_description.json"
    with _dataset_lock(out_dir):
        remove_drafts(out_dir, path.name)
        if not path.exists():
            write_json(path, description)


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
    """The way from the outputs to the input, if that names no folder above either."""
    if source is None:
        return "source"
    folder = source if source.is_dir() else source.parent
    way = Path(os.path.relpath(folder, out_dir))
    return quote(way.as_posix() if set(way.parent.parts) <= {".."} else folder.name)


def _dataset_lock(out_dir: Path) -> BaseFileLock:
    return FileLock(out_dir / CACHE / "dataset.lock")
