"""A contrast's tables of tests and of adjusted means."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cord_fmri.analysis.model.bootstrap import Resampling
from cord_fmri.analysis.model.components import EdgeGraph
from cord_fmri.analysis.model.design import Design
from cord_fmri.analysis.model.effects import Measurements, estimate_effects, estimate_means
from cord_fmri.analysis.model.formula import Variable
from cord_fmri.inputs.participants import SESSION
from cord_fmri.results.contrast import ANY

_FIRST = ["estimate", "t", "p", "p_fwe", "component", "p_nbs"]
_DETAILS = ["ci_low", "ci_high", "n", "level", "reference", "se", "df", "d", "F"]
_MEANS = ["level", "group", SESSION, "mean", "se", "ci_low", "ci_high", "n"]


def outcome_tests(
    design: Design,
    values: Measurements,
    keys: pd.DataFrame,
    resampling: Resampling,
    graph: EdgeGraph | None = None,
    edge_p: float = 0.0,
) -> pd.DataFrame:
    """Test the design's rows x outcomes as one family. `keys` has a row naming each outcome."""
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
    shown = [name for name in _FIRST + _DETAILS if name in tables[0]]
    return pd.concat([keys.join(table[shown]) for table in tables], ignore_index=True)


def edge_tests(
    design: Design, values: Measurements, regions: Sequence[str], resampling: Resampling, p: float
) -> pd.DataFrame:
    """Test edges that run along the rows above a matrix's diagonal. Below `p` they are joined."""
    from scipy.stats import false_discovery_control  # slow to import

    graph, names = EdgeGraph(len(regions)), np.array(regions, dtype=object)
    keys = pd.DataFrame({"node_a": names[graph.first], "node_b": names[graph.second]})
    table = outcome_tests(design, values, keys, resampling, graph, p)
    known = table["p"].dropna()
    table.insert(5, "q", pd.Series(false_discovery_control(known), known.index))
    return table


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
