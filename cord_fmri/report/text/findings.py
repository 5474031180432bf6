"""What a contrast found, in sentences that a paper could use. All come from its tables."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from cord_fmri.errors import counted
from cord_fmri.report.text import terms
from cord_fmri.report.text.words import (
    Row,
    joined,
    number,
    p_value,
    people,
    places_for,
    sentence,
    whose_networks,
    with_interval,
)
from cord_fmri.results.contrast import SIGNIFICANT, TEST_KEYS, ContrastResults

MEASURE, EDGE = ["measure", "cluster_name", "other_name"], ["node_a", "node_b"]
_MOST_GROUPS = 4
_MEASURES = {
    "within": "connectivity within {}",
    "between": "connectivity of {} with the others",
    "pair": "connectivity between {}",
    "membership": "membership of {}",
}


def ranked(tests: pd.DataFrame) -> pd.DataFrame:
    """Sort tests: significant ones first, then t tests before F tests, then by corrected p."""
    missed = ~(tests["p_fwe"] <= SIGNIFICANT)
    keys = tests.assign(missed=missed, omnibus=tests["estimate"].isna())
    return tests.loc[keys.sort_values(["missed", "omnibus", "p_fwe", "p"], kind="stable").index]


def headline(contrast: ContrastResults) -> tuple[str, str]:
    """The main finding in one sentence; and its size, with whatever else was found."""
    tests, size = ranked(contrast.tests), people(contrast.record["N"]) + _subset(contrast)
    also = _found_in_parts(contrast)
    if count := count_found(tests, MEASURE):
        (best,) = tests.head(1).to_dict("records")
        also = [counted(count - 1, "other measure")] * (count > 1) + also
        d = "" if pd.isna(best.get("d")) else f"standardised effect d = {number(best['d'])}, "
        figures = f"{d}corrected p {p_value(best['p_fwe'])}"
        detail = sentence(f"{figures}, in {people(best['n'])}{_subset(contrast)}.")
        rest = f" Also affected: {joined(also)}." if also else ""
        return f"{sentence(_claim(contrast, best))}.", detail + rest
    if also:
        lead = _vertex_claim(contrast) or (
            f"An effect of {effect_name(contrast)} was found in {joined(also)}."
        )
        rest = "; no measure of a whole network shows one" if len(tests) else ""
        return lead, f"This is after correction, in {size}{rest}."
    lead = f"No effect of {effect_name(contrast)} survives correction."
    return lead, f"It was tested in {size}, and an effect may have been missed."


def has_effect(contrast: ContrastResults) -> bool:
    return bool(count_found(contrast.tests, MEASURE) or _found_in_parts(contrast))


def finding(contrast: ContrastResults) -> str:
    """The result in full: what differs, which way, how much, in whom, and how reliably."""
    parts = [*(_of_edges(contrast) if contrast.has("edges") else _of_vertices(contrast))]
    measures = [*_of_measures(contrast)]
    only_parts = has_effect(contrast) and not count_found(contrast.tests, MEASURE)
    return " ".join([*parts, *measures] if only_parts else [*measures, *parts])


def adjustments(contrast: ContrastResults) -> Iterator[str]:
    """Say which covariates were added to the model automatically, and which were not modelled."""
    record = contrast.record
    if adjusted := record["AdjustedFor"]:
        parts = (
            name if columns[0].startswith(f"{name}[") else f"{name} ({', '.join(columns)})"
            for name, columns in adjusted.items()
        )
        yield f"The model was adjusted for {joined(parts)}."
    if contrast.balance["motion"].isna().all():
        yield "Head motion was not known, and so not adjusted for."
    if sites := record.get("SitesNotModelled"):
        yield f"The model did not include {joined(sites)}."
    if family := record.get("Family"):
        yield f"Relatives were allowed for, as {record['Families']:,} families named by {family}."


def effect_name(contrast: ContrastResults) -> str:
    """The tested term in words, such as "diagnosis" or "diagnosis by visit"."""
    if contrast.term == "intercept":
        return "the visit" if contrast.change else "the mean"
    name = " by ".join("visit" if part == "session" else part for part in contrast.term.split(":"))
    return f"{name} by visit" if contrast.change else name


def contrast_title(contrast: ContrastResults, among: Sequence[ContrastResults]) -> str:
    """The tested term in words, with the contrast's label if another tests the same term."""
    name = effect_name(contrast)
    return f"{name} ({contrast.label})" if [*map(effect_name, among)].count(name) > 1 else name


def effect_words(contrast: ContrastResults, level: str | None = None) -> str:
    """Say what an estimate means, such as "patient minus control"."""
    of_change = "session" in contrast.term.split(":") and len(contrast.levels) == 1
    return "difference in change" if of_change and ":" in contrast.term else contrast.meaning(level)


