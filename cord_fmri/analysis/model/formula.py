"""A formula's terms, and the columns that they give a design.

Formulaic parses it and evaluates nothing: a variable is a column's name, alone or in a fixed form.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations, product
from math import prod

import numpy as np
import pandas as pd

from cord_fmri.analysis.model.variables import Variable, find_column, is_factor
from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError, suggestion
from cord_fmri.inputs.names import column_name
from cord_fmri.inputs.participants import SESSION

INTERCEPT = "intercept"
MOST_LETTERS, MOST_PRODUCTS, MOST_COLUMNS = 1000, 8, 200  # each * can double the number of terms
_COLUMN_NAME = r"(?:`([^`]+)`|([\w.]+))"
_FORMS = {
    "factor": re.compile(rf"\b(?:C|factor)\(\s*{_COLUMN_NAME}\s*\)"),
    "log": re.compile(rf"\b(?:np\.)?log\(\s*{_COLUMN_NAME}\s*\)"),
    "square": re.compile(rf"\bI\(\s*{_COLUMN_NAME}\s*(?:\*\*|\^)\s*2\s*\)"),
}
_GRAMMAR = (
    'Join columns with +, or with * for an interaction, as in "diagnosis * sex + age". A column '
    "may be written C(site), log(age) or I(age**2); put an unusual name between `backticks`."
)


Term = tuple[Variable, ...]  # several are an interaction, and none is the intercept


@dataclass(frozen=True)
class Comparison:
    """A column of the design. For a factor it is a level minus the reference level."""

    column: str
    level: str | None = None
    reference: str | None = None
    meaning: str = "the mean change"  # what its estimate is, in words
    unit: float = 1.0  # the SD of its numbers, by which an effect is standardised


def term_name(term: Term) -> str:
    return ":".join(variable.name for variable in term) or INTERCEPT


def parse_formula(text: str, option: str = "--model") -> list[Term]:
    """The terms besides the intercept, which every model has."""
    from formulaic import SimpleFormula
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    def refusal(cause: str) -> InputError:
        return InputError(f'{option} "{text[:200]}" {cause}. {_GRAMMAR}')

    if len(text) > MOST_LETTERS or text.replace("**", "").count("*") > MOST_PRODUCTS:
        raise refusal(f"has over {MOST_LETTERS:,} letters or {MOST_PRODUCTS} products")
    formula = text.strip().removeprefix("~")
    operators = formula
    for pattern in (*_FORMS.values(), re.compile(_COLUMN_NAME)):
        operators = pattern.sub("x", operators)
    if "~" in operators:
        raise refusal("has a left side. Leave it out: every measure is tested in turn")
    # Formulaic would read age-group as age without group, and age^2 as age.
    if unknown := re.search(r"\*\*|x\s*\(|[^x\s+*:()]", operators):
        raise refusal("calls a function" if "x" in unknown[0] else f'has "{unknown[0]}"')
    try:
        terms = SimpleFormula(DefaultFormulaParser().get_terms(formula).root)
    except (FormulaicError, SyntaxError, RecursionError) as error:
        raise refusal(f"cannot be read ({str(error).splitlines()[0].rstrip('.')})") from None
    found = [[(part.expr, part.eval_method.name) for part in term.factors] for term in terms]
    has_intercept = found[:1] == [[("1", "LITERAL")]]
    has_number = any(kind == "LITERAL" for term in found[1:] for _, kind in term)
    if has_number or not has_intercept:
        raise refusal("has a number, or no intercept")
    return [tuple(_variable(expression) for expression, _ in term) for term in found[1:]]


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


def _variable(expression: str) -> Variable:
    for form, pattern in _FORMS.items():
        if match := pattern.fullmatch(expression):
            return Variable(match[1] or match[2], form)
    return Variable(expression)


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
