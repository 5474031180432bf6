"""Coding a formula's terms and the covariates as the columns of a design matrix."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations, product
from math import prod

import numpy as np
import pandas as pd

from cord_fmri.analysis.model.formula import INTERCEPT, Term, Variable, parse_formula, term_name
from cord_fmri.analysis.model.variables import find_column
from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError, suggestion
from cord_fmri.inputs.names import column_name
from cord_fmri.inputs.participants import SESSION

MOST_COLUMNS = 200


@dataclass(frozen=True)
class Comparison:
    """A column of the design. For a factor it is a level minus the reference level."""

    column: str
    level: str | None = None
    reference: str | None = None
    meaning: str = "the mean change"  # what its estimate is, in words
    unit: float = 1.0  # the SD of its numbers, by which an effect is standardised


def model_terms(model: str, columns: Iterable[str], source: str) -> list[Term]:
    """The formula's terms under the columns' own spellings."""
    known = list(columns)
    terms = [
        tuple(_resolved(variable, known, source) for variable in term)
        for term in parse_formula(model)
    ]
    present = {_key(term) for term in terms}
    for term in terms:
        parts = [part for size in range(1, len(term)) for part in combinations(term, size)]
        parts += [(Variable(variable.column),) for variable in term if variable.form == "square"]
        if lacking := [part for part in parts if _key(part) not in present]:
            raise InputError(
                f"--model has {term_name(term)} without {term_name(lacking[0])}, whose effect it "
                f"would take up. Add {term_name(lacking[0])}."
            )
    return list({_key(term): term for term in terms}.values())


def tested_term(contrast: str, terms: list[Term], is_change: bool) -> Term:
    if contrast.strip().casefold() in (INTERCEPT, "1"):
        if not is_change:
            raise InputError(f"--contrast {INTERCEPT} tests the mean change, so needs --change.")
        return ()
    names = [term_name(term) for term in terms]
    if contrast in names:
        return terms[names.index(contrast)]
    asked = parse_formula(contrast, "--contrast")
    if len(asked) != 1:
        raise InputError(
            f'--contrast "{contrast}" is not one term. Put spaces between terms, and write an '
            "interaction as a:b."
        )
    if found := [term for term in terms if _key(term) == _key(asked[0])]:
        return found[0]
    known = [*names, INTERCEPT] if is_change else names
    raise InputError(f"--contrast {contrast} is no term of --model. {suggestion(contrast, known)}")


def coded(
    term: Term, values: Mapping[Variable, pd.Series], at: Mapping[Variable, str] | None = None
) -> dict[Comparison, Floats]:
    """Make a term's columns; with `at`, as if everybody had those levels.

    They are centred before they are multiplied, so that beside an interaction a term keeps its
    meaning: its effect in these people, not that at age 0 or at the first site.
    """
    parts = [_centred_columns(part, values[part], (at or {}).get(part)) for part in term]
    if prod(map(len, parts)) > MOST_COLUMNS:
        raise InputError(f"{term_name(term)} has over {MOST_COLUMNS} columns. Simplify --model.")
    columns = {}
    for chosen in product(*(part.items() for part in parts)):
        comparisons, factors = zip(*chosen, strict=True)
        combined = Comparison(
            ":".join(part.column for part in comparisons),
            ":".join(part.level for part in comparisons if part.level) or None,
            ":".join(part.reference for part in comparisons if part.reference) or None,
            " by ".join(f"({part.meaning})" for part in comparisons)
            if len(comparisons) > 1
            else comparisons[0].meaning,
            prod(part.unit for part in comparisons),
        )
        columns[combined] = np.prod(factors, axis=0)
    return columns


def is_factor(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def _resolved(variable: Variable, columns: Iterable[str], source: str) -> Variable:
    column = find_column(variable.column, columns, source)
    is_visit = (column, variable.form) == (SESSION, "factor")  # it is one anyway
    return Variable(column, "plain" if is_visit else variable.form)


def _centred_columns(
    variable: Variable, values: pd.Series, at: str | None
) -> dict[Comparison, Floats]:
    if not is_factor(values):
        slope = Comparison(variable.name, meaning=f"per unit of {variable.name}", unit=values.std())
        return {slope: (values - values.mean()).to_numpy()}
    reference, *levels = values.cat.categories
    columns = {}
    for level in levels:
        name, meaning = f"{variable.name}[{level}]", f"{level} minus {reference}"
        members = (values == level).to_numpy(float)
        assumed = members if at is None else np.full(len(values), level == at)
        columns[Comparison(name, level, reference, meaning)] = assumed - members.mean()
    return columns


def _key(term: Term) -> frozenset[str]:
    """Equal for two spellings of a term: a:b and b:a, or C(Site) and site."""
    return frozenset(column_name(variable.name) for variable in term)
