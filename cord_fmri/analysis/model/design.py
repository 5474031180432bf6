"""The design of one contrast: who is in it, its columns, and which of its rows belong together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from cord_fmri.analysis.model import confounding
from cord_fmri.analysis.model.effects import Measurements
from cord_fmri.analysis.model.formula import (
    INTERCEPT,
    Comparison,
    Term,
    coded,
    model_terms,
    term_name,
    tested_term,
)
from cord_fmri.analysis.model.nuisance import (
    MEAN_FD,
    MINUTES_KEPT,
    Nuisance,
    amount_of_data,
    beyond,
    head_motion,
    motion_columns,
    over_sessions,
    sites,
)
from cord_fmri.analysis.model.sample import Sample, choose_sample, families
from cord_fmri.analysis.model.sandwich import Model, basis, without
from cord_fmri.analysis.model.variables import Variable, is_factor, values_of, with_reference
from cord_fmri.errors import InputError, suggestion
from cord_fmri.inputs.names import column_name
from cord_fmri.inputs.participants import ID, SESSION
from cord_fmri.inputs.settings import Hypothesis

# A covariate that varies by visit is estimated within people if it changes in this share of them,
# and if no more than this share of its variance lies between them.
_LEAST_CHANGING, _MOST_BETWEEN = 0.25, 0.99


@dataclass(frozen=True)
class Design:
    """A row is a scan, or with --change a person. Tables are indexed by `participant_id`."""

    tested: Term
    terms: list[Term]
    values: dict[Variable, pd.Series]  # of the formula's variables
    formula: pd.DataFrame  # its columns
    matrix: pd.DataFrame  # those, and what was added unasked
    model: Model
    comparisons: list[Comparison]  # the tested columns
    sample: Sample
    motion: Nuisance
    amount: Nuisance
    adjusted_for: dict[str, list[str]]  # the added columns, by what they stand for
    family: str | None  # the column that tells who is related
    other_sites: list[str]  # columns of sites that the model lacks
    covariates: list[str]  # the columns of the participants file that it depends on

    @property
    def factors(self) -> list[Variable]:
        """The tested term's factors."""
        return [variable for variable in self.tested if is_factor(self.values[variable])]

    @property
    def tests(self) -> list[list[int]]:
        """The place of each tested column; then, if there are several, of them all."""
        places = [list(self.matrix).index(comparison.column) for comparison in self.comparisons]
        return [[place] for place in places] + [places] * (len(places) > 1)

    def modelled(self, values: Measurements) -> Measurements:
        """Turn scans x outcomes into the design's rows x outcomes."""
        return over_sessions([values[rows] for rows in self.sample.rows])

    def cells(self) -> dict[tuple[str, ...], pd.Series]:
        """The design's mean row if everybody had one mix of the tested levels, for each mix."""
        cells = {}
        for levels in product(*(self.values[factor].cat.categories for factor in self.factors)):
            at = dict(zip(self.factors, levels, strict=True))
            means = _formula_matrix(self.terms, self.values, self.matrix.index, at).mean()
            cells[levels] = means.reindex(self.matrix.columns, fill_value=0)
        return cells if self.factors or not self.tested else {}


def build_design(
    hypothesis: Hypothesis,
    contrast: str,
    covariates: pd.DataFrame,
    scans: pd.DataFrame,
    source: str = "The participants file",
) -> Design:
    """Lay out the model for the scans that have all that it needs, or refuse it with the cause.

    Both tables have a row a scan, indexed by person. `covariates` holds text, and `source` names
    its file. `scans` has `session` ("" without a label), `mean_fd` and `minutes_kept`.
    """
    table = _with_own_columns(covariates, scans)
    terms = model_terms(hypothesis.model or "1", table.columns, source)
    tested = tested_term(contrast, terms, is_change=bool(hypothesis.change))
    variables = list(dict.fromkeys(variable for term in terms for variable in term))
    named = list(dict.fromkeys(variable.column for variable in variables))
    sample = choose_sample(hypothesis, named, table, scans, source)
    stated, own = ([whole.iloc[rows] for rows in sample.rows] for whole in (covariates, scans))
    chosen = table.iloc[sample.rows[0]].copy()
    for name in table.select_dtypes(float):  # our own figures, of which a change takes the change
        chosen[name] = over_sessions([table[name].to_numpy()[rows] for rows in sample.rows])
    values = _values(variables, chosen, sample, dict(hypothesis.reference), source)
    for variable in (variable for variable in tested if is_factor(values[variable])):
        confounding.refuse_small_groups(variable.name, values[variable])

    formula = _formula_matrix(terms, values, chosen.index)
    comparisons = list(coded(tested, values)) if tested else [Comparison(INTERCEPT)]
    columns = formula[[comparison.column for comparison in comparisons]]
    family, clusters = families(hypothesis.family, stated[0], source)
    within = _is_within_people(tested, columns, formula)
    model = Model(formula.to_numpy(), pd.factorize(chosen.index)[0], clusters, within)

    # The tested variable is not also adjusted for, unless an interaction is tested.
    alone = [variable.column for variable in tested if len(tested) == 1]
    motion, amount = head_motion(own, stated, named, alone, source), amount_of_data(own, alone)
    rivals = confounding.Rivals(term_name(tested), columns, model.centred)
    additions, other_sites = {part.words: part.columns for part in (motion, amount)}, []
    for name, members in sites(stated[0], alone).items() if tested else ():
        rivals.refuse_if_explained(name, members)
        if name not in named and rivals.go_with(members):
            additions[name] = members
        elif name not in named and not within:
            other_sites.append(name)
    groups = values[tested[0]] if alone and is_factor(values[tested[0]]) else None
    for nuisance in (motion, amount):
        rivals.refuse_nuisance(nuisance, groups)
    of_sites = [additions[name] for name in additions.keys() - {motion.words, amount.words}]
    untested = np.hstack([formula.drop(columns=columns.columns), *of_sites])
    additions[amount.words] = beyond(untested, amount, model.centred)
    matrix = _with_added(formula, additions, columns.columns, model)
    model = replace(model, matrix=matrix.to_numpy(float))
    own_terms = {term_name(term): [key.column for key in coded(term, values)] for term in terms}
    rivals.refuse_together(own_terms, formula, matrix)
    confounding.refuse_small_design(model, list(matrix.columns), list(columns.columns))

    adjusted = {
        words: list(added.columns.intersection(matrix.columns))
        for words, added in additions.items()
    }
    used = {*named, *sample.columns, *additions, family, motion.sessions[0].name}
    return Design(
        *(tested, terms, values, formula, matrix, model, comparisons, sample, motion, amount),
        {words: names for words, names in adjusted.items() if names},
        *(family, other_sites, [name for name in covariates.columns if name in used]),
    )


