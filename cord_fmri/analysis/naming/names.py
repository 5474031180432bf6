"""Names and colours for clusters, such as "Default mode (left frontal)" or "Mixed (insular)"."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, count

import numpy as np
import pandas as pd

from cord_fmri.analysis.naming.known_networks import Landmarks, Namesake
from cord_fmri.analysis.naming.lobes import NOT_CORTEX, ClusterPlaces, coordinates, in_mni, touching
from cord_fmri.clustering.agreement import match_clusters, overlap
from cord_fmri.clustering.arrays import Integers
from cord_fmri.inputs.names import Entities
from cord_fmri.results.palette import (
    ALONE,
    MOST_DISTINCT,
    NamedLabels,
    distinct_colours,
    known_groups,
)

# The Dice coefficient from which a cluster is its match in another session: in any case, and if
# both would be named after the same thing.
SAME_CLUSTER, LIKE_CLUSTER = 0.5, 0.25
MIXED, UNKNOWN = "Mixed", "Network"


def named_for_anatomy(
    labels: Integers, regions: pd.DataFrame, entities: Entities, like: NamedLabels | None = None
) -> NamedLabels:
    """Give each cluster a name of its own, and a colour that differs from its neighbours'.

    A cluster is named after the structure or network that holds more than half of it, and is
    otherwise "Mixed". Anatomy in brackets tells the parts of one network apart. With neither
    networks nor MNI coordinates, clusters are numbered by size. A region alone keeps its own name.

    `regions` has the column name, and may have x, y, z, network and color. `entities` name the
    space of the coordinates. A cluster that is one of `like`'s takes its name and its colour, and
    no other cluster gets either.
    """
    points, sizes = coordinates(regions), np.bincount(labels[labels >= 0])
    mni = points if in_mni(entities, points) else np.full_like(points, np.nan)
    networks, codes = (_texts(regions, column) for column in ("network", "color"))
    landmarks = _landmarks(mni.tobytes(), networks, codes)
    namer = _Namer(labels, list(map(str, regions["name"].tolist())), landmarks)

    for cluster in np.flatnonzero(sizes == 1).tolist():
        namer.give(cluster, [namer.first_region[cluster]])
    inherited = _inherit(namer, like, sizes) if like else {}
    rest = [
        cluster
        for cluster in np.argsort(-sizes, kind="stable").tolist()
        if cluster not in namer.names
    ]
    namer.name(rest)

    uncoloured = [cluster for cluster in rest if sizes[cluster] and cluster not in inherited]
    earlier = [like.colours[at] for at in np.argsort(-like.sizes)[:MOST_DISTINCT]] if like else []
    wishes = _wished_colours(uncoloured, namer.namesakes)
    many = len(inherited) + len(wishes) > MOST_DISTINCT
    beside = touching(labels, points) if many else None
    colours = distinct_colours(inherited, wishes, beside, earlier)
    clusters = range(len(sizes))
    return NamedLabels(
        labels,
        [namer.names[cluster] for cluster in clusters],
        [colours.get(cluster, ALONE) for cluster in clusters],
    )


def _texts(regions: pd.DataFrame, column: str) -> tuple[str | None, ...]:
    cells = regions[column].tolist() if column in regions else [None] * len(regions)
    return tuple(cell if isinstance(cell, str) else None for cell in cells)


@lru_cache(maxsize=2)  # every clustering of a study has the same regions
def _landmarks(
    points: bytes, networks: tuple[str | None, ...], colours: tuple[str | None, ...]
) -> Landmarks:
    return Landmarks(np.frombuffer(points).reshape(-1, 3), known_groups(networks, colours))


class _Namer:
    """A source of names that never gives the same one twice."""

    def __init__(self, labels: Integers, regions: list[str], landmarks: Landmarks) -> None:
        self.labels, self.known = labels, (known := landmarks.networks)
        self.namesakes = landmarks.namesakes(labels)
        self.places = ClusterPlaces(labels, landmarks.points, landmarks.lobes)
        self.first_region = dict(zip(labels[::-1].tolist(), regions[::-1], strict=True))
        self.names: dict[int, str] = {}
        self.taken: set[str] = set()
        self._central_points = self.places.central_points()
        self._in_networks = overlap(labels, known.labels if known else np.full(len(labels), -1))

    def stem(self, cluster: int) -> str:
        """A name's first part, before any brackets or number."""
        if cluster in self.namesakes:
            return self.namesakes[cluster].name
        describable = self.places.placed[cluster] or self._in_networks[cluster].any()
        return MIXED if describable else UNKNOWN

    def give(self, cluster: int, choices: Sequence[str]) -> None:
        """Give the first of these names that is free. Only regions of one name need a number."""
        numbered = (f"{choices[-1]} {number}" for number in count(2))
        options = chain(choices, numbered)
        self.names[cluster] = next(name for name in options if name.lower() not in self.taken)
        self.taken.add(self.names[cluster].lower())

    def name(self, clusters: list[int]) -> None:
        """Name these clusters, each as briefly as tells it from the others of its stem."""
        families = defaultdict(list)
        for cluster in clusters:
            families[self.stem(cluster)].append(cluster)
        numbered = (f"{UNKNOWN} {number}" for number in count(1))
        for cluster in families.pop(UNKNOWN, []):
            self.give(cluster, [next(name for name in numbered if name.lower() not in self.taken)])
        for stem, family in families.items():
            if stem != MIXED and stem.lower() not in self.taken:
                main = max(family, key=lambda cluster: self.namesakes[cluster].share)
                if len(family) == 1 or self.namesakes[main].share > 0.5:
                    self.give(main, [stem])
            alike = defaultdict(list)
            for cluster in family:
                alike[self._description(cluster)].append(cluster)
            for description, group in alike.items():
                self._tell_apart(stem, description, group)

    def _description(self, cluster: int) -> str:
        stem = self.stem(cluster)
        if self.places.placed[cluster]:
            in_structure = stem.lower() in NOT_CORTEX
            return self.places.side(cluster) if in_structure else self.places.lobes(cluster)
        if self.known and stem == MIXED:
            counts = self._in_networks[cluster]
            most = np.argsort(-counts, kind="stable")[:2]
            return " and ".join(self.known.names[network] for network in most if counts[network])
        return ""

    def _tell_apart(self, stem: str, description: str, group: list[int]) -> None:
        for cluster, direction in zip(group, self.places.directions(group), strict=True):
            if cluster in self.names:
                continue
            details = [[description]] if description and len(group) == 1 else []
            if direction and direction not in description:
                details.append([description, direction])
            if cluster in self._central_points:
                details.append([description, f"near {self._central_points[cluster]}"])
            details.append([description, f"with {self.first_region[cluster]}"])
            self.give(cluster, [f"{stem} ({', '.join(filter(None, words))})" for words in details])


