"""Naming a session's networks, and choosing the data on which they are measured."""

from typing import NamedTuple

import pandas as pd

from cord_fmri.analysis.naming.lobes import in_mni
from cord_fmri.analysis.naming.names import name_clusters
from cord_fmri.analysis.subject.observations import crossed_halves as crossed_halves
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.inputs.names import Entities
from cord_fmri.results.palette import NamedLabels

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