def _is_within_people(tested: Term, columns: pd.DataFrame, formula: pd.DataFrame) -> bool:
    """Whether a term is about change. A diagnosis is not, though a few people convert; nor is age,
    where `session` explains all that it changes by."""
    people = columns.groupby(level=ID)
    varies = (people.nunique().max(axis=1) > 1)[people.size() > 1]
    if not varies.any() or Variable(SESSION) in tested:
        return bool(varies.any())
    others = basis(formula.drop(columns=columns.columns).to_numpy())
    left = pd.DataFrame(without(others, columns.to_numpy()), columns.index)
    between = left.groupby(level=ID).transform("mean").var().sum() / left.var().sum()
    return bool(varies.mean() >= _LEAST_CHANGING and between <= _MOST_BETWEEN)


def _with_own_columns(covariates: pd.DataFrame, scans: pd.DataFrame) -> pd.DataFrame:
    """Add what a formula or a condition may name besides the file's columns."""
    own = {name: scans[name] for name in (MEAN_FD, MINUTES_KEPT)}
    known = [own[MEAN_FD], *(covariates[name] for name in motion_columns(covariates))]
    own["motion"] = max(known, key=pd.Series.count)
    taken = set(map(column_name, covariates.columns))
    table = covariates.assign(**{name: own[name] for name in own if name not in taken})
    labels = {ID: scans.index.to_numpy(object)}
    if SESSION not in taken or scans.index.has_duplicates:
        table = table.loc[:, table.columns.map(column_name) != SESSION]
        labels[SESSION] = scans[SESSION].mask(scans[SESSION] == "").to_numpy(object)
    return table.assign(**labels)


def _values(
    variables: Sequence[Variable],
    table: pd.DataFrame,
    sample: Sample,
    references: Mapping[str, str],
    source: str,
) -> dict[Variable, pd.Series]:
    wanted, values = {column_name(name): level for name, level in references.items()}, {}
    for variable in variables:
        cells, level = table[variable.column], wanted.get(column_name(variable.column))
        if variable.column == SESSION and set(cells) == set(sample.visits) and sample.visits[1:]:
            level = (level or sample.visits[0]).removeprefix("ses-")
            values[variable] = cells.astype(pd.CategoricalDtype(sample.visits))
        else:
            coded_as = Variable(variable.column, "factor") if level else variable
            values[variable] = values_of(coded_as, cells, source)
        if is_factor(values[variable]):
            values[variable] = with_reference(values[variable], level)
    known = {column_name(variable.column) for variable in variables}
    for name in wanted.keys() - known:
        raise InputError(f"--reference: {name} is not in --model. {suggestion(name, known)}")
    return values


def _formula_matrix(
    terms: Sequence[Term],
    values: Mapping[Variable, pd.Series],
    rows: pd.Index,
    at: Mapping[Variable, str] | None = None,
) -> pd.DataFrame:
    columns = {
        key.column: column for term in terms for key, column in coded(term, values, at).items()
    }
    return pd.DataFrame({INTERCEPT: np.ones(len(rows))} | columns, rows)


def _with_added(
    matrix: pd.DataFrame, additions: Mapping[str, pd.DataFrame], tested: pd.Index, model: Model
) -> pd.DataFrame:
    """Add each column that the untested ones do not imply, as a site may imply its scan length."""

    def rank(table: pd.DataFrame) -> int:
        untested = replace(model, matrix=table.drop(columns=tested).to_numpy(float))
        return int(basis(untested.regressors).shape[1])

    for name, column in (item for added in additions.values() for item in added.items()):
        if name not in matrix and rank(more := matrix.assign(**{str(name): column})) > rank(matrix):
            matrix = more
    return matrix
