"""The group level's --model and --contrast."""

import logging
from pathlib import Path

from cord_fmri.analysis.model.contrasts import run_hypothesis
from cord_fmri.analysis.model.covariates import Covariates
from cord_fmri.analysis.model.formula import parse_formula
from cord_fmri.analysis.model.nuisance import MEAN_FD, MINUTES_KEPT
from cord_fmri.errors import InputError, counted, listing
from cord_fmri.inputs.dataset import participants_table
from cord_fmri.inputs.settings import Settings
from cord_fmri.results.contrast import SIGNIFICANT, ContrastResults, meanings, significant
from cord_fmri.results.group import GroupResults
from cord_fmri.runner.scheduler import budget

_log = logging.getLogger(__name__)

LEAST_PERMUTATIONS, MOST_PERMUTATIONS = 19, 1_000_000  # with fewer, no p could reach 0.05
_MOST_ROWS_SHOWN = 10


def check_hypothesis(settings: Settings) -> None:
    """Check what does not depend on the subjects, before any work."""
    hypothesis = settings.hypothesis
    if not hypothesis.model:
        return
    if not LEAST_PERMUTATIONS <= hypothesis.n_permutations <= MOST_PERMUTATIONS:
        raise InputError(
            f"--n-permutations must be from {LEAST_PERMUTATIONS} to {MOST_PERMUTATIONS:,}."
        )
    columns = {variable.column for term in parse_formula(hypothesis.model) for variable in term}
    if (wanted := columns - {MEAN_FD, MINUTES_KEPT}) and not _participants_file(settings):
        raise InputError(
            f"--model needs {listing(sorted(wanted))}, but {settings.bids_dir} has no "
            "participants.tsv in or beside it. Give one with --participants-file."
        )


def read_covariates(settings: Settings, subjects: list[str]) -> Covariates:
    """An unreadable participants file is an error only with --model or --participants-file."""
    try:
        return Covariates.read(_participants_file(settings), subjects)
    except InputError as error:
        if settings.hypothesis.model or settings.hypothesis.participants_file:
            raise
        _log.warning(f"The network measures have no covariates beside them. {error}")
        return Covariates.read(None, subjects)


def run_contrasts(settings: Settings, group: GroupResults, covariates: Covariates) -> None:
    """Test each contrast on the group's published results, and print what it shows."""
    for results in run_hypothesis(group, settings.hypothesis, covariates, *budget(settings)):
        _summarise(results)


def _participants_file(settings: Settings) -> Path | None:
    return settings.hypothesis.participants_file or participants_table(settings.bids_dir)


def _summarise(results: ContrastResults) -> None:
    record, tests, edges = results.record, results.tests, results.edges
    count = counted(record["N"], "subject")
    print(f"\ncontrast-{results.label}: {meanings(results)}, in {count}")
    print(f"  Model: {results.model}")
    if record["AdjustedFor"]:
        print(f"  Also adjusted for: {listing(record['AdjustedFor'])}")
    for factor, counts in record["Levels"].items():
        print(f"  {factor}: {listing(f'{count} {level}' for level, count in counts.items())}")
    if results.left_out:
        print(f"  Left out: {listing(f'{who} ({why})' for who, why in results.left_out.items())}")
    found = significant(tests)
    print(f"  Network measures: {len(found)} of {tests['p'].count():,} at p_fwe <= {SIGNIFICANT}")
    if len(found):
        columns = ["method", "measure", "cluster_name", "other_name", "level", "estimate", "p_fwe"]
        shown = found[[*columns, "n", "icc"]].head(_MOST_ROWS_SHOWN).dropna(axis=1, how="all")
        print(shown.to_string(index=False, na_rep="", float_format="{:.3g}".format))
    passed = edges[["p_fwe", "q", "p_nbs"]] <= SIGNIFICANT
    components = edges["component"][passed["p_nbs"]].nunique()
    print(
        f"  Edges: {passed['p_fwe'].sum():,} of {edges['p'].count():,} at p_fwe <= {SIGNIFICANT}, "
        f"{passed['q'].sum():,} at q <= {SIGNIFICANT}, {counted(components, 'component')} at "
        f"p_nbs <= {SIGNIFICANT}"
    )
