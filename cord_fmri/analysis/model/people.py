"""A contrast's tables of who was tested."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from cord_fmri.analysis.model.design import Design
from cord_fmri.analysis.model.formula import Variable
from cord_fmri.analysis.model.terms import is_factor
from cord_fmri.inputs.participants import ID, SESSION

_SAMPLE_COLUMNS = ["level", "variable", "category", "n", "mean", "sd", "min", "max"]


def design_table(design: Design) -> pd.DataFrame:
    visits = {SESSION: design.sample.sessions} if design.matrix.index.has_duplicates else {}
    return design.matrix.assign(**visits)[[*visits, *design.matrix]].reset_index()


def balance_table(design: Design) -> pd.DataFrame:
    """Each row's place in the contrast, beside its motion and its amount of data."""
    columns: dict[str, Any] = {SESSION: design.sample.sessions.mask(design.sample.sessions == "")}
    if (groups := _groups(design)) is not None:
        columns["group"] = groups
    for variable in design.tested:
        if not is_factor(design.values[variable]):
            columns.setdefault("value", design.values[variable])
    columns |= {"motion": design.motion.values, "minutes": design.amount.values}
    if design.family:
        columns["family"] = design.model.clusters + 1
    return pd.DataFrame(columns).reset_index()


def sample_table(design: Design) -> pd.DataFrame:
    """A paper's first table. Somebody with several visits counts once, with their mean."""
    columns = {
        variable.name: values
        for variable, values in design.values.items()
        if variable.form != "square"
    }
    for name, nuisance in (("motion", design.motion), ("minutes", design.amount)):
        columns.setdefault(name, (nuisance.sessions[0] + nuisance.sessions[-1]) / 2)
    table, groups = pd.DataFrame(columns), _groups(design)
    parts = (
        []
        if groups is None
        else [(level, table[groups == level]) for level in groups.cat.categories]
    )
    rows = [(level, *row) for level, part in [*parts, ("all", table)] for row in _described(part)]
    return pd.DataFrame(
        [dict(zip(_SAMPLE_COLUMNS, row, strict=False)) for row in rows], columns=_SAMPLE_COLUMNS
    )


def people_by_level(factor: pd.Series) -> dict[str, int]:
    return {level: factor.index[factor == level].nunique() for level in factor.cat.categories}


def _described(table: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    yield "people", None, table.index.nunique()
    for name, column in table.items():
        if is_factor(column):
            yield from ((name, *count) for count in people_by_level(column).items())
        elif len(own := column.groupby(level=ID).mean().dropna()):
            yield name, None, len(own), own.mean(), own.std(), own.min(), own.max()


def _groups(design: Design) -> pd.Series | None:
    """Each row's levels of the tested factors other than the visit."""
    factors = [design.values[factor] for factor in design.factors if factor != Variable(SESSION)]
    if not factors:
        return None
    mixes = pd.MultiIndex.from_arrays(factors)
    names = pd.Categorical(mixes.map(":".join), mixes.unique().sort_values().map(":".join))
    return pd.Series(names, design.matrix.index)
