"""Plots of where the networks that everybody has lie, and of how people differ in them."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cord_fmri.errors import InputError, counted, suggestion
from cord_fmri.inputs.names import find_label
from cord_fmri.report.choice import is_map, refuse_map
from cord_fmri.report.drawing import glass
from cord_fmri.report.drawing.axes import draw
from cord_fmri.report.drawing.glass import Panel
from cord_fmri.report.drawing.marks import BLUE, Drawing
from cord_fmri.report.plots.brains import plot_map_variability
from cord_fmri.report.plots.charts import chart, shade_below_diagonal
from cord_fmri.results.group import GroupResults, common_method
from cord_fmri.results.subject import Results

_MOST_PEOPLE = 12


def plot_probability(
    group: GroupResults, method: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot, for each of the 24 largest networks, the share of people who have each region in it.

    Examples
    --------
    >>> ax = plot_probability(group)
    """
    return draw(ax, probability(group, method), 10)


def probability(group: GroupResults, method: str | None) -> Drawing:
    method, shares = _shares(group, method)
    colours, panels = _colours(group, method), []
    for name in _largest_networks(shares):
        usual = counted(int((shares[name] > 0.5).sum()), "region")
        layers = glass.graded(shares[name].to_numpy(float), colours.get(name, BLUE))
        panels.append(Panel(name, f"{usual} in most people", layers))
    return glass.panels(group.session(), panels, glass.graded_key("of people"))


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
    largest = _largest_networks(shares)
    default = next((name for name in largest if name.casefold().startswith("default")), largest[0])
    if (name := find_label(wanted := network or default, shares.columns.tolist())) is None:
        raise InputError(f"There is no network {wanted}. {suggestion(wanted, shares.columns)}")
    labels = [str(label).removeprefix("sub-") for label in subjects or ()]
    people = list(islice(_having(group, method, labels), None if labels else _MOST_PEOPLE))
    drawn = [results.subject for results in people]
    if absent := [label for label in labels if not find_label(label, drawn)]:
        raise InputError(f"This group has no {method} networks of sub-{absent[0]}.")
    colour, panels = _colours(group, method).get(name, BLUE), []
    for results in people:
        own = (results.first.nodes(method)["cluster_name"] == name).to_numpy(bool)
        layers = glass.compared(own, shares[name].to_numpy(float) > 0.5, colour)
        panels.append(Panel(f"sub-{results.subject}", counted(int(own.sum()), "region"), layers))
    key = glass.compared_key("this person", "most people")
    return draw(ax, glass.panels(group.session(), panels, key), 10)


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
        panels = [
            Panel(name, "", glass.graded(values, BLUE))
            for name, values in (("Between two people", between), ("Within one person", within))
            if np.isfinite(values).any()
        ]
        return draw(ax, glass.panels(group.session(), panels, glass.graded_key(""), columns=1), 3)
    if not np.isfinite(between + within).any():
        raise InputError("Variability within people needs two subjects, and a retest.")
    ax = chart(ax, "Differs within one person", "Differs between two people", height=4.5)
    # Shares of few people tie, so a dot's area counts its regions.
    (x, y), counts = np.unique(np.round([within, between], 2), axis=1, return_counts=True)
    ax.scatter(x, y, s=7 * np.minimum(counts, 25), color=BLUE, alpha=0.55, linewidths=0)
    return shade_below_diagonal(ax, -0.05, np.nanmax([between, within], initial=0.3) + 0.05)


def _having(group: GroupResults, method: str, labels: Sequence[str] = ()) -> Iterator[Results]:
    return (each for each in group.members(labels or None) if method in each.first.methods)


def _largest_networks(shares: pd.DataFrame) -> list[str]:
    sizes = shares.sum()
    return sizes[sizes > 0].nlargest(glass.MOST_PANELS).index.tolist()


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
    for results in _having(group, method):
        networks = results.first.named_labels(method)
        return dict(zip(networks.names, networks.colours, strict=True))
    return {}
