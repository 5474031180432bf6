"""Reading the files of one result by their names in the schema."""

import csv
import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.errors import InputError, suggestion
from cord_fmri.files.text import own_rows, unescaped
from cord_fmri.inputs.names import Entities, analysis_entities, stem
from cord_fmri.results.packing import from_triangle
from cord_fmri.results.records import entities_of, read_record
from cord_fmri.results.schema import OUTPUTS, TEXT_COLUMNS
from cord_fmri.results.snapshot import Snapshot


@dataclass(frozen=True, eq=False, repr=False)
class ResultFiles:
    """The base of all results: the files that one record lists, named by shared `entities`."""

    snapshot: Snapshot
    entities: Entities
    record: dict[str, Any]  # for a session, only its entry in the subject's record

    @classmethod
    def _open(cls, out_dir: Path, path: Path, *more: Any) -> Self:
        """Open the result whose record lies at `path`. `more` are a subclass's own fields."""
        record = read_record(path)
        return cls(Snapshot(out_dir, record), entities_of(path), record, *more)

    @property
    def out_dir(self) -> Path:
        """The output folder."""
        return self.snapshot.out_dir

    @property
    def name(self) -> str:
        """The analysis, such as "task-rest_atlas-Power264"."""
        return stem(analysis_entities(self.entities))

    @property
    def settings(self) -> dict[str, Any]:
        """The options that shaped the results, by their command-line names."""
        return dict(self.snapshot.record["Settings"])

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
            if layout != "table" and isinstance(columns := source.member(f"{name}.columns"), bytes):
                names = json.loads(columns)
                rows = pd.Index(names, name="Node") if layout == "matrix" else None
                table = pd.DataFrame(self.array(output, **entities), rows, names, copy=False)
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

    def _rows(self, output: str, **entities: str) -> list[dict[str, Any]]:
        """Read a small table without pandas. Numbers are floats, and missing text is None."""
        return [
            {
                name: cell if name in TEXT_COLUMNS else float(cell or "nan")
                for name, cell in row.items()
            }
            for row in own_rows(self._content(output, **entities))
        ]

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


def _parsed(content: bytes, layout: str, text: frozenset[str]) -> pd.DataFrame:
    """Parse one of our TSV files. Matrices and series are rounded to float32, like packed ones."""
    if layout == "table":
        return parsed_table(content, text)
    if layout == "matrix":
        table = parsed_table.__wrapped__(content, frozenset(["Node"])).set_index("Node")
        return pd.DataFrame(table.to_numpy(np.float32).astype(float), table.index, table.columns)
    lines = io.StringIO(content.decode())
    names = list(map(unescaped, next(csv.reader(lines, delimiter="\t"))))
    # Parsing as JSON is five times as fast as pandas, and pooling reads everybody's series.
    cells = lines.read().strip().replace("\t", ",").replace("\n", ",").replace("n/a", "null")
    values = np.array(orjson.loads(f"[{cells}]"), np.float32).reshape(-1, len(names))
    return pd.DataFrame(values.astype(float), columns=names)


@lru_cache(maxsize=8)  # many subjects have the very same table of regions
def parsed_table(content: bytes, text: frozenset[str] = TEXT_COLUMNS) -> pd.DataFrame:
    """Parse a table, removing the apostrophes that keep spreadsheets from seeing formulas."""
    text &= set(content.partition(b"\n")[0].decode().split("\t"))  # each dtype slows pandas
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
