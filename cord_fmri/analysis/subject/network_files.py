"""Naming a session's networks, and staging their measures."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cord_fmri.analysis.naming.lobes import in_mni
from cord_fmri.analysis.naming.names import name_clusters
from cord_fmri.analysis.subject.measures import network_measures
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.template import Template, template_labels
from cord_fmri.inputs.names import Entities
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.writing import Writer

MEASURES = ("size", "within", "between", "segregation")


class NetworkTables(NamedTuple):
    """One session's measures of networks that are the same in everybody."""

    names: list[str]
    measures: Floats  # networks x MEASURES
    matrix: Floats  # networks x networks


def named_for_anatomy(
    labels: Integers, regions: pd.DataFrame, entities: Entities, like: NamedLabels | None = None
) -> NamedLabels:
    placed = in_mni(entities, regions[["x", "y", "z"]].to_numpy(float))
    return name_clusters(labels, regions, in_mni=placed, like=like)


def crossed_halves(
    halves: Floats, template: Template, profiles: Floats
) -> list[tuple[Integers, Floats]]:
    """Each half's own networks with the other half's matrix, which did not choose them."""
    labels = [
        template_labels(R, template, profiles=rows)
        for R, rows in zip(halves, profiles, strict=True)
    ]
    return [(labels[0], halves[1]), (labels[1], halves[0])]


def stage_measures(
    writer: Writer,
    named: NamedLabels,
    splits: Sequence[tuple[Integers, Floats]],
    regions: pd.DataFrame,
) -> NetworkTables:
    """Sizes are those of `named`; the rest are measured on `splits` of labels and a matrix."""
    count = len(named.names)
    measured = network_measures(splits, count)
    columns = {
        "cluster": np.arange(count) + 1,
        "cluster_name": named.names,
        "size": named.sizes,
        **{name: getattr(measured, name) for name in MEASURES[1:]},
    }
    writer.table("networks", pd.DataFrame(columns))
    writer.matrix("network_matrix", measured.matrix, named.names)
    by_region = regions[["index", "name"]].assign(participation=measured.participation)
    writer.table("participation", by_region)
    measures = np.array([columns[name] for name in MEASURES], float).T
    return NetworkTables(named.names, measures, measured.matrix)
