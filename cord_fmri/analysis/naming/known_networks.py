"""The known network or structure, if any, that holds most of each cluster."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cord_fmri.analysis.naming.lobes import NOT_CORTEX, coordinates, lobe_numbers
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


class Landmarks:
    """What an atlas offers to name clusters by. `points` are MNI coordinates, or NaN."""

    def __init__(self, points: Floats, networks: NamedLabels | None) -> None:
        self.points, self.networks, self.lobes = points, networks, lobe_numbers(points)
        cortical = self.lobes >= len(NOT_CORTEX)
        colours = [_STRUCTURE_COLOURS[name] for name in NOT_CORTEX]
        names = [name.capitalize() for name in NOT_CORTEX]
        self._structures = NamedLabels(np.where(cortical, -1, self.lobes), names, colours)
        self._lent = _lent_networks(points, cortical, networks)
        self._credible = networks and _credible(networks, cortical)
        self._finer = _within_structures(networks, self._structures) if networks else set()

    def namesakes(self, labels: Integers) -> dict[int, Namesake]:
        """The network or structure that holds more than half of each cluster, if one does.

        In order of preference: the cerebellum, subcortex or brainstem; one of the atlas's networks;
        one of Power's.
        """
        found = _majorities(labels, self._lent) | _majorities(labels, self._credible)
        for cluster, structure in _majorities(labels, self._structures).items():
            if cluster not in found or (found[cluster].name, structure.name) not in self._finer:
                found[cluster] = structure
        return found


def _majorities(labels: Integers, groups: NamedLabels | None) -> dict[int, Namesake]:
    if groups is None:
        return {}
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


def _lent_networks(points: Floats, cortical: Flags, own: NamedLabels | None) -> NamedLabels | None:
    """Give each point of the cortex the network of the nearest of Power's cortical regions."""
    if not cortical.any():
        return None
    from scipy.spatial import KDTree  # late: it is slow to import

    table = pd.read_csv(ATLAS_FOLDER / "atlas-Power264.tsv", sep="\t")
    table = table[~table["network"].str.contains(_BELOW_CORTEX)]
    # Few atlases are fine enough to part the hand from the mouth.
    names = table["network"].str.replace(" (hand|mouth)$", "", regex=True)
    power = known_groups(names.mask(names == "Uncertain").tolist(), table["color"].tolist())
    assert power is not None
    distances, nearest = KDTree(coordinates(table)).query(points[cortical])
    labels = np.full(len(points), -1)
    labels[cortical] = np.where(distances < LENDING_REACH_MM, power.labels[nearest], -1)
    # The atlas has the last word on the networks that it has.
    taken = set(map(_letters, own.names if own else ()))
    withheld = [label for label, name in enumerate(power.names) if _letters(name) in taken]
    return replace(power, labels=np.where(np.isin(labels, withheld), -1, labels))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
