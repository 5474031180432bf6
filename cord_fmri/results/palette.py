"""Networks with their names, and colours that can be told apart."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.files.writing import Table

# Okabe and Ito's colours, then Paul Tol's muted ones: both are made for colour-blind readers.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#332288", "#882255", "#117733", "#999933", "#aa4499", "#44aa99", "#ddcc77"),
)
ALONE = "#b3b3b3"
HEX_COLOUR = "#[0-9a-fA-F]{6}"
# Distances in Ottosson's Oklab space, where black and white lie 1 apart.
DISTINCT, CLEARLY_DISTINCT = 0.10, 0.14
# A new colour must differ from this many of the latest ones, and from its neighbours'.
MOST_DISTINCT = 30
_LIGHTNESS = 0.35, 0.88  # so that a substitute shows on white, and is not taken for black
_SUBSTITUTES = ["#" + bytes(rgb).hex() for rgb in product(range(15, 256, 32), repeat=3)]
_TO_CONES = np.array(
    [[0.41222, 0.53633, 0.05145], [0.21190, 0.68070, 0.10740], [0.08830, 0.28172, 0.62998]]
)
_TO_OKLAB = np.array(
    [[0.21045, 0.79362, -0.00407], [1.97800, -2.42859, 0.45059], [0.02590, 0.78277, -0.80868]]
)


@dataclass(frozen=True)
class NamedLabels:
    """A named partition: clusters, or the networks of an atlas. Labels of -1 belong to none."""

    labels: Integers
    names: list[str]
    colours: list[str]

    @property
    def sizes(self) -> Integers:
        """The number of members of each cluster, in the order of `names`."""
        return np.bincount(self.labels[self.labels >= 0], minlength=len(self.names))


def atlas_networks(regions: Table) -> NamedLabels | None:
    return known_groups(regions["network"].tolist(), regions["color"].tolist())


def known_groups(names: Sequence[object], colours: Sequence[object]) -> NamedLabels | None:
    """Build a partition from each variable's group name and colour. No groups share a colour."""
    first: dict[str, object] = {}
    for name, colour in zip(names, colours, strict=True):
        if isinstance(name, str):
            first.setdefault(name, colour)
    if not first:
        return None
    given: dict[int, str] = {}
    for number, code in enumerate(map(str, first.values())):
        if re.fullmatch(HEX_COLOUR, code) and code.lower() not in map(str.lower, given.values()):
            given[number] = code
    chosen = distinct_colours(
        given, {number: None for number in range(len(first)) if number not in given}
    )
    numbers: dict[object, int] = {name: number for number, name in enumerate(first)}
    labels = np.array([numbers.get(name, -1) for name in names])
    return NamedLabels(labels, list(first), [chosen[number] for number in range(len(first))])


def distinct_colours(
    fixed: dict[int, str],
    wishes: dict[int, str | None],
    neighbours: Sequence[Collection[int]] | None = None,
    reserved: Sequence[str] = (),
) -> dict[int, str]:
    """Colour numbered groups: those in `fixed` as given, then those in `wishes` in their order.

    A group gets the colour that it wishes for, or without a wish the palette's next, unless that is
    close to an earlier group's, a neighbour's or a reserved one. It then gets the nearest other.
    """
    chosen, history, unwished = dict(fixed), list(fixed.values()), 0
    for group, wish in wishes.items():
        wanted = wish or PALETTE[unwished % len(PALETTE)]
        unwished += wish is None
        beside = neighbours[group] if neighbours else ()
        rivals = history[-MOST_DISTINCT:] + [chosen[other] for other in beside if other in chosen]
        rivals += reserved
        if any(math.dist(_oklab(wanted), _oklab(rival)) < DISTINCT for rival in rivals):
            wanted = _substitute(wanted, rivals)
        chosen[group] = wanted
        history.append(wanted)
    return chosen


def _substitute(wanted: str, rivals: list[str]) -> str:
    lightness = _substitute_points()[:, 0]
    visible = (lightness > _LIGHTNESS[0]) & (lightness < _LIGHTNESS[1])
    gaps = visible * np.min([_to_substitutes(rival) for rival in {ALONE, *rivals}], axis=0)
    free = gaps >= min(CLEARLY_DISTINCT, gaps.max())
    return _SUBSTITUTES[int(np.where(free, _to_substitutes(wanted), np.inf).argmin())]


@lru_cache(maxsize=1024)
def _to_substitutes(colour: str) -> Floats:
    return np.asarray(np.linalg.norm(_substitute_points() - _oklab(colour), axis=1))


@cache
def _substitute_points() -> Floats:
    return _points(_SUBSTITUTES)


@lru_cache(maxsize=1024)
def _oklab(colour: str) -> list[float]:
    return list(_points([colour])[0].tolist())


def _points(colours: Sequence[str]) -> Floats:
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    return np.asarray(np.cbrt(linear @ _TO_CONES.T) @ _TO_OKLAB.T)