def parts_of(contrast: ContrastResults) -> str:
    """Name what was tested one by one, as its table is named."""
    return "edges" if contrast.has("edges") else "vertices"


def count_found(table: pd.DataFrame, keys: list[str], column: str = "p_fwe") -> int:
    """Count the measures or edges with an effect, each once however many rows test it."""
    return len(table[table[column] <= SIGNIFICANT].drop_duplicates(keys))


def networks_in(test: Row) -> list[str]:
    return [name for name in (test["cluster_name"], test["other_name"]) if not pd.isna(name)]


def measure_name(test: Row) -> str:
    """A tested measure in words, such as "connectivity within the Visual network"."""
    names = networks_in(test)
    where = " and ".join(names)
    if "network" not in where.lower():
        where = f"the {where} network{'s' * (len(names) > 1)}"
    return _MEASURES.get(test["measure"], f"the {test['measure']} of {{}}").format(where)


def means_of(contrast: ContrastResults, test: Row) -> list[dict[Any, Any]]:
    """The adjusted means of a test's measure, one row per level; none for a numeric term."""
    if (means := contrast.means) is None:
        return []
    wanted = ["" if pd.isna(test[key]) else test[key] for key in TEST_KEYS]
    return list(means[(means[TEST_KEYS].fillna("") == wanted).all(axis=1)].to_dict("records"))


def _claim(contrast: ContrastResults, test: Row) -> str:
    """Put a test's result into a clause without figures."""
    what, parts = measure_name(test), contrast.term.split(":")
    if pd.isna(test["estimate"]):
        return f"{what} differed with {effect_name(contrast)}"
    up, visits = test["estimate"] > 0, list(contrast.change)
    levels = [] if pd.isna(test["level"]) else [test["reference"], test["level"]]
    if "session" in parts and len(parts) == 1:
        visits, levels, parts = levels, [], ["intercept"]
    elif "session" in parts and len(parts) == 2 and all(x.count(":") == 1 for x in levels or " "):
        at = parts.index("session")
        visits = [level.split(":")[at] for level in levels]
        levels, parts = [level.split(":")[1 - at] for level in levels], [parts[1 - at]]
    period = " from visit {} to {}".format(*visits) if visits else ""
    if parts == ["intercept"]:
        verbs = ("fell", "rose") if visits else ("was below zero", "was above zero")
        return f"{what} {verbs[up]}{period}"
    what = f"the change in {what}{period}" if visits else what
    if len(parts) > 1:
        level = levels[1] if levels else None
        return f"{what} had a {'positive' if up else 'negative'} effect ({contrast.meaning(level)})"
    if not levels:
        return f"{what} {'rose' if up else 'fell'} with {parts[0]}"
    reference, level = (f"{parts[0]} {name}" if len(name) < 3 else name for name in levels)
    side = "higher" if up else "lower"
    return f"{what} was {side} in the {level} group than in the {reference} group"


def _of_measures(contrast: ContrastResults) -> Iterator[str]:
    tests = ranked(contrast.tests.dropna(subset="p"))
    if tests.empty:
        yield f"In {people(contrast.record['N'])}, no measure of a whole network was tested."
        return
    (best,), count = tests.head(1).to_dict("records"), count_found(tests, MEASURE)
    figures = (
        f"({_figures(contrast, best)}; p {p_value(best['p_fwe'])}, corrected family-wise for "
        f"{counted(len(tests), 'test')} of network measures)"
    )
    if count:
        yield f"In {_sample(contrast, best)}, {_claim(contrast, best)} {figures}."
    else:
        yield (
            f"In {_sample(contrast, best)}, no network measure showed an effect of "
            f"{effect_name(contrast)} after correction. The nearest was {measure_name(best)} "
            f"{figures}."
        )
    reliability = "its test-retest reliability is not known"
    if not pd.isna(best["icc"]):
        icc = with_interval(best["icc"], best["icc_low"], best["icc_high"])
        poor = ", which is poor" if best["icc"] < terms.POOR_ICC else ""
        reliability = f"its test-retest reliability (intraclass correlation) was {icc}{poor}"
    yield f"It was measured on {whose_networks(best['method'])}, and {reliability}."
    if count > 1:
        yield f"{sentence(counted(count - 1, 'other measure'))} also showed an effect."


def _sample(contrast: ContrastResults, test: Row) -> str:
    """The people in a test, with each group's number if nobody lacks its measure."""
    factors = set(contrast.term.split(":")) - {"session"}
    groups: dict[str, int] = next(
        (sizes for name, sizes in contrast.record["Levels"].items() if name in factors), {}
    )
    sizes = ", ".join(f"{count:,} {level}" for level, count in groups.items())
    told = len(groups) <= _MOST_GROUPS and sum(groups.values()) == test["n"]
    return people(test["n"]) + (f" ({sizes})" if told else "") + _subset(contrast)


