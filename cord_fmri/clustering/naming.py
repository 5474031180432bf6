"""Names and colours for clusters, taken from the known groups that they overlap."""

import colorsys
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from cord_fmri.clustering.agreement import match_clusters, overlap
from cord_fmri.clustering.arrays import Integers

# Okabe and Ito's colours, then Paul Tol's muted ones: both are made for colour-blind readers.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#332288", "#882255", "#117733", "#999933", "#aa4499", "#44aa99", "#ddcc77"),
)
ALONE = "#b3b3b3"
# A cluster takes its counterpart's name only if their Dice coefficient reaches this.
SAME_CLUSTER = 0.25
_SHADES = (0.0, 0.4, -0.4, 0.65, -0.65, 0.2, -0.2)


@dataclass(frozen=True)
class Groups:
    """A named partition: clusters, or the networks of an atlas. Labels of -1 belong to none."""

    labels: Integers
    names: list[str]
    colours: list[str]


def known_groups(names: Sequence[object], colours: Sequence[object]) -> Groups | None:
    """Groups from each variable's group name and, if it is a hex code, its colour."""
    first: dict[str, object] = {}
    for name, colour in zip(names, colours, strict=True):
        if isinstance(name, str):
            first.setdefault(name, colour)
    numbers: dict[object, int] = {name: number for number, name in enumerate(first)}
    chosen = [
        str(colour) if re.fullmatch("#[0-9a-fA-F]{6}", str(colour)) else _nth_colour(number)
        for number, colour in enumerate(first.values())
    ]
    labels = np.array([numbers.get(name, -1) for name in names])
    return Groups(labels, list(first), chosen) if first else None


def name_clusters(
    labels: Integers, variables: Sequence[str], known: Groups | None, like: Groups | None = None
) -> Groups:
    """Name each cluster for the known group that holds most of it, or as its match in `like`.

    Of several clusters in one group, the one that holds most of it gets the plain name and
    colour, and the others a number and a shade. A variable alone keeps its own name.
    """
    sizes = np.bincount(labels[labels >= 0])
    names, colours = [""] * len(sizes), [ALONE] * len(sizes)
    taken = set(like.names) if like else set()
    if like:
        matches, scores = match_clusters(labels, like.labels)
        for cluster, match in enumerate(matches):
            inherits = match >= 0 and sizes[cluster] > 1 and like.colours[match] != ALONE
            if inherits and scores[cluster] >= SAME_CLUSTER:
                names[cluster], colours[cluster] = like.names[match], like.colours[match]
    shared = overlap(labels, known.labels) if known else np.zeros((len(sizes), 0), dtype=int)
    for variable in np.flatnonzero((labels >= 0) & (sizes[labels] == 1)).tolist():
        names[labels[variable]] = variables[variable]
        taken.add(variables[variable])
    unnamed = (n for n in count() if f"Network {n + 1}" not in taken)
    for cluster in np.lexsort((-sizes, -shared.max(axis=1, initial=0))):
        if names[cluster]:
            continue
        if known and shared[cluster].any():
            group = shared[cluster].argmax()
            base = known.names[group]
            rank = next(n for n in count() if _numbered(base, n) not in taken)
            name, colour = _numbered(base, rank), _shade(known.colours[group], rank)
        else:
            rank = next(unnamed)
            name, colour = f"Network {rank + 1}", _nth_colour(rank)
        names[cluster], colours[cluster] = name, colour
        taken.add(name)
    return Groups(labels, names, colours)


def _numbered(name: str, rank: int) -> str:
    return f"{name} {rank + 1}" if rank else name


def _nth_colour(number: int) -> str:
    return _shade(PALETTE[number % len(PALETTE)], number // len(PALETTE))


def _shade(colour: str, rank: int) -> str:
    hue, light, saturation = colorsys.rgb_to_hls(
        *(byte / 255 for byte in bytes.fromhex(colour[1:]))
    )
    step = _SHADES[rank % len(_SHADES)]
    light += step * (1 - light if step > 0 else light)
    return (
        "#" + bytes(round(255 * part) for part in colorsys.hls_to_rgb(hue, light, saturation)).hex()
    )
