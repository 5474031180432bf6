"""Maps of the whole cortex: a person's, a cohort's and a contrast's. See the `plot_map` family."""

from dataclasses import replace

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from cord_fmri.errors import InputError, suggestion
from cord_fmri.report.choice import AnyResults
from cord_fmri.report.drawing import cortex
from cord_fmri.report.drawing.marks import Drawing, shortened
from cord_fmri.report.text.findings import leading_vertices
from cord_fmri.results.contrast import SIGNIFICANT
from cord_fmri.results.group import GroupResults
from cord_fmri.results.group_maps import GroupMaps
from cord_fmri.results.maps import MapSessionResults, map_session
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.subject import Results


def mapped_sessions(results: Results) -> list[MapSessionResults]:
    return [scan for scan in map(map_session, results.sessions) if not scan.problem]


def networks(results: AnyResults, session: str | int | None = None) -> Drawing:
    """The group's commonest networks, or a session's: by default the first two that have a map."""
    if isinstance(results, GroupResults):
        maps = _group_maps(results)
        return cortex.map_networks(maps.geometry, {"The commonest network": maps.commonest})
    scans = [map_session(results.session(session))]
    if session is None:
        scans = mapped_sessions(results)[:2] or scans
    return cortex.map_networks(
        scans[0].geometry, {scan.label: scan.named_labels() for scan in scans}
    )


def one_network(results: AnyResults, network: str, session: str | int | None) -> Drawing:
    source: GroupMaps | MapSessionResults
    if isinstance(results, GroupResults):
        source = _group_maps(results)
        label = _label_of(network, source.template)
        shares, caption = source.probability.iloc[:, label].to_numpy(), "Share of people"
    else:
        source = map_session(results.session(session))
        label = _label_of(network, source.template)
        shares, caption = source.labels() == label, ""
    template = source.template
    colours = LinearSegmentedColormap.from_list("", [cortex.BLANK, template.colours[label]])
    drawing = cortex.values(
        source.geometry, shares, colours, caption, outline=template.labels == label
    )
    return replace(drawing, title=shortened(template.names[label]))


def confidence(scan: MapSessionResults) -> Drawing:
    chances = np.where(scan.labels() < 0, np.nan, scan.confidence)
    return cortex.values(scan.geometry, chances, "magma", f"Confidence in {shortened(scan.label)}")


def variability(group: GroupResults) -> Drawing:
    maps = _group_maps(group)
    between = maps.variability["between"].to_numpy()
    return cortex.values(maps.geometry, between, "magma_r", "Chance that two people differ")


def effect(
    group: GroupResults, contrast: str | None, network: str | None = None, level: str | None = None
) -> Drawing:
    """Draw each vertex's t for membership of a network: by default, the most affected one."""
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
    name, tests = best["cluster_name"], tests[tests["level"].fillna("") == best["level"]]
    t, p = (maps.placed(tests, column)[name].to_numpy() for column in ("t", "p_fwe"))
    limit = np.clip(np.ceil(np.nanmax(np.abs(t))), 4, 8)  # or one vertex would pale the rest
    caption = f"t, {shortened(tested.meaning(best['level'] or None), 60)}"
    drawing = cortex.values(maps.geometry, t, "RdBu_r", caption, (-limit, limit), p <= SIGNIFICANT)
    return replace(drawing, title=f"Belonging to {shortened(name)}")


def _group_maps(group: GroupResults) -> GroupMaps:
    if group.maps is None:
        raise InputError(f"{group.name} has no maps. They come from scans that --map could fit.")
    return group.maps


def _label_of(network: str, template: NamedLabels) -> int:
    folded = [name.casefold() for name in template.names]
    if network.casefold() not in folded:
        raise InputError(f"There is no network {network!r}. {suggestion(network, template.names)}")
    return folded.index(network.casefold())
