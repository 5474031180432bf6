"""A subject's article and the group's for maps of the whole cortex."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from cord_fmri.analysis.group.standing import group_standing
from cord_fmri.analysis.methods import TEMPLATE
from cord_fmri.analysis.subject.concerns import Concern, concerns_of
from cord_fmri.analysis.subject.verdict import judge, session_name
from cord_fmri.report.blocks import Article, Block, Opening, Section, Table, file_links, with_swatch
from cord_fmri.report.drawing.cortex import VIEW
from cord_fmri.report.pages.contrast import contrast_section
from cord_fmri.report.pages.group import icc_blocks, individuality_figure, people_blocks
from cord_fmri.report.pages.sheet import WIDE, Sheet
from cord_fmri.report.pages.subject import gravest, quality_blocks, retest_sentence
from cord_fmri.report.plots import maps
from cord_fmri.report.text import terms
from cord_fmri.report.text.group_opening import group_opening, networks_finding
from cord_fmri.report.text.methods_text import methods_section
from cord_fmri.report.text.scores import map_against_fixed
from cord_fmri.report.text.words import number, percent
from cord_fmri.results.contrast import ContrastResults
from cord_fmri.results.group import GroupResults
from cord_fmri.results.maps import map_session
from cord_fmri.results.reading import ResultFiles
from cord_fmri.results.subject import Results

_ROW = (WIDE - 0.1) * VIEW[1] / (4 * VIEW[0])  # the height of a row of four views, in inches
_ENDINGS = (".nii.gz", ".dlabel.nii", ".dscalar.nii", ".label.gii", ".shape.gii")
_SIDES = {"": {}, " (left)": {"hemi": "L"}, " (right)": {"hemi": "R"}}


def subject_article(results: Results) -> Article:
    concerns = concerns_of(results.record)
    sections = [
        Section("Map", list(_own_map(results))),
        Section("Retest", list(_own_retest(results))),
        Section("Data quality", list(quality_blocks(results, concerns))),
        methods_section(results.record, results.scores, [results]),
    ]
    return Article(results.name, results.entities, _opening(results, concerns), sections)


def group_article(group: GroupResults) -> Article:
    at_hand, contrasts = list(group.members()), group.contrasts
    standing = group_standing(group, at_hand)
    evidence = " ".join(networks_finding(group)[1:])
    retest: list[Block] = [evidence, *individuality_figure(group), *icc_blocks(group)]
    sections = [
        *(contrast_section(each, list(_effect_map(group, each))) for each in contrasts),
        Section("People", list(people_blocks(group, at_hand, standing))),
        Section("Networks", list(_group_maps(group))),
        Section("Retest", retest if evidence else []),
        methods_section(group.record, group.scores, at_hand),
    ]
    return Article(group.name, group.entities, group_opening(group, standing, contrasts), sections)


def _opening(results: Results, concerns: Sequence[Concern]) -> Opening:
    first, scores, lines = map_session(results.first), results.scores, []
    verdict = judge(results.record, scores.to_dict("records"))
    if not first.problem:
        fixed, atlas = first.template, results.settings["atlas"]
        moved = np.mean((first.labels() != fixed.labels)[first.labels() >= 0])
        lines.append(
            f"The map of {first.label} is this person's version of the {len(fixed.names)} networks "
            f"of {atlas}: {moved:.0%} of the cortex is in another network than in the template."
        )
    if values := verdict.agreements:
        worst = min(values, key=values.__getitem__)
        kept = f"In {session_name(worst)}, {values[worst]:.0%} of the cortex keeps its network"
        if results.record["Scope"] == "within-session":
            kept = f"Within that session, which flatters, {values[worst]:.0%} keeps its network"
        lines[0] += f" {kept}; strangers' maps share much of it too."
        row = scores.set_index("retest").loc[[worst]]
        lines.append(map_against_fixed(row, "The map accounts"))
    return Opening(verdict.headline, lines, gravest(concerns))


def _own_map(results: Results) -> Iterator[Block]:
    if not (sessions := maps.mapped_sessions(results)):
        return
    first, rows = sessions[0], min(len(sessions), 2)
    sheet = _sheet(partial(maps.plot_map, results), rows, 0.75)
    caption = "Each hemisphere from outside and from the midline. Grey has no signal or no cortex."
    yield sheet.picture("map", "Networks", caption, seg=TEMPLATE)
    for session in sessions:
        files = _images(session, "clusters", "map") | _images(session, "confidence", "confidence")
        files["areas"] = session.path("networks", seg=TEMPLATE)
        files["connectivity"] = session.path("network_matrix", seg=TEMPLATE)
        yield file_links(f"Files of {session.label}", results.out_dir, files)
    labels, fixed = first.labels(), first.template
    gained = np.bincount(labels[(labels >= 0) & (labels != fixed.labels)], minlength=1)
    name = fixed.names[gained.argmax()]
    sheet = _sheet(partial(maps.plot_map_network, results, name, first.label), 1, 0.05)
    caption = f"Colour is the network in {first.label}, and the line is the template's outline."
    yield sheet.picture("network", "The network that reaches furthest past the template", caption)
    sheet = _sheet(partial(maps.plot_map_confidence, results, first.label), 1, 0.35)
    caption = "Each point's estimated chance of keeping its network in another such scan."
    yield sheet.picture("confidence", "How sure the map is", caption)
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


def _own_retest(results: Results) -> Iterator[Block]:
    if (scores := results.scores.dropna(subset="agreement")).empty:
        return
    columns = {
        "Retest": scores["retest"].tolist(),
        "Cortex kept": list(map(percent, scores["agreement"])),
        "Explained": list(map(percent, scores["explained"])),
        "By the fixed template": list(map(percent, scores["explained_fixed"])),
        "Homogeneity": list(map(number, scores["homogeneity"])),
        "Of the fixed template": list(map(number, scores["homogeneity_fixed"])),
    }
    yield retest_sentence(results)
    yield Table(columns, f"{terms.KEPT} {terms.MAP_SCORES}")
    yield file_links("File", results.out_dir, {"scores": results.path("reproducibility")})


def _group_maps(group: GroupResults) -> Iterator[Block]:
    if group.maps is None:
        return
    sheet = _sheet(partial(maps.plot_map, group), 1, 0.75)
    caption = "The network that most people have at each point, in their first session."
    yield sheet.picture("map", "Where each network lies", caption, seg=TEMPLATE)
    if group.maps.variability["between"].notna().any():
        sheet = _sheet(partial(maps.plot_map_variability, group), 1, 0.35)
        caption = "Dark is where two people most often have different networks."
        yield sheet.picture("variability", "Where people vary", caption, seg=TEMPLATE)
    files = {"everybody's areas and connectivity": group.path("networks")}
    files |= _images(group, "probability", "probability maps")
    files |= _images(group, "variability", "where people vary")
    yield file_links("Files", group.out_dir, files)


def _effect_map(group: GroupResults, contrast: ContrastResults) -> Iterator[Block]:
    if contrast.vertices["t"].notna().any():
        sheet = _sheet(partial(maps.plot_map_contrast, group, contrast.label), 1, 0.35)
        caption = (
            "The network with the strongest effect on which points belong to it. A line surrounds "
            "any that survive correction. Grey was not tested: there nearly all belong, or none."
        )
        yield sheet.picture("map", "Point by point", caption, contrast=contrast.label)


def _sheet(plot: Callable[..., object], rows: int, below: float) -> Sheet:
    """Draw rows of four views, with so many inches below them for a key."""
    sheet = Sheet(0.2 + rows * _ROW + below)
    plot(ax=sheet.axes(0.05, 0.2, WIDE - 0.1, rows * _ROW))
    return sheet


def _images(source: ResultFiles, output: str, text: str) -> dict[str, Path]:
    """An image's file or pair of files, in whichever format, by the words of their links."""
    paths = [
        (text + side, source.path(output, ending, seg=TEMPLATE, **hemisphere))
        for ending in _ENDINGS
        for side, hemisphere in _SIDES.items()
    ]
    return {words: path for words, path in paths if path.exists()}
