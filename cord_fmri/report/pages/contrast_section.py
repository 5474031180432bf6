"""A tested hypothesis on the group's page."""

from collections.abc import Iterator

import pandas as pd

from cord_fmri.errors import counted
from cord_fmri.report.blocks import (
    Block,
    Folded,
    PageTable,
    Picture,
    Prose,
    Section,
    file_links,
)
from cord_fmri.report.pages.sheet import NARROW, WIDE, Sheet
from cord_fmri.report.plots import effects
from cord_fmri.report.text import terms
from cord_fmri.report.text.model_methods import adjustments, describe_contrast
from cord_fmri.report.text.words import number, title_of, with_interval
from cord_fmri.results.contrast import SIGNIFICANT, ContrastResults, meanings, significant

_MOST_LEVELS = 4  # drawn; the table and the files have all
_MOST_ROWS = 200


def findings(contrast: ContrastResults) -> str:
    """One sentence, for the opening."""
    tests, edges = contrast.tests, contrast.edges
    found = [
        f"{len(significant(table)):,} of {counted(table['p'].count(), noun)}"
        for table, noun in ((tests, "network measure"), (edges, "connection"))
        if len(table)
    ]
    return (
        f"For {contrast.label}, in {counted(contrast.record['N'], 'subject')}: "
        f"{' and '.join(found)} show an effect at p ≤ {SIGNIFICANT}, corrected for their number."
    )


def contrast_section(contrast: ContrastResults) -> Section:
    return Section(f"Test: {contrast.label}", list(_blocks(contrast)))


def _blocks(contrast: ContrastResults) -> Iterator[Block]:
    levels: list[str | None] = [*contrast.levels[:_MOST_LEVELS]] or [None]
    change = (
        f", on the change from ses-{' to ses-'.join(contrast.change)}" if contrast.change else ""
    )
    sentences = [
        f"The model is {contrast.model}{change}.",
        *adjustments(contrast),
        f"An effect is: {meanings(contrast)}. The corrected (family-wise) p is the chance, if "
        "there were none, of so strong an effect in any network measure or, separately, in any "
        "connection.",
    ]
    yield " ".join(sentences)
    yield from _found(contrast.tests)
    for place, level in enumerate(levels):
        named = {"contrast": contrast.label} | ({"label": str(place + 1)} if levels[1:] else {})
        pictures = [*_networks(contrast, level, named), *_edges(contrast, level, named)]
        yield from [Folded(contrast.meaning(level), pictures)] if place else pictures
    yield from _balance(contrast)
    for factor, counts in contrast.record["Levels"].items():
        sizes = ", ".join(f"{level} ({count:,})" for level, count in counts.items())
        yield f"Subjects by {factor}: {sizes}."
    if rows := list(contrast.left_out.items()):
        table = PageTable("", ["Subject", "Why"], rows, ["Why"])
        yield Folded(f"{counted(len(rows), 'subject')} left out of this model", [table])
    files = {name: contrast.path(name) for name in ("tests", "edges", "design", "balance")}
    yield file_links("Files", contrast.out_dir, files)
    yield Folded("Methods of this test, to copy", [Prose(*describe_contrast(contrast))])


def _found(tests: pd.DataFrame) -> Iterator[Block]:
    if tests.empty:
        yield "No networks are the same in everybody, so only connections were tested."
        return
    yield f"{terms.NETWORK_MEASURES} {terms.ICC}"
    found = significant(tests)
    if found.empty:
        yield "No network measure shows an effect after correction."
        return
    several = tests["level"].nunique() > 1
    rows = [
        [
            row["cluster_name"]
            + ("" if pd.isna(row["other_name"]) else f" with {row['other_name']}"),
            row["measure"] + (f", {row['level']}" if several else ""),
            title_of(row["method"]),
            with_interval(row["estimate"], row["ci_low"], row["ci_high"], 3),
            number(row["n"], 0),
            number(row["t"], 1),
            "<0.001" if row["p_fwe"] < 0.001 else number(row["p_fwe"], 3),
            with_interval(row["icc"], row["icc_low"], row["icc_high"]),
        ]
        for row in found.head(_MOST_ROWS).to_dict("records")
    ]
    headings = [
        "Network",
        "Measure",
        "Networks",
        "Effect (95% interval)",
        "Subjects",
        "t",
        "Corrected p",
        "ICC (95% interval)",
    ]
    note = f"These are the strongest {_MOST_ROWS}." if len(found) > _MOST_ROWS else ""
    yield PageTable("Effects that survive correction", headings, rows, headings[1:3], note=note)


def _networks(
    contrast: ContrastResults, level: str | None, named: dict[str, str]
) -> Iterator[Picture]:
    tests = contrast.tests
    if tests.empty:
        return
    tests = tests[tests["method"] == tests["method"].iloc[-1]]
    height = 0.16 * tests["cluster_name"].nunique() + 0.1
    for measure in (name for name in effects.MEASURE_TITLES if name in set(tests["measure"])):
        sheet = Sheet(height + 0.8, NARROW)
        ax = sheet.axes(1.33, 0.22, 1.12, height)
        effects.plot_effects(contrast, measure, level=level, ax=ax)
        ax.locator_params(axis="x", nbins=3)
        for name in ax.texts:
            name.set_fontsize("small")
        caption = "Filled markers survive correction; the 95% intervals are not corrected."
        yield sheet.picture(
            "effects", effects.MEASURE_TITLES[measure], caption, desc=measure, **named
        )
    sheet = Sheet(4.6, 5.2)
    effects.plot_effect_matrix(contrast, level=level, ax=sheet.axes(1.4, 0.2, 3.65, 3))
    caption = "Within each network (the diagonal) and between each two. A dot survives correction."
    yield sheet.picture("effects", "Network by network", caption, desc="pairs", **named)


def _edges(contrast: ContrastResults, level: str | None, named: dict[str, str]) -> Iterator[Block]:
    edges = contrast.edges
    edges = edges[edges["level"] == level] if level else edges
    counts = {name: int((edges[name] <= SIGNIFICANT).sum()) for name in effects.CORRECTIONS}
    yield (
        f"Of single connections (edges), {counts['p_fwe']:,} survive family-wise correction and "
        f"{counts['q']:,} a false discovery rate (FDR) of {SIGNIFICANT}; {counts['p_nbs']:,} lie "
        "in linked sets that the network-based statistic finds, which tests a set only as a whole."
    )
    strictest = next((name for name, count in counts.items() if count), None)
    if strictest and effects.can_draw_edges(contrast):
        sheet = Sheet(2.9)
        effects.plot_edges(contrast, strictest, level, ax=sheet.axes(0.05, 0.25, WIDE - 0.3, 2.6))
        caption = "By the strictest correction that any survive, coloured by t."
        yield sheet.picture("edges", "Connections with an effect", caption, **named)


def _balance(contrast: ContrastResults) -> Iterator[Picture]:
    groups = contrast.balance.get("group")
    height = 1.2 if groups is None else 0.2 + 0.3 * groups.nunique()
    for figure in effects.known_balance_columns(contrast):
        sheet = Sheet(height + 0.55, NARROW)
        effects.plot_balance(contrast, figure, ax=sheet.axes(1.1, 0.08, 2.3, height))
        caption = "A dot a subject. A difference in this can pass for a difference in connectivity."
        heading = effects.BALANCE_TITLES[figure]
        yield sheet.picture("balance", heading, caption, desc=figure, contrast=contrast.label)
