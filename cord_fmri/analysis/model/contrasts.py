"""Testing contrasts on a group's results, and publishing what they show."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from cord_fmri.analysis.model import people
from cord_fmri.analysis.model.bootstrap import Resampling
from cord_fmri.analysis.model.covariates import Covariates
from cord_fmri.analysis.model.design import Design, build_design
from cord_fmri.analysis.model.formula import term_name
from cord_fmri.analysis.model.inference import adjusted_means, edge_tests, outcome_tests
from cord_fmri.analysis.model.outcomes import Outcomes
from cord_fmri.analysis.model.terms import is_factor
from cord_fmri.errors import InputError
from cord_fmri.files.stamps import code_stamp, digest
from cord_fmri.inputs.names import as_label
from cord_fmri.inputs.settings import Hypothesis
from cord_fmri.results.contrast import TEST_KEYS, ContrastResults
from cord_fmri.results.group import GroupResults
from cord_fmri.results.group_publishing import contrast_label, is_published, publish_contrast

_BYTES_A_VALUE = 2 * 4 + 1  # for each scan and edge: everybody's, the model's, and which are known
_BYTES_A_ROW = 1800  # of the table of edges, while it is written
_BYTES_A_HIT = 100  # for each edge that passes --nbs-p in a resample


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
            tables = _tables(design, outcomes, resampling, hypothesis.nbs_p)
            publish_contrast(group, label, tables, record, key)
        yield group.contrast(label)


def _tables(
    design: Design, outcomes: Outcomes, resampling: Resampling, nbs_p: float
) -> dict[str, pd.DataFrame]:
    if outcomes.memberships:
        local = {"vertices": outcomes.memberships.tests(design, resampling)}
    else:
        regions = outcomes.group.session().regions["name"].tolist()
        edges = design.modelled(outcomes.edges)
        local = {"edges": edge_tests(design, edges, regions, resampling, nbs_p)}
    keys = outcomes.measures.columns.to_frame(index=False)
    values = design.modelled(outcomes.measures.to_numpy(float))
    tests = outcome_tests(design, values, keys, resampling)
    return {
        "tests": tests.join(outcomes.reliability(design), TEST_KEYS),
        **local,
        "means": adjusted_means(design, values, keys),
        "sample": people.sample_table(design),
        "design": people.design_table(design),
        "balance": people.balance_table(design),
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
        "Levels": {name: people.people_by_level(values) for name, values in factors.items()},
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
    scans = len(outcomes.scans)
    if outcomes.memberships:
        count = int(outcomes.memberships.tested.sum())
        what = f"{count:,} memberships of vertices"
    else:
        regions = len(outcomes.group.session().regions)
        count, what = regions * (regions - 1) // 2, f"the edges of {regions:,} regions"
    tests = max(len(design.tests) for design in designs)
    hits = hypothesis.n_permutations * hypothesis.nbs_p
    per_edge = scans * _BYTES_A_VALUE + tests * _BYTES_A_ROW + hits * _BYTES_A_HIT
    if (needed := count * per_edge / 2**20) > megabytes:
        raise InputError(
            f"Testing {what} in {scans:,} scans needs {needed:,.0f} "
            f"MB, and {megabytes:,} MB are allowed. Raise --mem-mb, lower --nbs-p or "
            "--n-permutations, or use a coarser atlas."
        )
