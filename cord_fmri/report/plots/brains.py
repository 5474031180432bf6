"""Networks on the brain: regions on glass, on the cortex or in slices, and maps of the cortex."""

import re
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from cord_fmri.errors import InputError, counted
from cord_fmri.report.choice import AnyResults, is_map, is_voxelwise, pick, retest_matches
from cord_fmri.report.drawing import cortex, glass, maps, marks
from cord_fmri.report.drawing.axes import draw
from cord_fmri.report.drawing.glass import MOST_PANELS
from cord_fmri.report.drawing.slices import slices
from cord_fmri.results.group import GroupResults
from cord_fmri.results.maps import map_session
from cord_fmri.results.subject import Results


def plot_networks(
    results: AnyResults,
    method: str | None = None,
    session: str | int | None = None,
    *,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot a session's networks on glass brains, from the left, the right and above.

    A network has the same colour and shape in every session.

    Examples
    --------
    >>> ax = plot_networks(results, "stable", session=2)
    """
    if is_map(results):
        return plot_map(results, session, legend=legend, ax=ax)
    scan, method = pick(results, method, session)
    return draw(ax, glass.networks(scan, method, glass.network_markers(results, method)), 6, legend)


def plot_network_panels(
    results: AnyResults,
    method: str | None = None,
    session: str | int | None = None,
    *,
    most: int = MOST_PANELS,
    ax: Axes | None = None,
) -> Axes:
    """Plot a glass brain for each network, and for a scored session its match in the retest.

    Parameters
    ----------
    most : int, default 24
        How many networks to draw, from the largest.

    Examples
    --------
    >>> ax = plot_network_panels(results, most=2)
    """
    scan, method = pick(results, method, session)
    networks, panels = scan.named_labels(method), []
    matched = retest_matches(results, scan, method) if isinstance(results, Results) else None
    later = matched.retest.labels(method) if matched else networks.labels
    for label in marks.networks_by_size(networks)[:most]:
        about, match = counted(networks.sizes[label], "region"), label
        if matched:
            match = matched.labels[label]
            about += f", Dice {matched.dice[label]:.2f}" if match >= 0 else ", no match"
        again = np.asarray((later == match) & (later >= 0))
        layers = glass.compared(networks.labels == label, again, networks.colours[label])
        panels.append(glass.Panel(networks.names[label], about, layers))
    key = glass.compared_key(scan.label, matched.retest.label) if matched else {}
    return draw(ax, glass.panels(scan, panels, key), 10)


def plot_surface(
    results: AnyResults,
    method: str | None = None,
    session: str | int | None = None,
    *,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot a session's networks on the inflated cortex, from outside and from the midline.

    It suits an atlas that is a label image, on a standard surface or in MNI space; spheres make
    patches. Cortex with no network is grey, and the cerebellum and subcortex are not shown.

    Examples
    --------
    >>> ax = plot_surface(results)
    """
    if is_map(results):
        return plot_map(results, session, legend=legend, ax=ax)
    scan, method = pick(results, method, session)
    if (drawing := cortex.region_networks(scan, method)) is None:
        raise InputError(
            f"{scan.label} has no label image on a standard surface or in adult MNI space to draw. "
            "Open a .dlabel.nii file in Workbench."
        )
    return draw(ax, drawing, 7, legend)


def plot_slices(
    results: AnyResults,
    method: str | None = None,
    session: str | int | None = None,
    *,
    cuts: str = "zy",
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot slices through the networks' label image, with the left of the brain on the left.

    Parameters
    ----------
    cuts : str, default "zy"
        A row of six slices is drawn across each of these axes.
    legend : bool, default True
        Name the 20 largest networks below, and number them in the slices.

    Examples
    --------
    >>> ax = plot_slices(results, cuts="z")
    """
    scan, method = pick(results, method, session)
    numbered = list(glass.network_markers(results, method)) if legend else []
    return draw(ax, slices(scan, method, cuts, numbered), 10)


def view_networks(
    results: AnyResults, method: str | None = None, session: str | int | None = None
) -> Any:
    """Show regions in a brain that turns, or slices through voxels, in nilearn's viewer.

    Returns
    -------
    nilearn view
        A notebook shows it, and its ``save_as_html`` writes a page that opens offline.

    Examples
    --------
    >>> view_networks(results).save_as_html(tmp_path / "networks.html")
    """
    from nilearn import plotting

    scan, method = pick(results, method, session)
    networks = scan.named_labels(method)
    if is_voxelwise(results):
        scale = {"vmin": 0, "vmax": len(networks.names), "symmetric_cmap": False, "colorbar": False}
        view = plotting.view_img(
            scan.image(method),
            cmap=ListedColormap(["white", *networks.colours]),
            resampling_interpolation="nearest",
            **scale,
        )
    else:
        points = glass.required_centres(scan)
        shown = (networks.labels >= 0) & np.isfinite(points).all(axis=1)
        colours = [networks.colours[label] for label in networks.labels[shown]]
        view = plotting.view_markers(points[shown], colours, marker_size=8)
    view.html = re.sub(r'<link rel="icon"[^>]*>', "", view.html)  # it would be fetched from the web
    return view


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
    return draw(ax, maps.networks(results, session), 9, legend)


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
    return draw(ax, maps.one_network(results, network, session), 9)


def plot_map_confidence(
    results: Results, session: str | int | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot each vertex's chance of keeping its network in another such scan.

    Examples
    --------
    >>> ax = plot_map_confidence(map_results)
    """
    return draw(ax, maps.confidence(map_session(results.session(session))), 9)


def plot_map_variability(group: GroupResults, *, ax: Axes | None = None) -> Axes:
    """Plot the chance that two people of the group have a vertex in different networks.

    Examples
    --------
    >>> ax = plot_map_variability(map_group)
    """
    return draw(ax, maps.variability(group), 9)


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
    return draw(ax, maps.effect(group, contrast, network, level), 9)