def _subset(contrast: ContrastResults) -> str:
    return f" with {where}" if (where := contrast.record.get("Where")) else ""


def _figures(contrast: ContrastResults, test: Row) -> str:
    if pd.isna(test["estimate"]):
        return f"F = {number(test['F'], 1)}"
    places = places_for(test["ci_low"], test["ci_high"])
    estimate, low, high = (number(test[key], places) for key in ("estimate", "ci_low", "ci_high"))
    level = None if pd.isna(test["level"]) else test["level"]
    parts = [f"{effect_words(contrast, level)}: {estimate}, uncorrected 95% CI {low} to {high}"]
    if 0 < len(cells := means_of(contrast, test)) <= 2 * _MOST_GROUPS:
        means = (f"{number(cell['mean'], places)} for {_cell_name(cell)}" for cell in cells)
        parts.insert(0, f"adjusted mean{' change' * bool(contrast.change)} {joined(means)}")
    if not pd.isna(test.get("d")):
        parts.append(f"d = {number(test['d'])}; t({test['df']:.1f}) = {number(test['t'])}")
    return "; ".join(parts)


def _cell_name(cell: Row) -> str:
    visit: str | None = None if pd.isna(cell["session"]) else f"visit {cell['session']}"
    names = [name for name in (cell["group"], visit) if not pd.isna(name)]
    return " at ".join(names) or "everybody"


def _of_edges(contrast: ContrastResults) -> Iterator[str]:
    edges = contrast.edges.dropna(subset="p")
    if edges.empty:
        return
    single, loose = (count_found(edges, EDGE, column) for column in ("p_fwe", "q"))
    yield (
        f"Of {counted(len(edges.drop_duplicates(EDGE)), 'connection')}, {single or 'none'} "
        f"showed an effect after family-wise correction, and {loose or 'none'} at a false "
        f"discovery rate of {SIGNIFICANT}."
    )
    if linked := _linked_sets(edges):
        least = p_value(edges["p_nbs"].min())
        yield f"The network-based statistic found {linked}, as a whole (corrected p {least})."
    else:
        yield "The network-based statistic found no linked set of them."


def leading_vertices(contrast: ContrastResults) -> pd.DataFrame:
    """The vertex tests of the network with the strongest effect, preferring a significant gain."""
    tests = ranked(contrast.vertices.dropna(subset="t"))
    gains = tests[(tests["p_fwe"] <= SIGNIFICANT) & (tests["estimate"] > 0)]
    keys = tests[["cluster_name", "level"]].fillna("")
    first = (gains if len(gains) else tests).index[:1]
    return tests[(keys == keys.loc[first[0]]).all(axis=1)] if len(first) else tests


def _vertex_claim(contrast: ContrastResults) -> str:
    """Put a map's significant vertices into a sentence; empty if there are none, or for regions."""
    if contrast.has("edges"):
        return ""
    found = leading_vertices(contrast).query(f"p_fwe <= {SIGNIFICANT}")
    if found.empty:
        return ""
    side = found[found["estimate"] > 0] if (found["estimate"] > 0).any() else found
    row = side.to_dict("records")[0] | {"measure": "membership", "other_name": None}
    return f"At {counted(len(side), 'point')} of the cortex, {_claim(contrast, row)}."


def _of_vertices(contrast: ContrastResults) -> Iterator[str]:
    vertices = contrast.vertices
    if claim := _vertex_claim(contrast):
        yield claim
    if tested := vertices["vertex"].nunique():
        yield (
            f"Of {tested:,} points at which membership of a network was tested, "
            f"{count_found(vertices, ['vertex']) or 'none'} showed an effect after family-wise "
            "correction."
        )


def _found_in_parts(contrast: ContrastResults) -> list[str]:
    """Name the significant edges, or a map's significant vertices, as phrases with counts."""
    if not contrast.has("edges"):
        count = count_found(contrast.vertices, ["vertex"])
        return [f"{counted(count, 'point')} of the cortex"] if count else []
    edges = contrast.edges
    single = count_found(edges, EDGE)
    texts = [counted(single, "single connection") if single else "", _linked_sets(edges)]
    return [text for text in texts if text]


def _linked_sets(edges: pd.DataFrame) -> str:
    """Name the significant components. Several levels may find one set, so edges count once."""
    if not (count := count_found(edges, EDGE, "p_nbs")):
        return ""
    sets = edges[edges["p_nbs"] <= SIGNIFICANT].groupby(["level", "component"], dropna=False)
    kind = "a linked set" if sets.size().max() == count else "linked sets"
    return f"{kind} of {counted(count, 'connection')}"
