"""The condition of --where. Python parses it and nothing runs: only comparisons are understood."""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce

import pandas as pd

from cord_fmri.analysis.model.formula import MOST_LETTERS
from cord_fmri.analysis.model.variables import (
    find_column,
    level_key,
    levels,
    numbers,
    refuse_codes_for_missing,
)
from cord_fmri.errors import InputError, listing, suggestion
from cord_fmri.files.numerals import is_number
from cord_fmri.inputs.names import session_key
from cord_fmri.inputs.participants import ID, SESSION

_ORDER = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_MEMBERSHIP = {ast.Eq: True, ast.In: True, ast.NotEq: False, ast.NotIn: False}
_KEYS: dict[str, Callable[[str], str]] = {
    SESSION: session_key,
    ID: lambda label: level_key(label.removeprefix("sub-")),
}


def lacking(table: pd.DataFrame) -> pd.Series:
    """Say what each row lacks, as in "no age, site"; "" if nothing."""
    gaps = table.isna().to_numpy()
    words = [f"no {listing(table.columns[row])}" if row.any() else "" for row in gaps]
    return pd.Series(words, table.index)


class Condition:
    """A condition on the rows of a table of text, such as "age < 30 and site != 'UM_1'"."""

    def __init__(self, text: str, table: pd.DataFrame, source: str) -> None:
        self._text, self._table, self._source = text, table, source
        self.columns: dict[str, None] = {}  # those that it reads, in order
        self._quoted: list[str] = re.findall(r"`([^`]*)`", text)
        code = re.sub(r"`([^`]*)`", lambda name: f"_{self._quoted.index(name[1])}", text).strip()
        try:
            top = ast.parse(code if len(code) <= MOST_LETTERS else "", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self._refusal("cannot be read") from None
        self.reasons = pd.Series("", table.index)  # why each row fails; "" if it passes
        for part in (
            top.values if isinstance(top, ast.BoolOp) and isinstance(top.op, ast.And) else [top]
        ):
            truth, names = self._truth(part), self._names(part)
            shown = re.sub(r"\b_(\d+)\b", lambda name: self._name(name[0]), ast.unparse(part))
            reasons = lacking(table[names]).where(truth.isna(), f"fails {shown}")
            self.reasons = self.reasons.mask((self.reasons == "") & ~truth.fillna(False), reasons)
        for name in self.columns:
            passed = table[name][self.reasons == ""].dropna()
            if name not in _KEYS and passed.astype(str).map(is_number).all() and len(passed):
                refuse_codes_for_missing(numbers(passed, source), source)

    def _truth(self, node: ast.expr) -> pd.Series:
        """True, false, or missing where a row lacks what would decide it."""
        match node:
            case ast.BoolOp(join, parts):
                both = operator.and_ if isinstance(join, ast.And) else operator.or_
                return pd.Series(reduce(both, map(self._truth, parts)))
            case ast.UnaryOp(ast.Not(), part):
                return ~self._truth(part)
            case ast.Compare(first, signs, others):
                steps = map(self._compared, [first, *others], signs, others)
                return pd.Series(reduce(operator.and_, steps))
        raise self._refusal(f"has {ast.unparse(node)}, which is no comparison")

    def _compared(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> pd.Series:
        if not (names := self._names(left) + self._names(right)):
            raise self._refusal("compares no column")
        if type(sign) in _ORDER:
            truth = _ORDER[type(sign)](self._number(left), self._number(right))
        elif type(sign) in _MEMBERSHIP and isinstance(left, ast.Name):
            wanted = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
            truth = self._is_among(self._table[names[0]], wanted) == _MEMBERSHIP[type(sign)]
        else:
            raise self._refusal("needs a column on the left of ==, != or in")
        return pd.Series(truth, dtype="boolean").mask(self._table[names].isna().any(axis=1))

    def _is_among(self, cells: pd.Series, nodes: list[ast.expr]) -> pd.Series:
        wanted = [str(self._constant(node)) for node in nodes]
        texts = [*wanted, *cells.dropna().astype(str)]
        if cells.name not in _KEYS and all(map(is_number, texts)):
            return numbers(cells, self._source).isin(list(map(float, wanted)))
        key = _KEYS.get(str(cells.name), level_key)
        known = levels(cells.map(str, na_action="ignore"), self._source)
        keys = known.map(key, na_action="ignore")
        for level in wanted:
            if key(level) not in set(keys):
                advice = suggestion(level, known.dropna())
                raise InputError(f"--where: {cells.name} is {level!r} for nobody. {advice}")
        return keys.isin(list(map(key, wanted)))

    def _number(self, node: ast.expr) -> pd.Series | float:
        if isinstance(node, ast.Name):
            return numbers(self._table[self._names(node)[0]], self._source)
        if isinstance(value := self._constant(node), str):
            raise self._refusal(f"orders by {value!r}, which is not a number")
        return value

    def _constant(self, node: ast.expr) -> str | float:
        match node:
            case ast.Constant(str() | int() | float() as value):
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
                return -value
        raise self._refusal(f"has {ast.unparse(node)} where a number or 'quoted text' belongs")

    def _names(self, node: ast.expr) -> list[str]:
        found = [part.id for part in ast.walk(node) if isinstance(part, ast.Name)]
        source = f"--where takes a word without quotes for a column, but {self._source}"
        names = {find_column(self._name(name), self._table.columns, source): None for name in found}
        self.columns |= names
        return list(names)

    def _name(self, word: str) -> str:
        return {f"_{place}": name for place, name in enumerate(self._quoted)}.get(word, word)

    def _refusal(self, cause: str) -> InputError:
        return InputError(
            f'--where "{self._text[:200]}" {cause}. Compare columns by <, <=, >, >=, ==, != or in, '
            "and join comparisons by and, or and not, as in \"age < 30 and site != 'UM_1'\"."
        )
