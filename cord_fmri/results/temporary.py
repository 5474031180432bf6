"""Results that belong to no output folder, as `analyse` returns them."""

import os
import shutil
import tempfile
import weakref
from dataclasses import replace
from pathlib import Path
from typing import Any

from cord_fmri.files.atomic import Files, write_bytes
from cord_fmri.results.reading import Snapshot
from cord_fmri.results.replacing import checksums
from cord_fmri.results.subject import Results, open_results


class _TemporaryFiles(Snapshot):
    """Files in a folder that lasts as long as this object. A pickle carries their content."""

    def __init__(self, files: Files) -> None:
        super().__init__(Path(tempfile.mkdtemp(prefix="cord_fmri-")), checksums(files))
        weakref.finalize(self, _remove, self.out_dir, os.getpid())
        for name, content in files.items():
            write_bytes(self.out_dir / name, content)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ({name: self.content(name) for name in self.listed or ()},)


def temporary_results(files: Files) -> Results:
    """Open the files of one analysis, the last of which is its record."""
    snapshot = _TemporaryFiles(files)
    results = open_results(snapshot.out_dir, snapshot.out_dir / next(reversed(files)))
    return replace(results, snapshot=snapshot)


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # not a forked worker that is ending
        shutil.rmtree(folder, ignore_errors=True)
