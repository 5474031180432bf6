"""The known network or structure, if any, that holds most of each cluster."""

import re
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from cord_fmri.analysis.naming.lobes import NOT_CORTEX, lobe_numbers
from cord_fmri.clustering.agreement import overlap
from cord_fmri.clustering.arrays import Flags, Floats, Integers
from cord_fmri.files.stamps import ATLAS_FOLDER
from cord_fmri.results.palette import NamedLabels, known_groups

# What atlases call the regions that they leave out of their networks.
NO_NETWORK = re.compile(r"uncertain|unassigned|unknown|unlabell?ed|none|other|n/?a", re.IGNORECASE)
_BELOW_CORTEX = re.compile(r"subcort|cerebell", re.IGNORECASE)
_STRUCTURE_COLOURS = {"brainstem": "#5f4f6f", "cerebellum": "#8fcfef", "subcortex": "#8c510a"}
# A network of the atlas may name a structure if this share of the network lies in it.
WITHIN_STRUCTURE = 2 / 3
LENDING_REACH_MM = 25


class Namesake(NamedTuple):
    """What a cluster is named after."""

    name: str
    colour: str
    share: float  # how much of the namesake the cluster holds


def namesakes(labels: Integers, known: NamedLabels | None, points: Floats) -> dict[int, Namesake]:
    """The network or structure that holds more than half of each cluster, if one does.

    In order of preference: the cerebellum, subcortex or brainstem; one of the atlas's networks; one
    of Power's. `points` are MNI coordinates, or NaN.
    """
    lobes = lobe_numbers(points)
    cortical = lobes >= len(NOT_CORTEX)
    found = {}
    if cortical.any():
        # The atlas has the last word on the networks that it has.
        own = {_letters(name) for name in known.names} if known else set()
        lent = _majorities(labels, _lent_networks(points, cortical))
        found = {
            cluster: lent[cluster] for cluster in lent if _letters(lent[cluster].name) not in own
        }
    if known:
        found |= _majorities(labels, _credible(known, cortical))
    structures = NamedLabels(
        np.where(cortical, -1, lobes),
        [name.capitalize() for name in NOT_CORTEX],
        [_STRUCTURE_COLOURS[name] for name in NOT_CORTEX],
    )
    finer = _within_structures(known, structures) if known else set()
    for cluster, structure in _majorities(labels, structures).items():
        if cluster not in found or (found[cluster].name, structure.name) not in finer:
            found[cluster] = structure
    return found


def _majorities(labels: Integers, groups: NamedLabels) -> dict[int, Namesake]:
    shared = overlap(labels, groups.labels)
    sizes, totals = np.bincount(labels[labels >= 0]), shared.sum(axis=0)
    return {
        cluster: Namesake(
            groups.names[group], groups.colours[group], shared[cluster, group] / totals[group]
        )
        for cluster, group in np.argwhere(shared > sizes[:, None] / 2).tolist()
    }


def _within_structures(known: NamedLabels, structures: NamedLabels) -> set[tuple[str, str]]:
    """Pairs such as an atlas's "Thalamus" and "Subcortex", of which the first says more."""
    shared = overlap(known.labels, structures.labels)
    sizes = np.bincount(known.labels[known.labels >= 0])
    pairs = np.argwhere(shared >= WITHIN_STRUCTURE * sizes[:, None])
    return {(known.names[network], structures.names[structure]) for network, structure in pairs}


def _credible(known: NamedLabels, cortical: Flags) -> NamedLabels:
    """Unlabel "Uncertain", and the cortex that a "subcortical" network takes in."""
    vague = np.array([bool(NO_NETWORK.fullmatch(name)) for name in known.names])
    below = np.array([bool(_BELOW_CORTEX.search(name)) for name in known.names])
    doubtful = vague[known.labels] | (below[known.labels] & cortical)
    return replace(known, labels=np.where(doubtful, -1, known.labels))


def _lent_networks(points: Floats, cortical: Flags) -> NamedLabels:
    """Give each point of the cortex the network of the nearest of Power's cortical regions."""
    from scipy.spatial import KDTree  # late: it is slow to import

    centres, networks = _power_cortex()
    distances, nearest = KDTree(centres).query(points[cortical])
    labels = np.full(len(points), -1)
    labels[cortical] = np.where(distances < LENDING_REACH_MM, networks.labels[nearest], -1)
    return replace(networks, labels=labels)


@cache
def _power_cortex() -> tuple[Floats, NamedLabels]:
    table = pd.read_csv(ATLAS_FOLDER / "atlas-Power264.tsv", sep="\t")
    table = table[~table["network"].str.contains(_BELOW_CORTEX)]
    # Few atlases are fine enough to part the hand from the mouth.
    names = table["network"].str.replace(" (hand|mouth)$", "", regex=True)
    networks = known_groups(names.mask(names == "Uncertain").tolist(), table["color"].tolist())
    assert networks is not None
    return table[["x", "y", "z"]].to_numpy(float), networks


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