def _inherit(namer: _Namer, like: NamedLabels, sizes: Integers) -> dict[int, str]:
    """Name the clusters that have a counterpart in `like`, and return their colours."""
    colours = {}
    matches, scores = match_clusters(namer.labels, like.labels)
    for cluster in np.flatnonzero((scores >= LIKE_CLUSTER) & (sizes > 1)).tolist():
        name, colour = like.names[matches[cluster]], like.colours[matches[cluster]]
        stem = namer.stem(cluster)
        alike = name == stem or name.startswith(f"{stem} " if stem == UNKNOWN else f"{stem} (")
        if colour != ALONE and (alike or scores[cluster] >= SAME_CLUSTER):
            colours[cluster] = colour
            namer.give(cluster, [name])
    namer.taken |= {name.lower() for name in like.names}
    return colours


def _wished_colours(clusters: list[int], named_after: dict[int, Namesake]) -> dict[int, str | None]:
    """Each cluster's namesake's colour. The one that holds most of a network has first claim."""
    by_share = sorted(named_after, key=lambda cluster: named_after[cluster].share)
    main_parts = set({named_after[cluster].name: cluster for cluster in by_share}.values())
    return {
        cluster: named_after[cluster].colour if cluster in named_after else None
        for cluster in sorted(clusters, key=lambda cluster: cluster not in main_parts)
    }
