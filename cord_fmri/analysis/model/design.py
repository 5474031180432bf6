"""The design matrix of one contrast: who is in it, its columns, and who may swap places."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cord_fmri.analysis.model.confounding import LEAST_IN_GROUP, Rivals, refuse_small_groups
from cord_fmri.analysis.model.formula import INTERCEPT, Term, Variable, term_name
from cord_fmri.analysis.model.nuisance import (
    MEAN_FD,
    MINUTES_KEPT,
    NuisanceCovariate,
    amount_of_data,
    exchangeable_blocks,
    head_motion,
    over_sessions,
    sites,
    spelling_in,
)
from cord_fmri.analysis.model.regression import LEAST_DF, Regressors, basis
from cord_fmri.analysis.model.terms import Comparison, coded, is_factor, model_terms, tested_term
from cord_fmri.analysis.model.variables import values_of
from cord_fmri.clustering.arrays import Integers
from cord_fmri.errors import InputError, counted, listing

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Design:
    contrast: str
    terms: list[str]  # those of the formula
    matrix: pd.DataFrame  # people x columns
    comparisons: list[Comparison]  # the tested columns
    adjusted_for: dict[str, list[str]]  # the columns for motion and for the amount of data
    blocks: Integers
    people: pd.DataFrame  # the contrast's `group` or `value`, `motion` and `minutes`
    levels: dict[str, dict[str, int]]  # how many people each factor has at each level
    left_out: dict[str, str]  # with the reason
    covariates: list[str]  # the columns of the participants file that it depends on

    def regressors(self, comparison: Comparison) -> Regressors:
        column = self.matrix.columns.tolist().index(comparison.column)
        return Regressors.split(self.matrix.to_numpy(float), column, self.blocks)


def build_design(
    model: str,
    contrast: str,
    covariates: pd.DataFrame,
    quality: Sequence[pd.DataFrame],
    source: str = "The participants file",
) -> Design:
    """Lay out the model for those people of `covariates` who have all that it needs.

    `quality` has `mean_fd` and `minutes_kept` by person: one table, or two for a change between
    sessions. `source` names the covariates' file in messages.
    """
    figures = [MEAN_FD, MINUTES_KEPT]
    quality = [table.reindex(covariates.index, columns=figures).astype(float) for table in quality]
    usable = covariates.copy()
    for name in figures:
        if spelling_in(name, covariates.columns) is None:
            usable[name] = over_sessions([table[name] for table in quality])
    terms = model_terms(model, usable.columns, source)
    tested = tested_term(contrast, terms, is_change=len(quality) == 2)
    values, left_out = _complete_values(terms, usable, source)
    covariates = covariates.drop(list(left_out))
    quality = [table.drop(list(left_out)) for table in quality]
    for variable in tested:
        if is_factor(values[variable]):
            refuse_small_groups(variable.name, values[variable])

    intercept = {Comparison(INTERCEPT): pd.Series(1.0, covariates.index)}
    by_term = {(): intercept, **{term: coded(term, values) for term in terms}}
    columns = {key.column: column for term in by_term.values() for key, column in term.items()}
    comparisons = list(by_term[tested])
    # The tested column, unless an interaction is tested. It is not also adjusted for.
    alone = [variable.column for variable in tested if len(tested) == 1]
    named = {variable.column for variable in values}
    motion = head_motion(quality, covariates, named, alone, source)
    amount = amount_of_data(quality, alone)
    from_file = {variable.name for variable in values if variable.column in covariates}
    matrix = _with_nuisance(pd.DataFrame(columns), [motion, amount], comparisons, from_file)
    _refuse_too_few(matrix)

    people = _contrast_values(tested, values, covariates.index)
    site_codes = sites(covariates, alone)
    rivals = Rivals(term_name(tested), matrix, comparisons)
    if tested:
        for name in site_codes.columns:
            rivals.refuse_site(name, site_codes[name], name in named)
    for nuisance in (motion, amount):
        rivals.refuse_nuisance(nuisance, people.get("group") if alone else None)
    others = [term for term in terms if term != tested]
    rivals.refuse_together(
        added=[name for name in matrix.columns if name not in columns],
        terms={term_name(term): [key.column for key in by_term[term]] for term in others},
    )

    # The noise of a change is that of both sessions.
    minutes = 1 / np.sum([1 / table[MINUTES_KEPT] for table in quality], axis=0)
    if MINUTES_KEPT in alone:  # people must swap places across the very thing that is tested
        minutes = np.zeros_like(minutes)
    adjusting = [nuisance for nuisance in (motion, amount) if not nuisance.columns.empty]
    factors = {variable.name: column for variable, column in values.items() if is_factor(column)}
    used = {*named, *site_codes, motion.values.name}
    return Design(
        contrast=term_name(tested),
        terms=[term_name(term) for term in terms],
        matrix=matrix,
        comparisons=comparisons,
        adjusted_for={nuisance.words: nuisance.columns.columns.tolist() for nuisance in adjusting},
        blocks=exchangeable_blocks(site_codes.to_numpy(np.int64), minutes),
        people=people.assign(motion=motion.values, minutes=amount.values),
        levels={name: _counts(column) for name, column in factors.items()},
        left_out=left_out,
        covariates=[name for name in covariates.columns if name in used],
    )


def _complete_values(
    terms: Sequence[Term], covariates: pd.DataFrame, source: str
) -> tuple[dict[Variable, pd.Series], dict[str, str]]:
    """Each variable's values for the people who have them all, and what the others lack."""
    variables = list(dict.fromkeys(variable for term in terms for variable in term))
    gaps = covariates[list(dict.fromkeys(variable.column for variable in variables))].isna()
    incomplete = gaps.any(axis=1)
    left_out = {
        str(person): f"no {listing(row.index[row])}" for person, row in gaps[incomplete].iterrows()
    }
    lacking = "; ".join(
        f"{name}: {listing(gaps.index[gap], 30)}" for name, gap in gaps.items() if gap.any()
    )
    if (kept := len(covariates) - len(left_out)) <= LEAST_IN_GROUP:
        raise InputError(
            f"The model has {counted(kept, 'subject')}, too few to test."
            + (f" {source} has no value for {lacking}." if lacking else "")
        )
    if left_out:
        _log.warning(f"{counted(len(left_out), 'subject')} left out, with no value for {lacking}.")
    complete = covariates[~incomplete]
    values = {
        variable: values_of(variable, complete[variable.column], source) for variable in variables
    }
    return values, left_out


