"""A contrast's tables: its tests, the adjusted means, and who was tested."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.model.bootstrap import EdgeGraph, Resampling
from cord_fmri.analysis.model.design import Design
from cord_fmri.analysis.model.effects import Measurements, estimate_effects, estimate_means
from cord_fmri.analysis.model.variables import Variable, is_factor
from cord_fmri.inputs.participants import ID, SESSION
from cord_fmri.results.contrast import ANY

_FIRST = ["estimate", "t", "p", "q", "p_fwe", "component", "p_nbs"]
_DETAILS = ["ci_low", "ci_high", "n", "level", "reference", "se", "df", "d", "F"]
_MEANS = ["level", "group", SESSION, "mean", "se", "ci_low", "ci_high", "n"]
_SAMPLE = ["level", "variable", "category", "n", "mean", "sd", "min", "max"]


def outcome_tests(
    design: Design,
    values: Measurements,
    keys: pd.DataFrame,
    resampling: Resampling,
    graph: EdgeGraph | None = None,
    edge_p: float = 0.0,
) -> pd.DataFrame:
    """Test the design's rows x outcomes as one family. `keys` has a row naming each outcome.

    If they are the edges of a `graph`, those with p < `edge_p` are joined into components.
    """
    tables = estimate_effects(design.model, design.tests, values, resampling, graph, edge_p)
    numbered = 0
    for table, comparison in zip(tables, [*design.comparisons, None], strict=False):
        table["level"] = comparison.level if comparison else ANY
        table["reference"] = comparison.reference if comparison else None
        table["d"] *= comparison.unit if comparison else 1
        if graph:
            own = table["component"]
            table["component"] = (numbered + own).astype("Int64").where(own > 0)
            numbered += own.max()
    table = pd.concat([keys.join(table) for table in tables], ignore_index=True)
    if graph:  # Benjamini and Hochberg's; scipy.stats would take half a second to import
        p = table["p"].dropna().sort_values(ascending=False)
        table["q"] = (p * len(p) / np.arange(len(p), 0, -1)).cummin()
    return table.filter([*keys, *_FIRST, *_DETAILS])


def adjusted_means(design: Design, values: Measurements, keys: pd.DataFrame) -> pd.DataFrame:
    """Fit each outcome at each mix of the tested factors' levels, all else being as it is."""
    cells, tables = design.cells(), []
    rows = np.reshape([*cells.values()], (len(cells), design.matrix.shape[1]))
    for levels, means in zip(cells, estimate_means(design.model, rows, values), strict=True):
        at = dict(zip(design.factors, levels, strict=True))
        there = np.ones(len(values), bool)
        for factor, level in at.items():
            there &= (design.values[factor] == level).to_numpy()
        known = pd.DataFrame(np.isfinite(values[there])).groupby(design.model.people[there]).any()
        visit = at.pop(Variable(SESSION), None)
        names = {"level": ":".join(levels), "group": ":".join(at.values()), SESSION: visit}
        named = keys.assign(**{name: text or None for name, text in names.items()})
        tables.append(named.join(means).assign(n=known.sum()))
    return (
        pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=[*keys, *_MEANS])
    )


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
        [] if groups is None else [(name, table[groups == name]) for name in groups.cat.categories]
    )
    rows = [(level, *row) for level, part in [*parts, ("all", table)] for row in _described(part)]
    return pd.DataFrame([dict(zip(_SAMPLE, row, strict=False)) for row in rows], columns=_SAMPLE)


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
