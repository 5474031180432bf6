"""Testing contrasts on a group's published results, and publishing what they show."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

import pandas as pd

from cord_fmri.analysis.model.covariates import Covariates
from cord_fmri.analysis.model.design import Design, build_design
from cord_fmri.analysis.model.inference import (
    NBS_P,
    TEST_KEYS,
    edge_tests,
    measure_tests,
    nbs_threshold,
)
from cord_fmri.analysis.model.outcomes import Outcomes
from cord_fmri.analysis.model.permutation import Shuffling
from cord_fmri.errors import InputError
from cord_fmri.files.code_stamp import code_stamp
from cord_fmri.files.stamps import digest
from cord_fmri.inputs.participants import ID
from cord_fmri.inputs.settings import Hypothesis
from cord_fmri.results.contrast import ContrastResults
from cord_fmri.results.contrast_publishing import contrast_label, is_published, publish_contrast
from cord_fmri.results.group import GroupResults

# For each person and edge: everybody's values, the model's people's, and their residuals.
_BYTES_A_VALUE = 3 * 4
_BYTES_A_ROW = 1500  # of the table of edges, while it is written


def run_hypothesis(
    group: GroupResults,
    hypothesis: Hypothesis,
    covariates: Covariates,
    threads: int,
    megabytes: int,
) -> Iterator[ContrastResults]:
    """Each contrast's results. Every contrast is checked before any is tested."""
    if not hypothesis.model:
        return
    outcomes = Outcomes.of(group, hypothesis.change)
    table = covariates.table.loc[outcomes.people]
    source = str(covariates.path or "--model")
    designs = [
        build_design(hypothesis.model, contrast, table, outcomes.quality, source)
        for contrast in hypothesis.contrast
    ]
    _require_memory(outcomes, designs, megabytes)
    asked = hypothesis.random_seed
    seed = group.settings["random_seed"] if asked is None else asked
    shuffling = Shuffling(hypothesis.n_permutations, seed, threads)
    yield from _run_designs(outcomes, designs, covariates, shuffling)


def _run_designs(
    outcomes: Outcomes,
    designs: Sequence[Design],
    covariates: Covariates,
    shuffling: Shuffling,
) -> Iterator[ContrastResults]:
    """Test each design, unless the very same test is published already."""
    group = outcomes.group
    regions = group.session().regions["name"].tolist()
    measures = cache(outcomes.measures)
    edges = cache(lambda: outcomes.edges(len(regions)))
    for design in designs:
        label = contrast_label(design.contrast, outcomes.change)
        record = _record(design, outcomes) | covariates.record(design.covariates)
        record |= {"Permutations": shuffling.count, "RandomSeed": shuffling.seed}
        key = digest(record, group.record["Cohort"], code_stamp("analysis.model.contrasts"))
        if not is_published(group, label, key):
            values, icc = measures()
            rows = outcomes.people.get_indexer(design.matrix.index)
            tables = {
                "tests": measure_tests(design, values, shuffling).join(icc, list(TEST_KEYS)),
                "edges": edge_tests(design, edges()[rows], regions, shuffling),
                "design": _by_person(design.matrix),
                "balance": _by_person(design.people.assign(block=design.blocks + 1)),
            }
            publish_contrast(group, label, tables, record, key)
        yield group.contrast(label)


def _record(design: Design, outcomes: Outcomes) -> dict[str, Any]:
    return {
        "Contrast": design.contrast,
        "Terms": design.terms,
        "Change": outcomes.change,
        "Comparisons": [
            {name.capitalize(): value for name, value in asdict(comparison).items()}
            for comparison in design.comparisons
        ],
        "N": len(design.matrix),
        "Levels": design.levels,
        "LeftOut": dict(sorted((outcomes.left_out | design.left_out).items())),
        "AdjustedFor": design.adjusted_for,
        "Blocks": int(design.blocks.max()) + 1,
        "ComponentThreshold": {"p": NBS_P, "t": round(nbs_threshold(design), 6)},
    }


def _by_person(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename_axis(ID).reset_index()


def _require_memory(outcomes: Outcomes, designs: Sequence[Design], megabytes: int) -> None:
    people, regions = len(outcomes.people), len(outcomes.group.session().regions)
    comparisons = max(len(design.comparisons) for design in designs)
    per_edge = people * _BYTES_A_VALUE + comparisons * _BYTES_A_ROW
    if (needed := regions * (regions - 1) / 2 * per_edge / 2**20) > megabytes:
        raise InputError(
            f"Testing the edges of {regions:,} regions in {people:,} people needs {needed:,.0f} "
            f"MB, and {megabytes:,} MB are allowed. Raise --mem-mb, or use a coarser atlas."
        )
