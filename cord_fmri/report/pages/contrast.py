"""A tested hypothesis on the group's page: the finding, each person's values, and the rest."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cord_fmri.errors import counted
from cord_fmri.report.blocks import Block, Folded, Picture, Prose, Section, Table, file_links
from cord_fmri.report.choice import is_map
from cord_fmri.report.drawing import maps
from cord_fmri.report.drawing.svg import WIDE, as_svg
from cord_fmri.report.pages.tables import columns_of
from cord_fmri.report.plots import effects
from cord_fmri.report.plots.charts import chart_svg
from cord_fmri.report.text import findings, terms, words
from cord_fmri.report.text.findings import EDGE, MEASURE
from cord_fmri.report.text.model_methods import describe_contrast
from cord_fmri.report.text.words import Row, number, places_for, sentence, tested_title
from cord_fmri.results.contrast import SIGNIFICANT, TEST_KEYS, ContrastResults

_MOST_DRAWN, _MOST_ROWS = 4, 200
_SAMPLE = {"people": "People", "motion": "Head motion (mm)", "minutes": "Minutes kept"}


def contrast_section(contrast: ContrastResults) -> Section:
    name = findings.contrast_title(contrast, contrast.group.contrasts)
    model = " ".join([f"The model is {contrast.model}.", *findings.adjustments(contrast)])
    files = {name: contrast.path(name) for name in ("tests", findings.parts_of(contrast), "design")}
    blocks = [
        Prose(findings.finding(contrast)),
        *_values(contrast),
        model,
        *(_vertices(contrast) if is_map(contrast.group) else ()),
        *_measures(contrast),
        *(_edges(contrast) if contrast.has("edges") else ()),
        Folded("Who was tested", list(_sample(contrast))),
        Folded("Methods of this test", [Prose(*describe_contrast(contrast))]),
        file_links("Files", contrast.out_dir, files),
    ]
    return Section(f"Effect of {name}", blocks)


def _values(contrast: ContrastResults) -> Iterator[Picture]:
    if contrast.means is None:  # release 0.2 did not keep each person's values
        return
    tests = findings.ranked(contrast.tests.dropna(subset="p")).drop_duplicates(MEASURE)
    count = min(findings.count_found(tests, MEASURE), _MOST_DRAWN)
    for place, test in enumerate(tests.head(count or 1).to_dict("records"), 1):
        caption = f"A dot a scan, measured on {words.whose_networks(test['method'])}."
        if findings.means_of(contrast, test):
            caption += " Black: adjusted means, with 95% intervals."
        caption += "" if count else " This measure came nearest to an effect, but did not survive."
        svg = chart_svg(effects.plot_values, contrast, test, height=2.3)
        named = {"contrast": contrast.label, "desc": str(place)}
        yield Picture(svg, sentence(findings.measure_name(test)), caption, "values", named)


def _vertices(contrast: ContrastResults) -> Iterator[Block]:
    if contrast.vertices["t"].notna().any():
        svg = as_svg([maps.effect(contrast.group, contrast.label)])
        caption = (
            "The network with the strongest effect on which points belong to it. A line surrounds "
            "any that survive correction. Grey was not tested: there nearly all belong, or none."
        )
        yield Picture(svg, "Point by point", caption, "map", {"contrast": contrast.label})


def _measures(contrast: ContrastResults) -> Iterator[Block]:
    tests = findings.ranked(contrast.tests.dropna(subset="p"))
    found = tests[tests["p_fwe"] <= SIGNIFICANT]
    # A test of all levels at once is listed only where no one level shows the effect.
    found = found[found["estimate"].notna() | ~found.duplicated(TEST_KEYS)]
    if rows := found.head(_MOST_ROWS).to_dict("records"):
        columns = {
            "Measure": [sentence(findings.measure_name(row)) for row in rows],
            "Networks": [tested_title(row["method"]) for row in rows],
            **_effect_columns(contrast, rows),
            **columns_of(rows, "d", "p_fwe", "icc"),
        }
        measures = terms.AREA if is_map(contrast.group) else terms.NETWORK_MEASURES
        about = f"The effects that survive correction. {measures} {terms.D}"
        yield Table(columns, f"{about} {terms.ICC}" if "ICC" in columns else about)
    level = _strongest_level(tests)
    for method in tests["method"].unique() if "pair" in set(tests["measure"]) else ():
        caption = (
            f"Connectivity within (the diagonal) and between {words.whose_networks(method)}. A dot "
            "survives correction."
        )
        svg = chart_svg(effects.plot_effect_matrix, contrast, method, level, height=3.1)
        named = {"contrast": contrast.label, "seg": method}
        yield Picture(svg, f"{tested_title(method)}, pair by pair", caption, "effects", named)


def _edges(contrast: ContrastResults) -> Iterator[Block]:
    edges = contrast.edges
    column = next((name for name in effects.CORRECTIONS if (edges[name] <= SIGNIFICANT).any()), "")
    if not column:
        return
    found = edges[(edges[list(effects.CORRECTIONS)] <= SIGNIFICANT).any(axis=1)]
    found = findings.ranked(found).drop_duplicates(EDGE)
    if effects.can_draw_edges(contrast):
        level = _strongest_level(found[found[column] <= SIGNIFICANT])
        svg = chart_svg(effects.plot_edges, contrast, column, level, height=2.4, width=WIDE)
        caption = "By the strictest correction that any survive. Red is a positive effect (t)."
        yield Picture(
            svg, "Connections with an effect", caption, "edges", {"contrast": contrast.label}
        )
    rows = found.head(_MOST_ROWS).to_dict("records")
    regions = contrast.group.session().regions.dropna(subset="network")
    placed = {name: f"{name} ({network})" for name, network in regions[["name", "network"]].values}
    columns = {
        "Region": [placed.get(row["node_a"], row["node_a"]) for row in rows],
        "With": [placed.get(row["node_b"], row["node_b"]) for row in rows],
        **_effect_columns(contrast, rows),
        **columns_of(rows, "d", "p_fwe", "q", "p_nbs"),
    }
    some = f"strongest {len(rows)} of the " if len(found) > len(rows) else ""
    about = (
        f"The {some}{counted(len(found), 'connection')} that some correction finds, in Fisher's z. "
        f"A linked set is significant only as a whole, not connection by connection. {terms.D}"
    )
    yield Table(columns, about)


def _effect_columns(contrast: ContrastResults, rows: Sequence[Row]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    if len(contrast.levels) > 1:
        columns["Comparison"] = [
            "any level" if pd.isna(row["estimate"]) else contrast.meaning(row["level"])
            for row in rows
        ]
    ends = [(row["estimate"], row["ci_low"], row["ci_high"]) for row in rows]
    name = "Effect" if columns else sentence(findings.effect_words(contrast))
    columns[f"{name} (95% CI)"] = [words.with_interval(*end, places_for(*end[1:])) for end in ends]
    return columns


def _sample(contrast: ContrastResults) -> Iterator[Block]:
    if (sample := contrast.sample) is not None:
        cells: dict[str, dict[str, str]] = {}
        for row in sample.to_dict("records"):
            name = _SAMPLE.get(row["variable"], row["variable"])
            name += "" if pd.isna(row["category"]) else f": {row['category']}"
            places = 2 if pd.isna(row["sd"]) else places_for(0, row["sd"]) - (row["sd"] >= 1)
            spread = f"{number(row['mean'], places)} ({number(row['sd'], places)})"
            cell = number(row["n"], 0) if pd.isna(row["mean"]) else spread
            cells.setdefault(row["level"], {})[name] = cell
        table = pd.DataFrame(cells).fillna("n/a")
        columns = {" ": table.index.tolist()} | {level: table[level].tolist() for level in cells}
        yield Table(columns, "Numbers of people, or a mean (SD).")
    for figure in effects.known_balance_columns(contrast):
        height = 1.1 + 0.25 * contrast.balance.get("group", pd.Series([0, 1, 2])).nunique()
        svg = chart_svg(effects.plot_balance, contrast, figure, height=height)
        caption = "A difference in this can pass for a difference in connectivity."
        named = {"desc": figure, "contrast": contrast.label}
        yield Picture(svg, effects.BALANCE_TITLES[figure], caption, "balance", named)
    if left_out := contrast.left_out:
        columns = {"Person": list(left_out), "Why": list(left_out.values())}
        yield Table(columns, f"Left out of this test: {words.people(len(left_out))}.")


def _strongest_level(tests: pd.DataFrame) -> str | None:
    levels = tests["level"][tests["estimate"].notna()].dropna()
    return str(levels.iloc[0]) if len(levels) else None