def _with_nuisance(
    matrix: pd.DataFrame,
    nuisances: Sequence[NuisanceCovariate],
    comparisons: Sequence[Comparison],
    from_file: Collection[str],
) -> pd.DataFrame:
    """Add each column that the untested ones do not imply, as a site may imply its scan length.

    None replaces a column of its name that the formula took from the participants file.
    """

    def rank(table: pd.DataFrame) -> int:
        untested = table.drop(columns=[comparison.column for comparison in comparisons])
        return int(basis(untested.to_numpy(float)).shape[1])

    for nuisance in nuisances:
        for name in (name for name in nuisance.columns if name not in from_file):
            extended = matrix.assign(**{str(name): nuisance.columns[name]})
            if name in matrix or rank(extended) > rank(matrix):
                matrix = extended
    return matrix


def _refuse_too_few(matrix: pd.DataFrame) -> None:
    needed = basis(matrix.to_numpy(float)).shape[1] + LEAST_DF
    if len(matrix) < needed:
        raise InputError(
            f"The model has {len(matrix)} subjects, and needs at least {needed} for its columns "
            f"({listing(matrix.columns)}). Add subjects, or take terms out of --model."
        )


def _contrast_values(
    tested: Term, values: Mapping[Variable, pd.Series], people: pd.Index
) -> pd.DataFrame:
    """What to set motion and the amount of data against: the contrast's factor, or its number."""
    kinds = {"group" if is_factor(values[part]) else "value": values[part] for part in tested[::-1]}
    return pd.DataFrame(kinds, people)


def _counts(factor: pd.Series) -> dict[str, int]:
    return {level: int((factor == level).sum()) for level in factor.cat.categories}
