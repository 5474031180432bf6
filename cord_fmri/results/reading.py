"""Reading the files of one result by their names in the schema."""

import csv
import io
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.errors import InputError, suggestion
from cord_fmri.files.atomic import Files
from cord_fmri.files.stamps import content_checksum, require_content
from cord_fmri.files.text import unescaped
from cord_fmri.inputs.names import Entities
from cord_fmri.results.legacy import is_legacy
from cord_fmri.results.packing import Archive, Packed, from_triangle
from cord_fmri.results.schema import OUTPUTS, TEXT_COLUMNS


@dataclass(eq=False)
class Snapshot:
    """The files that one record vouches for. A file that has changed since is refused."""

    out_dir: Path
    # Each file's checksum by its path. Formats 1 and 2 have None, and are taken as they are.
    listed: Mapping[str, str] | None
    held: Mapping[str, Packed] = field(default_factory=dict)  # members that were made on reading
    unpublished: Files = field(default_factory=dict)  # the files, if they are not yet in place
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # as parsed

    @classmethod
    def of(cls, out_dir: Path, record: dict[str, Any]) -> "Snapshot":
        return cls(out_dir, None if is_legacy(record) else record["Files"])

    def is_file(self, name: str) -> bool:
        return os.path.lexists(self.out_dir / name) if self.listed is None else name in self.listed

    def has(self, name: str) -> bool:
        member = name.rpartition("/")[2]
        return self.is_file(name) or any(
            member in archive or f"{member}.npy" in archive for archive in self._archives(name)
        )

    def content(self, name: str) -> bytes:
        """The bytes of a file, or of the member that stands for it."""
        if name in self.unpublished:
            return self.unpublished[name]
        if not self.is_file(name) and isinstance(member := self.member(name), bytes):
            return member
        if not self.is_file(name):
            raise InputError(f"{self.out_dir / name} is not among these results.")
        return _verified(self.out_dir / name, self.listed and self.listed[name])

    def member(self, name: str) -> Packed | None:
        member = name.rpartition("/")[2]
        return next((found[member] for found in self._archives(name) if member in found), None)

    def _archives(self, name: str) -> list[Mapping[str, Packed]]:
        """The archives that may hold a file: its own folder's, or else the first."""
        if not (self.listed and name.startswith("sub-")):
            return [self.held]
        found = [file for file in self.listed if file.endswith("_arrays.npz")]
        folder = name.rpartition("/")[0]
        found = [file for file in found if file.rpartition("/")[0] == folder] or found[:1]
        return [_archive(self.out_dir / file, self.listed[file]) for file in found]


