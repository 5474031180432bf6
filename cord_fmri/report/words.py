"""Small pieces of English."""

from collections.abc import Iterable

import numpy as np

from cord_fmri.clustering.arrays import Integers

_PHRASES = {
    "stable": "the stable estimate",
    "pooled": "the pooled estimate",
    "ward": "Ward's linkage",
    "kmeans": "k-means",
    "average": "average linkage",
    "atlas": "the atlas's own networks",
    "ledoit-wolf": "Ledoit-Wolf shrinkage",
    "raw": "the raw matrix",
    "identity": "the identity matrix",
}


def phrase(method: str) -> str:
    return _PHRASES.get(method, method)


def networks_of(method: str) -> str:
    return "CORD clusters" if method == "CORD" else f"{method} networks"


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def tally(method: str, sizes: Integers) -> str:
    alone = np.count_nonzero(sizes == 1)
    whole = counted(len(sizes), "cluster" if method == "CORD" else "network")
    return f"{whole} ({counted(alone, 'singleton')})" if alone else whole


def joined(items: Iterable[str]) -> str:
    *rest, last = items
    comma = "," if len(rest) > 1 and any(" and " in item for item in rest) else ""
    return f"{', '.join(rest)}{comma} and {last}" if rest else last


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
