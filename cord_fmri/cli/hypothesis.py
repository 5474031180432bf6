"""The group level's --model and --contrast."""

import logging

from cord_fmri.analysis.model.contrasts import run_hypothesis
from cord_fmri.analysis.model.covariates import Covariates
from cord_fmri.analysis.model.formula import parse_formula
from cord_fmri.errors import InputError, counted
from cord_fmri.inputs.dataset import participants_table, with_raw_dataset
from cord_fmri.inputs.names import as_label
from cord_fmri.inputs.settings import Settings
from cord_fmri.report.text.model_methods import adjustments
from cord_fmri.results.contrast import ContrastResults, meanings
from cord_fmri.results.group import GroupResults
from cord_fmri.runner.scheduler import budget

_log = logging.getLogger(__name__)

LEAST_PERMUTATIONS, MOST_PERMUTATIONS = 19, 1_000_000  # with fewer, no p could reach 0.05


def check_hypothesis(settings: Settings) -> None:
    """Check what does not depend on the subjects, before any work."""
    hypothesis = settings.hypothesis
    if not hypothesis.model:
        return
    if not LEAST_PERMUTATIONS <= hypothesis.n_permutations <= MOST_PERMUTATIONS:
        raise InputError(
            f"--n-permutations must be from {LEAST_PERMUTATIONS} to {MOST_PERMUTATIONS:,}."
        )
    if hypothesis.contrast_name is not None and not as_label(hypothesis.contrast_name):
        raise InputError("--contrast-name goes into file names, so needs letters a-z or digits.")
    parse_formula(hypothesis.model)


def read_covariates(settings: Settings, subjects: list[str]) -> Covariates:
    """An unreadable participants file is an error only with --model or --participants-file."""
    root, given = settings.bids_dir, settings.hypothesis.participants_file
    datasets = [] if given else [root.parent] if root.is_file() else with_raw_dataset(root)
    try:
        return Covariates.read(given or participants_table(root), subjects, datasets)
    except InputError as error:
        if settings.hypothesis.model or given:
            raise
        _log.warning(f"Nothing shows whether earlier contrasts' covariates have changed. {error}")
        return Covariates(None, {})


def run_contrasts(
    settings: Settings, group: GroupResults, covariates: Covariates
) -> list[ContrastResults]:
    """Test each contrast, and print what its model was."""
    tested = []
    for contrast in run_hypothesis(group, settings.hypothesis, covariates, *budget(settings)):
        people = counted(contrast.record["N"], "subject")
        print(
            f"contrast-{contrast.label}: {meanings(contrast)}, in {people}.", *adjustments(contrast)
        )
        tested.append(contrast)
    return tested
