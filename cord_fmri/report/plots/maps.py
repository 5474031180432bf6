"""Maps of the whole cortex: a person's, a cohort's and a contrast's."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from numpy.typing import NDArray

from cord_fmri.errors import InputError, suggestion
from cord_fmri.inputs.geometry import Geometry
from cord_fmri.report.drawing.choice import AnyResults
from cord_fmri.report.drawing.cortex import BLANK, painted_networks, painted_values, show
from cord_fmri.report.drawing.markers import colour_entries
from cord_fmri.report.drawing.style import canvas, key_below, plain, title
from cord_fmri.report.plots.docstrings import with_shared_parts
from cord_fmri.report.text.findings import leading_vertices
from cord_fmri.results.contrast import SIGNIFICANT
from cord_fmri.results.group import GroupResults
from cord_fmri.results.group_maps import GroupMaps
from cord_fmri.results.maps import MapSessionResults, map_session
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.subject import Results


@with_shared_parts
def plot_map(
    results: AnyResults,
    session: str | int | None = None,
    *,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot the networks of `--map` on both hemispheres, from outside and from the midline.

    A group's map has each vertex's commonest network. Unlabelled cortex is grey.

    Parameters
    ----------
    session : str or int, optional
        A session's label; by default the first two that have a map, beside each other.

    Examples
    --------
    >>> ax = plot_map(map_results)
    """
    if isinstance(results, GroupResults):
        maps = _group_maps(results)
        geometry, shown = maps.geometry, {"The commonest network": maps.commonest}
    else:
        scans = [map_session(results.session(session))]
        if session is None:
            scans = mapped_sessions(results)[:2] or scans
        geometry, shown = scans[0].geometry, {scan.label: scan.named_labels() for scan in scans}
    columns = 4 // len(shown)
    ax = canvas(ax, 9, (3.4 if columns == 2 else 1.9) + legend)
    show(ax, *(painted_networks(geometry, each, columns) for each in shown.values()))
    for place, label in enumerate(shown):
        where = {"transform": ax.transAxes, "ha": "center", "va": "bottom", "weight": "bold"}
        ax.text((place + 0.5) / len(shown), 1, plain(label), where)
    if legend:
        key_below(ax, colour_entries(next(iter(shown.values()))), 4)
    return ax


@with_shared_parts
def plot_map_network(
    results: AnyResults, network: str, session: str | int | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot one network of a map in colour, with the template's outline of it in black.

    For a group, the colour shows the share of people who have each vertex in the network.

    Parameters
    ----------
    network : str
        The network's name.

    Examples
    --------
    >>> ax = plot_map_network(map_results, "DefaultA")
    """
    source: GroupMaps | MapSessionResults
    if isinstance(results, GroupResults):
        source = _group_maps(results)
        label = _label_of(network, source.template)
        shares, scale = source.probability.iloc[:, label].to_numpy(), "Share of people"
    else:
        source = map_session(results.session(session))
        label = _label_of(network, source.template)
        shares, scale = source.labels() == label, ""
    colours = LinearSegmentedColormap.from_list("", [BLANK, source.template.colours[label]])
    outline = source.template.labels == label
    ax = _draw(
        ax, source.geometry, shares, ScalarMappable(Normalize(0, 1), colours), scale, outline
    )
    title(ax, plain(source.template.names[label]))
    return ax


@with_shared_parts
def plot_map_confidence(
    results: Results, session: str | int | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot each vertex's chance of keeping its network in another such scan.

    Examples
    --------
    >>> ax = plot_map_confidence(map_results)
    """
    scan = map_session(results.session(session))
    values = np.where(scan.labels() < 0, np.nan, scan.confidence)
    scale = ScalarMappable(Normalize(0, 1), "magma")
    return _draw(ax, scan.geometry, values, scale, f"Confidence in {plain(scan.label)}")


@with_shared_parts
def plot_map_variability(group: GroupResults, *, ax: Axes | None = None) -> Axes:
    """Plot the chance that two people of the group have a vertex in different networks.

    Examples
    --------
    >>> ax = plot_map_variability(map_group)
    """
    maps, scale = _group_maps(group), ScalarMappable(Normalize(0, 1), "magma_r")
    between = maps.variability["between"].to_numpy()
    return _draw(ax, maps.geometry, between, scale, "Chance that two people differ")


@with_shared_parts
def plot_map_contrast(
    group: GroupResults,
    contrast: str | None = None,
    network: str | None = None,
    level: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot a contrast's effect on belonging to one network, vertex by vertex.

    A black line surrounds the vertices that survive family-wise correction. Grey was not tested.

    Parameters
    ----------
    contrast : str, optional
        The contrast's label, if the group has several.
    network : str, optional
        The network's name; by default the one with the strongest effect.
    level : str, optional
        Which level to set against the reference; by default the one with the strongest effect.

    Examples
    --------
    >>> ax = plot_map_contrast(map_group, "diagnosis")
    """
    maps, tested = _group_maps(group), group.contrast(contrast)
    chosen = network is not None or level is not None
    tests = tested.vertices.dropna(subset="t") if chosen else leading_vertices(tested)
    if network is not None:
        name = maps.template.names[_label_of(network, maps.template)]
        tests = tests[tests["cluster_name"] == name]
    if level is not None:
        tests = tests[tests["level"] == level]
    if tests.empty:
        raise InputError(f"{tested.label} tested no vertex of that network and level.")
    (best,) = tests.nsmallest(1, ["p_fwe", "p"]).fillna({"level": ""}).to_dict("records")
    tests = tests[tests["level"].fillna("") == best["level"]]
    t, p = (
        maps.placed(tests, column)[best["cluster_name"]].to_numpy() for column in ("t", "p_fwe")
    )
    limit = np.clip(np.ceil(np.nanmax(np.abs(t))), 4, 8)  # or one vertex would pale the rest
    scale = ScalarMappable(Normalize(-limit, limit), "RdBu_r")
    meaning = plain(tested.meaning(best["level"] or None), 60)
    ax = _draw(ax, maps.geometry, t, scale, f"t, {meaning}", p <= SIGNIFICANT)
    title(ax, f"Belonging to {plain(best['cluster_name'])}")
    return ax


def _group_maps(group: GroupResults) -> GroupMaps:
    if group.maps is None:
        raise InputError(f"{group.name} has no maps. They come from scans that --map could fit.")
    return group.maps


def mapped_sessions(results: Results) -> list[MapSessionResults]:
    return [scan for scan in map(map_session, results.sessions) if not scan.problem]


def _label_of(network: str, template: NamedLabels) -> int:
    folded = [name.casefold() for name in template.names]
    if network.casefold() not in folded:
        raise InputError(f"There is no network {network!r}. {suggestion(network, template.names)}")
    return folded.index(network.casefold())


def _draw(
    ax: Axes | None,
    geometry: Geometry,
    values: NDArray[Any],
    scale: ScalarMappable,
    caption: str,
    outline: NDArray[Any] | None = None,
) -> Axes:
    """Paint one value a vertex in a row of four views, over a colour bar if it has a caption."""
    ax = canvas(ax, 9, 2.4)
    show(ax, painted_values(geometry, values, scale, outline))
    if caption:
        bar = ax.inset_axes((0.5, -0.07, 0.2, 0.05))
        ax.figure.colorbar(scale, bar, orientation="horizontal").outline.set_linewidth(0.4)
        bar.text(-0.05, 0.5, caption, ha="right", va="center", transform=bar.transAxes)
    return ax
