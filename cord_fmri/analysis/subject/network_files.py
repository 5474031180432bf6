"""Naming a session's networks, and choosing the data on which they are measured."""

from typing import NamedTuple

import pandas as pd

from cord_fmri.analysis.naming.lobes import in_mni
from cord_fmri.analysis.naming.names import name_clusters
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.template import Template, template_labels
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


def crossed_halves(
    halves: Floats, template: Template, profiles: Floats
) -> list[tuple[Integers, Floats]]:
    """Each half's own networks with the other half's matrix, which did not choose them."""
    labels = [
        template_labels(R, template, profiles=rows)
        for R, rows in zip(halves, profiles, strict=True)
    ]
    return [(labels[0], halves[1]), (labels[1], halves[0])]
