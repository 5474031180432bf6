"""Where one result's bytes come from: its files, its archives, or memory."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from cord_fmri.errors import InputError
from cord_fmri.files.atomic import Files, write_bytes
from cord_fmri.files.stamps import checksum, require_content
from cord_fmri.results.legacy import is_legacy
from cord_fmri.results.packing import Archive, Packed, archive_for
from cord_fmri.results.records import record_among
from cord_fmri.results.schema import FORMAT_VERSION


@dataclass(eq=False)
class Snapshot:
    """The files that one record lists. A file that has changed since is refused."""

    out_dir: Path
    record: dict[str, Any]
    unpublished: Files = field(default_factory=dict)  # the files, if they are not yet in place
    packed: Mapping[str, Packed] = field(default_factory=dict)  # members that no archive holds
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # as parsed

    def is_file(self, name: str) -> bool:
        if is_legacy(self.record):  # in formats 1 and 2, any file on disk counts
            return os.path.lexists(self.out_dir / name)
        return name in self.record["Files"]

    def has(self, name: str) -> bool:
        if self.is_file(name):
            return True
        archive, member = self._place(name)
        return member in archive or f"{member}.npy" in archive

    def content(self, name: str) -> bytes:
        """The bytes of a file, or of the member that stands for it."""
        if name in self.unpublished:
            return self.unpublished[name]
        if self.is_file(name):
            known = None if is_legacy(self.record) else self.record["Files"][name]
            return _verified(self.out_dir / name, known)
        if not isinstance(member := self.member(name), bytes):
            raise InputError(f"{self.out_dir / name} is not among these results.")
        return member

    def member(self, name: str) -> Packed | None:
        archive, member = self._place(name)
        return archive.get(member)

    def _place(self, name: str) -> tuple[Mapping[str, Packed], str]:
        """The archive that would hold a file, and the file's name there."""
        if is_legacy(self.record) or not (name.startswith("sub-") and self._archives):
            return self.packed, name
        archive, member = archive_for(name, self._archives)
        return _archive(self.out_dir, archive, self.record["Files"][archive]), member

    @cached_property
    def _archives(self) -> list[str]:
        return [name for name in self.record["Files"] if name.endswith("_arrays.npz")]


class TemporaryFiles(Snapshot):
    """Files in a folder that lasts as long as this object. A pickle carries their content."""

    def __init__(self, files: Files) -> None:
        folder = Path(tempfile.mkdtemp(prefix="cord_fmri-"))
        super().__init__(folder, record_among(files))
        self._names = list(files)
        for name, content in files.items():
            write_bytes(folder / name, content)
        weakref.finalize(self, _remove, folder, os.getpid())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ({name: (self.out_dir / name).read_bytes() for name in self._names},)


def in_memory(out_dir: Path, packed: Mapping[str, Packed]) -> Snapshot:
    """Results that were worked out on reading, and have no files."""
    return Snapshot(out_dir, {"FormatVersion": FORMAT_VERSION, "Files": {}}, packed=packed)


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # not a forked worker that is ending
        shutil.rmtree(folder, ignore_errors=True)


def _verified(path: Path, known: str | None) -> bytes:
    if not os.path.lexists(path):
        raise InputError(
            f"{path} does not exist. Load the results again if they were replaced, and otherwise "
            "run the command again."
        )
    require_content(path)
    content = path.read_bytes()
    if known and checksum(path) != known:
        raise InputError(
            f"{path} was changed after it was written. Load the results again if they were "
            "replaced, and otherwise run the command again."
        )
    return content


@lru_cache(maxsize=8)
def _archive(out_dir: Path, name: str, known: str) -> Archive:
    return Archive(_verified(out_dir / name, known))
