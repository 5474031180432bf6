"""Plots of where the networks that everybody has lie, and of how people differ in them."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError, counted, suggestion
from cord_fmri.inputs.names import find_label
from cord_fmri.report.drawing.choice import is_map, refuse_map
from cord_fmri.report.drawing.style import BLUE, GREY, INK, Style, chart, key_below
from cord_fmri.report.plots.cohort_charts import shade_below_diagonal
from cord_fmri.report.plots.docstrings import with_shared_parts
from cord_fmri.report.plots.maps import plot_map_variability
from cord_fmri.report.plots.panels import MOST_PANELS, Panels
from cord_fmri.results.group import GroupResults, common_method

MOST_PEOPLE = 12
# From each share up: the marker's size, and how much of its colour it keeps.
_GRADES = {0.1: (1.6, 0.2), 0.25: (2.5, 0.45), 0.5: (3.4, 0.75), 0.75: (4.3, 1.0)}


@with_shared_parts
def plot_probability(
    group: GroupResults, method: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot, for each of the 24 largest networks, the share of people who have each region in it.

    Examples
    --------
    >>> ax = plot_probability(group)
    """
    method, shares = _shares(group, method)
    colours, names = _colours(group, method), largest_networks(shares)
    panels = Panels(ax, group.session(), len(names))
    for place, name in enumerate(names):
        _draw_graded(panels, place, shares[name].to_numpy(float), colours.get(name, BLUE))
        usual = counted(int((shares[name] > 0.5).sum()), "region")
        panels.name(place, name, f"{usual} in most people")
    key_below(panels.ax, _grades_key("of people"), len(_GRADES))
    return panels.ax


@with_shared_parts
def plot_gallery(
    group: GroupResults,
    network: str | None = None,
    method: str | None = None,
    *,
    subjects: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot one network in each person's first session, beside the regions that most people have.

    Parameters
    ----------
    network : str, optional
        Its name. By default the default mode network, or else the largest.
    subjects : list of str, optional
        Whom to draw; by default the first 12 who have these networks.

    Examples
    --------
    >>> ax = plot_gallery(group, "B", subjects=["01", "02"])
    """
    method, shares = _shares(group, method)
    wanted = network or _featured_network(shares)
    if (name := find_label(wanted, shares.columns.tolist())) is None:
        raise InputError(f"There is no network {wanted}. {suggestion(wanted, shares.columns)}")
    labels = [str(label).removeprefix("sub-") for label in subjects or _first_having(group, method)]
    people = [results for results in group.members(labels) if method in results.first.methods]
    if absent := sorted(set(labels) - {results.subject for results in people}):
        raise InputError(f"This group has no {method} networks of sub-{absent[0]}.")
    panels = Panels(ax, group.session(), len(people))
    colour = _colours(group, method).get(name, BLUE)
    for place, results in enumerate(people):
        own = (results.first.nodes(method)["cluster_name"] == name).to_numpy(bool)
        panels.compare(place, own, shares[name].to_numpy(float) > 0.5, colour)
        panels.name(place, f"sub-{results.subject}", counted(int(own.sum()), "region"))
    panels.explain_comparison("this person", "most people")
    return panels.ax


@with_shared_parts
def plot_variability(
    group: GroupResults, method: str | None = None, *, brains: bool = False, ax: Axes | None = None
) -> Axes:
    """Plot each region's chance of another network in another person, and in the retest.

    Parameters
    ----------
    brains : bool, default False
        Draw the two chances on glass brains, in place of one against the other.

    Examples
    --------
    >>> ax = plot_variability(group)
    >>> ax = plot_variability(group, brains=True)
    """
    if is_map(group):
        return plot_map_variability(group, ax=ax)
    table = group.variability(_shares(group, method)[0])
    assert table is not None
    between, within = table[["between", "within"]].to_numpy(float).T
    if brains:
        maps = {"Between two people": between, "Within one person": within}
        known = {name: values for name, values in maps.items() if np.isfinite(values).any()}
        panels = Panels(ax, group.session(), len(known), columns=1)
        for place, (name, values) in enumerate(known.items()):
            _draw_graded(panels, place, values, BLUE)
            panels.name(place, name, "")
        key_below(panels.ax, _grades_key(""), 2)
        return panels.ax
    if not np.isfinite(between + within).any():
        raise InputError("Variability within people needs two subjects, and a retest.")
    ax = chart(ax, "Differs within one person", "Differs between two people", height=4.5)
    # Shares of few people tie, so a dot's area counts its regions.
    places, counts = np.unique(np.round([within, between], 2), axis=1, return_counts=True)
    ax.scatter(
        places[0], places[1], s=7 * np.minimum(counts, 25), color=BLUE, alpha=0.55, linewidths=0
    )
    shade_below_diagonal(ax, -0.05, np.nanmax([between, within], initial=0.3) + 0.05)
    return ax


def _first_having(group: GroupResults, method: str) -> list[str]:
    having = (results.subject for results in group.members() if method in results.first.methods)
    return list(islice(having, MOST_PEOPLE))


def largest_networks(shares: pd.DataFrame) -> list[str]:
    sizes = shares.sum()
    return sizes[sizes > 0].nlargest(MOST_PANELS).index.tolist()


def _featured_network(shares: pd.DataFrame) -> str:
    names = largest_networks(shares)
    return next((name for name in names if name.casefold().startswith("default")), names[0])


def _shares(group: GroupResults, method: str | None) -> tuple[str, pd.DataFrame]:
    refuse_map(group)
    method = method or common_method(group)
    if method is None or (shares := group.probability(method)) is None:
        raise InputError(
            f"This group has no {method or 'common'} networks that are the same in everybody. "
            "They need regions, not voxels, and a template or at least two subjects."
        )
    return method, shares


def _colours(group: GroupResults, method: str) -> dict[str, str]:
    """The networks' colours, which are the same in everybody."""
    for results in group.members():
        if method in results.first.methods:
            networks = results.first.named_labels(method)
            return dict(zip(networks.names, networks.colours, strict=True))
    return {}


def _draw_graded(panels: Panels, place: int, shares: Floats, colour: str) -> None:
    grades = np.searchsorted(list(_GRADES), np.nan_to_num(shares), side="right") - 1
    for grade, least in enumerate(_GRADES):
        panels.mark(place, grades == grade, _graded_style(least, colour))


def _graded_style(least: float, colour: str) -> Style:
    size, strength = _GRADES[least]
    tint = tuple(1 - strength * (1 - level) for level in to_rgb(colour))
    return {"marker": "o", "ms": size, "mfc": tint, "mec": INK, "mew": 0.2}


def _grades_key(ending: str) -> dict[str, Style]:
    return {f"From {least:.0%} {ending}": _graded_style(least, GREY) for least in _GRADES}
