"""Testing contrasts on a group's results, and publishing what they show."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from cord_fmri.analysis.model import tables
from cord_fmri.analysis.model.bootstrap import Resampling
from cord_fmri.analysis.model.covariates import Covariates
from cord_fmri.analysis.model.design import Design, build_design
from cord_fmri.analysis.model.formula import parse_formula, term_name
from cord_fmri.analysis.model.outcomes import Outcomes
from cord_fmri.analysis.model.variables import is_factor
from cord_fmri.errors import InputError
from cord_fmri.files.stamps import code_stamp, digest
from cord_fmri.inputs.names import as_label
from cord_fmri.inputs.settings import Hypothesis
from cord_fmri.results.contrast import TEST_KEYS, ContrastResults
from cord_fmri.results.group import GroupResults
from cord_fmri.results.group_publishing import contrast_label, is_published, publish_contrast

LEAST_PERMUTATIONS, MOST_PERMUTATIONS = 19, 1_000_000  # with fewer, no p could reach 0.05
_BYTES_A_VALUE = 2 * 4 + 1  # for each scan and edge: everybody's, the model's, and which are known
_BYTES_A_ROW = 1800  # of the table of edges, while it is written
_BYTES_A_HIT = 100  # for each edge that passes --nbs-p in a resample


def check_hypothesis(hypothesis: Hypothesis) -> None:
    """Check what does not depend on the subjects, before any work."""
    if not hypothesis.model:
        return
    if not LEAST_PERMUTATIONS <= hypothesis.n_permutations <= MOST_PERMUTATIONS:
        raise InputError(
            f"--n-permutations must be from {LEAST_PERMUTATIONS} to {MOST_PERMUTATIONS:,}."
        )
    if hypothesis.contrast_name is not None and not as_label(hypothesis.contrast_name):
        raise InputError("--contrast-name goes into file names, so needs letters a-z or digits.")
    parse_formula(hypothesis.model)


def run_hypothesis(
    group: GroupResults,
    hypothesis: Hypothesis,
    covariates: Covariates,
    threads: int,
    megabytes: int,
) -> Iterator[ContrastResults]:
    """Test each contrast that is not published already. All are checked before any is tested."""
    if not hypothesis.model:
        return
    outcomes = Outcomes(group)
    source = str(
        covariates.path or "The input has no participants.tsv (see --participants-file), so it"
    )
    table = covariates.of(outcomes.scans.index.tolist(), outcomes.own_labels())
    designs = [
        build_design(hypothesis, contrast, table, outcomes.scans, source)
        for contrast in hypothesis.contrast
    ]
    _require_memory(outcomes, designs, hypothesis, megabytes)
    asked = hypothesis.random_seed
    seed = group.settings["random_seed"] if asked is None else asked
    resampling = Resampling(hypothesis.n_permutations, seed, threads)
    for design in designs:
        record = _record(design, hypothesis, covariates)
        record["RandomSeed"] = seed
        label = contrast_label(record["Contrast"], record["Change"])
        if name := as_label(hypothesis.contrast_name or ""):
            label = name + (label[0].upper() + label[1:] if designs[1:] else "")
        key = digest(record, group.record["Cohort"], code_stamp())
        if not is_published(group, label, key):
            found = _tables(design, outcomes, resampling, hypothesis.nbs_p)
            publish_contrast(group, label, found, record, key)
        yield group.contrast(label)


def _tables(
    design: Design, outcomes: Outcomes, resampling: Resampling, nbs_p: float
) -> dict[str, pd.DataFrame]:
    places, keys = outcomes.places, outcomes.measures.columns.to_frame(index=False)
    measures = design.modelled(outcomes.measures.to_numpy(float))
    tests = tables.outcome_tests(design, measures, keys, resampling)
    values, edge_p = design.modelled(places.values), nbs_p if places.graph else 0
    by_place = tables.outcome_tests(design, values, places.keys, resampling, places.graph, edge_p)
    return {
        "tests": tests.join(outcomes.reliability(design), TEST_KEYS),
        places.output: by_place,
        "means": tables.adjusted_means(design, measures, keys),
        "sample": tables.sample_table(design),
        "design": tables.design_table(design),
        "balance": tables.balance_table(design),
    }


def _record(design: Design, hypothesis: Hypothesis, covariates: Covariates) -> dict[str, Any]:
    factors = {part.name: values for part, values in design.values.items() if is_factor(values)}
    motion = design.motion.sessions[0]
    return {
        "Contrast": term_name(design.tested),
        "Terms": list(map(term_name, design.terms)),
        "Change": design.sample.visits if hypothesis.change else [],
        "Visits": design.sample.visits,
        "WithinPeople": design.model.within or bool(hypothesis.change),
        "Where": hypothesis.where,
        "Comparisons": [
            {name.capitalize(): value for name, value in vars(comparison).items() if name != "unit"}
            for comparison in design.comparisons
        ],
        "Reference": {name: values.cat.categories[0] for name, values in factors.items()},
        "N": design.matrix.index.nunique(),
        "Scans": sum(map(len, design.sample.rows)),
        "Levels": {name: tables.people_by_level(values) for name, values in factors.items()},
        "LeftOut": design.sample.left_out,
        "Family": design.family,
        "Families": int(design.model.clusters.max()) + 1,
        "Motion": motion.name if motion.notna().any() else None,
        "AdjustedFor": design.adjusted_for,
        "SitesNotModelled": design.other_sites,
        "ParticipantsFile": covariates.path and covariates.path.name,
        "Covariates": covariates.digests(design.covariates),
        "Unasked": covariates.unasked,
        "Permutations": hypothesis.n_permutations,
        "ComponentThreshold": {"p": hypothesis.nbs_p},
    }


def _require_memory(
    outcomes: Outcomes, designs: Sequence[Design], hypothesis: Hypothesis, megabytes: int
) -> None:
    scans, places = len(outcomes.scans), outcomes.places
    tests = max(len(design.tests) for design in designs)
    hits = hypothesis.n_permutations * hypothesis.nbs_p
    per_edge = scans * _BYTES_A_VALUE + tests * _BYTES_A_ROW + hits * _BYTES_A_HIT
    if (needed := len(places.keys) * per_edge / 2**20) > megabytes:
        raise InputError(
            f"Testing {places.words} in {scans:,} scans needs {needed:,.0f} "
            f"MB, and {megabytes:,} MB are allowed. Raise --mem-mb, lower --nbs-p or "
            "--n-permutations, or use a coarser atlas."
        )
