"""Publishing a page and its figures. An HTML comment at the page's end holds their checksums."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from cord_fmri.files.atomic import Files
from cord_fmri.files.stamps import content_checksum
from cord_fmri.results import legacy
from cord_fmri.results.records import own_files
from cord_fmri.results.replacing import Listing, checksums, first_changed, make_way, move, replacing
from cord_fmri.results.schema import OUTDATED

_START, _END = b"\n<!--cord_fmri ", b"-->\n"


def write_page(out_dir: Path, folder: str, files: Files, key: str, outputs: str) -> None:
    """Replace the page of `folder`, which is `sub-X` or `group`. `key` hashes what it shows."""
    figures = dict(files)
    page = figures.pop(name := f"{folder}.html")
    record: dict[str, Any] = {"Key": key, "Outputs": outputs, "Page": content_checksum(page)}
    record |= {"Files": checksums(figures)}
    page += _START + json.dumps(record).replace(">", "\\u003e").encode() + _END
    with replacing(out_dir, figures | {name: page}, page_listing(out_dir, folder)):
        _forget_retired_page(out_dir, folder)


def is_page_current(out_dir: Path, folder: str, key: str, outputs: str) -> bool:
    about = _read(out_dir, folder)[1]
    return (
        about.get("Key") == key
        and about["Outputs"] in ("all", outputs)
        and not first_changed(out_dir, own_files(about["Files"], folder))
    )


def page_listing(out_dir: Path, folder: str) -> Listing:
    """List a page and its figures, with their checksums; empty if there is no page."""
    name, (content, record) = f"{folder}.html", _read(out_dir, folder)
    if not content:
        return {name: None} if (out_dir / name).is_symlink() else {}
    if not record:
        listed = legacy.page_files(out_dir, folder, content.decode(errors="replace"))
        return own_files(listed, folder)
    page = content.rpartition(_START)[0]
    unedited = content.endswith(_END) and content_checksum(page) == record["Page"]
    known = content_checksum(content) if unedited else None
    return own_files(record["Files"], folder) | {name: known}


def retire_page(out_dir: Path, folder: str) -> None:
    """Move a page and its figures to `<folder>/outdated`, until a new page is drawn."""
    if listed := page_listing(out_dir, folder):
        _forget_retired_page(out_dir, folder)
        move(out_dir, listed, out_dir / folder / OUTDATED)


def _forget_retired_page(out_dir: Path, folder: str) -> None:
    listed = page_listing(out_dir / folder / OUTDATED, folder)
    make_way(out_dir, {f"{folder}/{OUTDATED}/{name}": known for name, known in listed.items()}, {})


def _read(out_dir: Path, folder: str) -> tuple[bytes, dict[str, Any]]:
    """A page's content and its record. Each is empty where there is none."""
    path = out_dir / f"{folder}.html"
    content = path.read_bytes() if path.is_file() else b""
    with suppress(ValueError, LookupError, TypeError):
        record = json.loads(content.rpartition(_START)[2].partition(_END)[0])
        return content, {key: record[key] for key in ("Key", "Outputs", "Page", "Files")}
    return content, {}