@dataclass(frozen=True, eq=False, repr=False)
class ResultFiles:
    """The files whose names start with some entities."""

    snapshot: Snapshot
    entities: Entities

    @property
    def out_dir(self) -> Path:
        """The output folder."""
        return self.snapshot.out_dir

    def path(self, output: str, extension: str | None = None, **entities: str) -> Path:
        """Give the path of one of the files.

        Parameters
        ----------
        output : str
            The kind of file, such as "nodes", "correlation" or "dice".
        extension : str, optional
            Such as ".json" for its sidecar. By default the file's own.
        **entities : str
            Further entities of its name, such as ``seg="stable"``.

        Returns
        -------
        pathlib.Path
            Where the file lies, if there is one. Some are written only with `--outputs all`.

        Examples
        --------
        >>> results.first.path("nodes", seg="stable").name
        'sub-01_ses-1_task-rest_atlas-Toy_seg-stable_nodes.tsv'
        """
        return self.out_dir / self._name(output, extension, entities)

    def table(self, output: str, **entities: str) -> pd.DataFrame:
        """Read one of the tables, whether it has a file or is packed in `arrays.npz`.

        Parameters
        ----------
        output : str
            The kind of file, as for `path`.
        **entities : str
            Further entities of its name, such as ``seg="stable"``.

        Returns
        -------
        pandas.DataFrame
            A matrix has its row names as the index.

        Examples
        --------
        >>> results.first.table("participation", seg="atlas").shape
        (12, 3)
        """
        name, source = self._name(output, None, entities), self._source(entities)
        if name not in source.tables:
            layout = OUTPUTS[output].layout
            if isinstance(columns := source.member(f"{name}.columns"), bytes):
                names = json.loads(columns)
                rows = pd.Index(names, name="Node") if layout == "matrix" else None
                table = pd.DataFrame(self.array(output, **entities), rows, names)
            else:
                table = _parsed(source.content(name), layout, self._text_columns())
            source.tables[name] = table
        return source.tables[name].copy()

    def has(self, output: str, extension: str | None = None, **entities: str) -> bool:
        """Say whether `table` can give an output.

        Parameters
        ----------
        output : str
            The kind of file, as for `path`.
        extension : str, optional
            By default the file's own.
        **entities : str
            Further entities of its name, such as ``seg="stable"``.

        Returns
        -------
        bool
            True also if it is packed in `arrays.npz`.

        Examples
        --------
        >>> results.first.has("networks", seg="atlas"), results.first.has("networks", seg="CORD")
        (True, False)
        """
        return self._source(entities).has(self._name(output, extension, entities))

    def array(self, output: str, **entities: str) -> NDArray[Any]:
        """Read the numbers of a matrix or series, which is quicker than `table`.

        Parameters
        ----------
        output : str
            The kind of file, as for `path`.
        **entities : str
            Further entities of its name, such as ``seg="stable"``.

        Returns
        -------
        ndarray
            The values alone.

        Examples
        --------
        >>> results.first.array("correlation").shape
        (12, 12)
        """
        if (values := self._packed(output, **entities)) is None:
            return self.table(output, **entities).to_numpy(float)
        if OUTPUTS[output].layout == "array":
            return values
        return from_triangle(values) if values.ndim == 1 else values.astype(float)

    def _packed(self, output: str, **entities: str) -> NDArray[Any] | None:
        values = self._source(entities).member(self._name(output, None, entities) + ".npy")
        return None if isinstance(values, bytes) else values

    def _content(self, output: str, extension: str | None = None, **entities: str) -> bytes:
        return self._source(entities).content(self._name(output, extension, entities))

    def _optional(self, output: str, **entities: str) -> pd.DataFrame | None:
        return self.table(output, **entities) if self.has(output, **entities) else None

    def _name(self, output: str, extension: str | None, entities: Entities) -> str:
        if output not in OUTPUTS:
            raise InputError(f"No output is called {output!r}. {suggestion(output, OUTPUTS)}")
        return OUTPUTS[output].name({**self.entities, **entities}, extension)

    def _source(self, entities: Entities) -> Snapshot:
        return self.snapshot

    def _text_columns(self) -> frozenset[str]:
        return TEXT_COLUMNS


def with_columns(table: pd.DataFrame, defaults: Mapping[str, Any]) -> pd.DataFrame:
    """Add the columns that an earlier format lacks."""
    return table.assign(**{name: value for name, value in defaults.items() if name not in table})


def _verified(path: Path, known: object) -> bytes:
    if not os.path.lexists(path):
        raise InputError(
            f"{path} does not exist. Load the results again if they were replaced, and otherwise "
            "run the command again."
        )
    require_content(path)
    content = path.read_bytes()
    if known and content_checksum(content) != known:
        raise InputError(
            f"{path} was changed after it was written. Load the results again if they were "
            "replaced, and otherwise run the command again."
        )
    return content


@lru_cache(maxsize=8)
def _archive(path: Path, known: str) -> Archive:
    return Archive(_verified(path, known))


def _parsed(content: bytes, layout: str, text: frozenset[str]) -> pd.DataFrame:
    """Parse one of our own files. Numbers pass through single precision, as packed ones have."""
    if layout == "table":
        return _table(content, text)
    if layout == "matrix":
        table = _table.__wrapped__(content, frozenset(["Node"])).set_index("Node")
        return pd.DataFrame(table.to_numpy(np.float32).astype(float), table.index, table.columns)
    lines = io.StringIO(content.decode())
    names = list(map(unescaped, next(csv.reader(lines, delimiter="\t"))))
    # Five times as fast as pandas, and pooling reads everybody's series.
    cells = lines.read().strip().replace("\t", ",").replace("\n", ",").replace("n/a", "null")
    values = np.array(orjson.loads(f"[{cells}]"), np.float32).reshape(-1, len(names))
    return pd.DataFrame(values.astype(float), columns=names)


@lru_cache(maxsize=8)  # many subjects have the very same table of regions
def _table(content: bytes, text: frozenset[str]) -> pd.DataFrame:
    """Text stays as it was typed, without the apostrophe that we put before a formula."""
    text &= set(content.partition(b"\n")[0].decode().split("\t"))  # pandas is slow with each
    table = pd.read_csv(
        io.BytesIO(content),
        sep="\t",
        dtype=dict.fromkeys(text, "str"),
        na_values=["n/a"],
        keep_default_na=False,
        low_memory=False,
    )
    if b"'" in content:
        table = table.rename(columns=unescaped)
        for name in text.intersection(table.columns):
            table[name] = table[name].map(unescaped, na_action="ignore")
    return table
