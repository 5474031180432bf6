"""A formula's terms. Formulaic parses it and evaluates nothing: a variable is a column's name,
alone or in one of three fixed forms."""

import re
from dataclasses import dataclass

from cord_fmri.errors import InputError

INTERCEPT = "intercept"
MOST_LETTERS, MOST_PRODUCTS = 1000, 8  # each * can double the number of terms
_COLUMN_NAME = r"(?:`([^`]+)`|([\w.]+))"
_FORMS = {
    "factor": re.compile(rf"\b(?:C|factor)\(\s*{_COLUMN_NAME}\s*\)"),
    "log": re.compile(rf"\b(?:np\.)?log\(\s*{_COLUMN_NAME}\s*\)"),
    "square": re.compile(rf"\bI\(\s*{_COLUMN_NAME}\s*(?:\*\*|\^)\s*2\s*\)"),
}
_NAME_BY_FORM = {
    "plain": "{}",
    "factor": "{}",
    "log": "log({})",
    "square": "I({}**2)",
}
_GRAMMAR = (
    'Join columns with +, or with * for an interaction, as in "diagnosis * sex + age". A column '
    "may be written C(site), log(age) or I(age**2); put an unusual name between `backticks`."
)


@dataclass(frozen=True)
class Variable:
    column: str
    form: str = "plain"  # a key of _NAME_BY_FORM; a plain one is whatever its column suggests

    @property
    def name(self) -> str:
        return _NAME_BY_FORM[self.form].format(self.column)


Term = tuple[Variable, ...]  # several are an interaction, and none is the intercept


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


def _variable(expression: str) -> Variable:
    for form, pattern in _FORMS.items():
        if match := pattern.fullmatch(expression):
            return Variable(match[1] or match[2], form)
    return Variable(expression)
