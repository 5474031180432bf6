"""Putting a page and its figures in place. A comment at the page's end is their record."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from cord_fmri.files.atomic import Files
from cord_fmri.files.stamps import content_checksum
from cord_fmri.results import legacy
from cord_fmri.results.records import own_files
from cord_fmri.results.replacing import Listing, checksums, first_changed, replace

_START, _END = b"\n<!--cord_fmri ", b"-->\n"


def write_page(out_dir: Path, folder: str, files: Files, key: str, outputs: str) -> None:
    """Replace the page of `folder`, which is `sub-X` or `group`. `key` says what it shows."""
    figures = dict(files)
    page = figures.pop(name := f"{folder}.html")
    record: dict[str, Any] = {"Key": key, "Outputs": outputs, "Page": content_checksum(page)}
    record |= {"Files": checksums(figures)}
    page += _START + json.dumps(record).replace(">", "\\u003e").encode() + _END
    replace(out_dir, figures | {name: page}, read_page(out_dir, folder)[1])


def is_page_current(out_dir: Path, folder: str, key: str, outputs: str) -> bool:
    about = read_page(out_dir, folder)[0]
    return (
        about.get("Key") == key
        and about["Outputs"] in ("all", outputs)
        and not first_changed(out_dir, own_files(about["Files"], folder))
    )


def read_page(out_dir: Path, folder: str) -> tuple[dict[str, Any], Listing]:
    """A page's record and its files. Both are empty without one."""
    name = f"{folder}.html"
    if not (out_dir / name).is_file():
        return {}, {name: None} if (out_dir / name).is_symlink() else {}
    content = (out_dir / name).read_bytes()
    page, _, comment = content.rpartition(_START)
    with suppress(ValueError, LookupError, TypeError):
        record = json.loads(comment.partition(_END)[0])
        unedited = content.endswith(_END) and content_checksum(page) == record["Page"]
        listed = {name: content_checksum(content) if unedited else None}
        return record, own_files(record["Files"], folder) | listed
    listed = legacy.page_files(out_dir, folder, content.decode(errors="replace"))
    return {}, own_files(listed, folder)
