"""Small pieces of English, and what the methods, their baselines and the scores are called."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.methods import METHODS, by_preference
from cord_fmri.clustering.arrays import Integers
from cord_fmri.errors import counted

Row = Mapping[Any, Any]
NOT_KNOWN = "n/a"
SCORES = {
    "ari": "Agreement",
    "explained": "Explained",
    "retest_r": "Retest r",
    "error_ratio": "Error ratio",
}
# Each baseline's title, and its name within a sentence.
BASELINES = {
    "atlas": ("Fixed atlas", "the atlas's fixed networks"),
    "fixed": ("Fixed template", "the template's fixed networks"),
    "ward": ("Ward", "Ward's linkage"),
    "kmeans": ("k-means", "k-means"),
    "average": ("Average linkage", "average linkage"),
    # Only results of release 0.2 have Louvain, the scaled matrix and Ledoit-Wolf.
    "louvain": ("Louvain", "Louvain's communities"),
    "blend": ("Blend with others", "an even blend with the other subjects' mean"),
    "others-mean": ("Others' mean", "the other subjects' mean"),
    "scaled": ("Scaled matrix", "the scaled matrix"),
    "ledoit-wolf": ("Ledoit-Wolf", "Ledoit-Wolf shrinkage"),
    "pearson": ("Denoised matrix", "the denoised matrix as it is"),
    "raw": ("Whitened matrix", "the whitened matrix as it is"),
    "identity": ("No correlation", "the identity matrix"),
}


def rows_of(table: pd.DataFrame) -> list[Row]:
    """Convert the rows to dicts, much faster than pandas' `to_dict` does for a wide table."""
    return [dict(zip(table.columns.tolist(), row, strict=True)) for row in table.to_numpy(object)]


def baseline_kind(name: str) -> str:
    """Strip a baseline's name of the method that it rivals: "ward-stable" gives "ward"."""
    kind, _, method = name.partition("-")
    return kind if method in METHODS and name not in METHODS else name


def title_of(name: str) -> str:
    """The title of a method or a baseline."""
    if name in METHODS:
        return METHODS[name].title
    return BASELINES.get(baseline_kind(name), (sentence(name),))[0]


def networks_of(method: str) -> str:
    return f"{_within_sentence(method)} {unit_of(method)}s"


def whose_networks(method: str) -> str:
    """The networks that a tested measure is of, within a sentence."""
    if method in METHODS:
        return "each person's own networks"
    return f"the {method}'s fixed networks"


def tested_title(method: str) -> str:
    """The networks that a tested measure is of, as a heading."""
    return "Own networks" if method in METHODS else f"{sentence(method)}'s networks"


def unit_of(method: str) -> str:
    return METHODS[method].unit if method in METHODS else "network"


def in_order(names: Iterable[str]) -> list[str]:
    """List each name once: our methods, the recommended first, and then the baselines."""
    unique = list(dict.fromkeys(names))
    kinds = {kind: place for place, kind in enumerate(BASELINES)}
    others = [name for name in unique if name not in METHODS]
    others.sort(key=lambda name: kinds.get(baseline_kind(name), len(kinds)))
    return [*by_preference(unique), *others]


def tally(method: str, sizes: Integers) -> str:
    whole = counted(int(np.count_nonzero(sizes)), unit_of(method))
    alone = int(np.sum(sizes == 1))
    return f"{whole} ({counted(alone, 'singleton')})" if alone else whole


def number(value: Any, places: int = 2) -> str:
    return NOT_KNOWN if pd.isna(value) else f"{value:z,.{places}f}"


def percent(share: Any, places: int = 0) -> str:
    return NOT_KNOWN if pd.isna(share) else f"{share:.{places}%}"


def with_interval(value: Any, low: Any, high: Any, places: int = 2) -> str:
    bounds = "" if pd.isna(low) else f" ({number(low, places)} to {number(high, places)})"
    return number(value, places) + bounds


def places_for(low: float, high: float) -> int:
    """The decimal places that show an interval's width to two digits, however small its unit."""
    return max(2, 1 - math.floor(math.log10(high - low))) if 0 < high - low < math.inf else 2


def p_value(p: float) -> str:
    """A p value as it follows "p": "< 0.001" or "= 0.012"."""
    return "< 0.001" if p < 0.001 else f"= {p:.3f}"


def p_cell(p: float) -> str:
    return NOT_KNOWN if pd.isna(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def span(values: Iterable[float], form: str = "g") -> str:
    """The range of the values, such as "3 to 5", or "3" if all are alike."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(format(end, form) for end in (ordered[0], ordered[-1])))


def joined(items: Iterable[str]) -> str:
    *rest, last = items
    comma = "," if len(rest) > 1 and any(" and " in item for item in rest) else ""
    return f"{', '.join(rest)}{comma} and {last}" if rest else last


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _within_sentence(method: str) -> str:
    title = title_of(method)
    return title if title.isupper() else title[:1].lower() + title[1:]
