"""The table of `cord_cluster` and its retest, matched by name. What is left out is logged."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cord_fmri.clustering.arrays import Flags, Floats, Integers
from cord_fmri.errors import InputError, listing
from cord_fmri.inputs.settings import ClusterOptions
from cord_fmri.tabular.orientation import looks_transposed
from cord_fmri.tabular.reading import require_columns
from cord_fmri.tabular.variables import Variables, is_array_file, read_square, read_variables

MIN_VARIABLES = 3
MIN_ROWS = 10

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MatchedTable:
    path: Path | str
    names: list[str]  # the names of all the first table's variables
    kept: Flags  # which of them this table can use
    values: Floats  # of the kept variables: a matrix, or samples with NaN in the rows left out

    @property
    def complete(self) -> Flags:
        return np.asarray(~np.isnan(self.values).any(axis=1))


def read_tables(options: ClusterOptions) -> list[MatchedTable]:
    """Read the table and any retest, with their variables in the order of the first."""
    if options.input == "data":
        first = _read_samples(options.table, options, None)
        given = [first, *(_read_samples(path, options, first) for path in options.paths[1:])]
        tables = [_samples(table, first, options.drop_incomplete_rows) for table in given]
    else:
        given = [read_square(path, options.header) for path in options.paths]
        tables = [_matrix(table, given[0]) for table in given]
    if (common := int((tables[0].kept & tables[-1].kept).sum())) < MIN_VARIABLES:
        paths = " and ".join(map(str, options.paths))
        raise InputError(f"{paths}: {common} usable variables, where CORD needs {MIN_VARIABLES}.")
    return tables


def _read_samples(path: Path, options: ClusterOptions, first: Variables | None) -> Variables:
    """Read the first table, or a retest, which takes the same columns for variables."""
    keep, ignore = (first.names, [*first.set_aside]) if first else (options.keep, options.ignore)
    turned = bool(options.transpose)
    table = read_variables(path, options.header, keep, ignore, turned, in_time=options.prewhiten)
    if not first:
        require_columns([*keep, *ignore], [*table.names, *table.set_aside], path)
    if options.transpose is None and table.only_numbered and looks_transposed(table.values):
        rows, columns = table.values.shape
        raise InputError(
            f"{path} looks transposed: its {columns} columns follow each other as time points do, "
            f"and its {rows} rows do not. Add --transpose if each variable is a row, or "
            "--no-transpose if each is a column."
        )
    return table


def _note(table: Variables, text: str) -> None:
    _log.warning("%s: %s", table.path, text)


def _places(table: Variables, first: Variables) -> Integers:
    """Find each of the first table's variables in this one; -1 if it is absent."""
    if not (table.named and first.named) and table.names != first.names:
        raise InputError(
            f"The columns of {table.path} cannot be matched with those of {first.path}. "
            "Give both tables a header, or the same columns in the same order."
        )
    places = {name: place for place, name in enumerate(table.names)}
    absent = [name for name in first.names if name not in places]
    if len(first.names) - len(absent) < min(MIN_VARIABLES, len(first.names)):
        raise InputError(
            f"{table.path} lacks the columns {listing(absent)} of {first.path}. "
            "Give the variables the same names in both."
        )
    if absent:
        _note(table, f"lacks {listing(absent)}; scoring the other variables")
    if extra := sorted(places.keys() - set(first.names)):
        _note(table, f"left out, as {first.path} lacks them: {listing(extra)}")
    return np.array([places.get(name, -1) for name in first.names], dtype=np.int64)


def _matrix(table: Variables, first: Variables) -> MatchedTable:
    places = _places(table, first)
    empty = np.isnan(table.values).sum(axis=0) >= len(table.names) - 1
    if empty.any():
        _note(table, f"left out, having no values: {listing(np.array(table.names)[empty])}")
    kept = (places >= 0) & ~empty[places]
    matrix = table.values[np.ix_(places[kept], places[kept])]
    return MatchedTable(table.path, first.names, kept, matrix)


def _samples(table: Variables, first: Variables, drop_incomplete_rows: bool) -> MatchedTable:
    if not table.named and not is_array_file(table.path):
        _note(table, "no header; columns are named by position (--header says there is one)")
    if table is first and table.set_aside:
        reasons = (f"{name} ({reason})" for name, reason in table.set_aside.items())
        _note(table, f"not variables: {listing(reasons, 30)}")
    X = table.values
    if table.is_symmetric:
        raise InputError(
            f"{table.path} is a symmetric matrix, not samples. Add --input correlation (or cord)."
        )
    places = _places(table, first)
    _require_rows(table, len(X))
    kept = (places >= 0) & _varying(table)[places]
    if kept.sum() < MIN_VARIABLES:
        raise InputError(
            f"{table.path} has {kept.sum()} columns of numbers that vary, and CORD needs "
            f"{MIN_VARIABLES}. Check that each variable is a column, under one row of names."
        )
    names = np.array(table.names)[places[kept]]
    if names.tolist() != table.names:  # a table may be too large to copy for nothing
        X = X[:, places[kept]]
    missing = np.isnan(X)
    rows, partly = ~missing.any(axis=1), missing & ~missing.all(axis=1, keepdims=True)
    if partly.any() and not drop_incomplete_rows:
        row, column = np.argwhere(partly)[0]
        raise InputError(
            f"{table.path} has missing values in {listing(names[partly.any(axis=0)])}, "
            f"first in column '{names[column]}', data row {row + 1}. Fill them, or leave "
            "out the columns with --ignore or the rows with --drop-incomplete-rows."
        )
    if not rows.all():
        _note(table, f"left out {(~rows).sum()} of {len(X)} rows, which have missing values")
    _require_rows(table, int(rows.sum()))
    X[~rows] = np.nan
    if (flat := np.fmin.reduce(X) == np.fmax.reduce(X)).any():
        raise InputError(
            f"{table.path}: {listing(names[flat])} would be constant in the "
            "complete rows. Leave such columns out with --ignore."
        )
    return MatchedTable(table.path, first.names, kept, X)


def _require_rows(table: Variables, count: int) -> None:
    if count < MIN_ROWS:
        raise InputError(
            f"{table.path} has too few rows: {count} of samples, where {MIN_ROWS} are the least. "
            "Each sample must be a row and each variable a column, unless you add --transpose."
        )


def _varying(table: Variables) -> Flags:
    low, high = np.fmin.reduce(table.values), np.fmax.reduce(table.values)
    for cause, flags in (("constant", low == high), ("all values missing", np.isnan(low))):
        if flags.any():
            _note(table, f"left out ({cause}): {listing(np.array(table.names)[flags], 30)}")
    return np.asarray(low < high)
