"""The parts of the pages that are particular to maps of the whole cortex."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cord_fmri.analysis.methods import TEMPLATE
from cord_fmri.report.blocks import Block, Picture, Table, file_links, with_swatch
from cord_fmri.report.drawing import maps
from cord_fmri.report.drawing.svg import as_svg
from cord_fmri.report.text import terms
from cord_fmri.report.text.words import number, percent
from cord_fmri.results.contrast import ContrastResults
from cord_fmri.results.group import GroupResults
from cord_fmri.results.reading import ResultFiles
from cord_fmri.results.subject import Results

_ENDINGS = (".nii.gz", ".dlabel.nii", ".dscalar.nii", ".label.gii", ".shape.gii")
_SIDES = {"": {}, " (left)": {"hemi": "L"}, " (right)": {"hemi": "R"}}


def own_map(results: Results) -> Iterator[Block]:
    if not (sessions := maps.mapped_sessions(results)):
        return
    caption = "Each hemisphere from outside and from the midline. Grey has no signal or no cortex."
    yield Picture(as_svg([maps.networks(results)]), "Networks", caption, "map", {"seg": TEMPLATE})
    for session in sessions:
        files = _images(session, "clusters", "map") | _images(session, "confidence", "confidence")
        files["areas"] = session.path("networks", seg=TEMPLATE)
        files["connectivity"] = session.path("network_matrix", seg=TEMPLATE)
        yield file_links(f"Files of {session.label}", results.out_dir, files)
    first = sessions[0]
    labels, fixed = first.labels(), first.template
    gained = np.bincount(labels[(labels >= 0) & (labels != fixed.labels)], minlength=1)
    svg = as_svg([maps.one_network(results, fixed.names[gained.argmax()], first.label)])
    caption = f"Colour is the network in {first.label}, and the line is the template's outline."
    yield Picture(svg, "The network that reaches furthest past the template", caption, "network")
    caption = "Each point's estimated chance of keeping its network in another such scan."
    yield Picture(as_svg([maps.confidence(first)]), "How sure the map is", caption, "confidence")
    tables = {session.label: session.networks() for session in sessions[:4]}
    table = tables[first.label]
    names = map(with_swatch, table["name"], table["color"])
    columns: dict[str, list[str]] = {"Network": list(names)}
    columns["Area in the template"] = [percent(share, 1) for share in table["template_area"]]
    for label, own in tables.items():
        columns[f"{label}: area"] = [percent(share, 1) for share in own["area"]]
    for label, own in tables.items():
        columns[f"{label}: mean r within"] = list(map(number, own["within"]))
    yield Table(columns, terms.AREA)


def group_maps(group: GroupResults) -> Iterator[Block]:
    if group.maps is None:
        return
    svg, named = as_svg([maps.networks(group)]), {"seg": TEMPLATE}
    caption = "The network that most people have at each point, in their first session."
    yield Picture(svg, "Where each network lies", caption, "map", named)
    if group.maps.variability["between"].notna().any():
        svg = as_svg([maps.variability(group)])
        caption = "Dark is where two people most often have different networks."
        yield Picture(svg, "Where people vary", caption, "variability", named)
    files = {"everybody's areas and connectivity": group.path("networks")}
    files |= _images(group, "probability", "probability maps")
    files |= _images(group, "variability", "where people vary")
    yield file_links("Files", group.out_dir, files)


def effect_map(contrast: ContrastResults) -> Iterator[Block]:
    if contrast.vertices["t"].notna().any():
        svg = as_svg([maps.effect(contrast.group, contrast.label)])
        caption = (
            "The network with the strongest effect on which points belong to it. A line surrounds "
            "any that survive correction. Grey was not tested: there nearly all belong, or none."
        )
        yield Picture(svg, "Point by point", caption, "map", {"contrast": contrast.label})


def _images(source: ResultFiles, output: str, text: str) -> dict[str, Path]:
    """An image's file or pair of files, in whichever format, by the words of their links."""
    paths = [
        (text + side, source.path(output, ending, seg=TEMPLATE, **hemisphere))
        for ending in _ENDINGS
        for side, hemisphere in _SIDES.items()
    ]
    return {words: path for words, path in paths if path.exists()}
