"""What every model allows for unasked: head motion, the amount of data, and unbalanced sites."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.analysis.model.sandwich import basis, without
from cord_fmri.analysis.model.variables import (
    SITE_WORDS,
    is_mostly_numbers,
    level_key,
    names_one_of,
    numbers,
    refuse_codes_for_missing,
)
from cord_fmri.clustering.arrays import Floats
from cord_fmri.inputs.names import column_name

MEAN_FD, MINUTES_KEPT = "mean_fd", "minutes_kept"  # our own figures for a session
_INVERSE_MINUTES = f"1/{MINUTES_KEPT}"
_MOTION_WORDS = {"motion", "fd", "meanfd", "displacement"}
_QUALIFIERS = {"func", "head", "mean", "avg", "average", "framewise", "mm", "power", "jenkinson"}
_SAME_AMOUNT = 1.02  # the longest over the shortest, up to which scans count as equally long
# From this ratio, and with this many scans, the effect of the amount is given a second term.
_CURVED_AMOUNT, _SCANS_FOR_CURVE = 1.5, 30
_Values = TypeVar("_Values", pd.Series, NDArray[Any])


@dataclass(frozen=True)
class Nuisance:
    """A figure for each scan, and the columns that adjust for it: none if it does not vary."""

    words: str
    sessions: list[pd.Series]  # one, or the two of a change
    columns: pd.DataFrame

    @property
    def values(self) -> pd.Series:
        return over_sessions(self.sessions)


def over_sessions(values: Sequence[_Values]) -> _Values:
    """What is modelled of a figure: the one session's, or the second's minus the first's."""
    return values[0] if len(values) == 1 else values[1] - values[0]


def motion_columns(covariates: pd.DataFrame) -> list[str]:
    """The columns such as `motion` or `func_mean_fd` that hold numbers."""
    return [
        name
        for name in covariates.columns
        if is_motion(name) and is_mostly_numbers(covariates[name])
    ]


def head_motion(
    scans: Sequence[pd.DataFrame],
    covariates: Sequence[pd.DataFrame],
    named: Collection[str],
    tested: Collection[str],
    source: str,
) -> Nuisance:
    """Our own mean displacement, or the participants file's where that is known for more scans.

    A `mean_fd` of the file that the formula has `named` replaces ours. Where people have several
    visits, a figure for each visit comes before one figure a person.
    """
    own = [table[MEAN_FD] for table in scans]
    needless = all(table.notna().all() for table in own) and pd.concat(own).nunique() > 1
    names = [name for name in motion_columns(covariates[0]) if name in named or not needless]
    stated = [[numbers(table[name], source) for table in covariates] for name in names]
    namesakes = [name for name in names if name in named and column_name(name) == MEAN_FD]

    def merit(sessions: list[pd.Series]) -> tuple[bool, bool, bool, int]:
        values = pd.concat(sessions)
        is_namesake = sessions is not own and values.name in namesakes
        by_visit = values.groupby(level=0).nunique().max() > 1
        return values.nunique() > 1, by_visit, is_namesake, values.count()

    sessions = max([own, *stated], key=merit)
    known, by_visit = merit(sessions)[:2]
    name, values, words = str(sessions[0].name), sessions[0], "head motion"
    if sessions is not own:
        refuse_codes_for_missing(pd.concat(sessions).dropna(), source)
    elif namesakes:
        name = f"own({name})"
    if len(sessions) == 2 and by_visit:  # not centred, since no change is the value to adjust to
        name, words = f"change({sessions[0].name})", f"the change in {words}"
        values = over_sessions(sessions)
    else:
        sessions, values = sessions[:1], values - values.mean()
    columns = {name: values} if known and not any(map(is_motion, tested)) else {}
    return Nuisance(words, sessions, _filled(columns, values.index))


def amount_of_data(scans: Sequence[pd.DataFrame], tested: Collection[str]) -> Nuisance:
    """Noise and its biases fall as 1 / time; how well networks are found levels off more slowly."""
    minutes = [table[MINUTES_KEPT] for table in scans]
    span = pd.concat(minutes).max() / pd.concat(minutes).min()
    forms = {}
    if span > _SAME_AMOUNT and MINUTES_KEPT not in tested:
        forms[_INVERSE_MINUTES] = [1 / session for session in minutes]
        if span > _CURVED_AMOUNT and len(minutes[0]) >= _SCANS_FOR_CURVE:
            forms[f"log({MINUTES_KEPT})"] = [session.map(np.log) for session in minutes]
    columns = {
        name: over_sessions(form) if form[1:] else form[0] - form[0].mean()
        for name, form in forms.items()
    }
    words = "the change in the amount of data" if minutes[1:] else "the amount of data"
    return Nuisance(words, minutes, _filled(columns, minutes[0].index))


def beyond(known: Floats, amount: Nuisance, centred: Callable[[Floats], Floats]) -> pd.DataFrame:
    """The amount's columns that still vary once `known` ones, and those before them, are fitted.

    Where each site has its own length, a needless column would fit, and so remove from the test,
    just the few people who lost a volume.
    """
    kept = amount.columns.iloc[:, :0]
    for name, column in amount.columns.items():
        fitted = basis(centred(np.hstack([known, kept])))
        left = without(fitted, centred(column.to_numpy(float)[:, None]))[:, 0]
        shares = left * np.max(amount.sessions, axis=0) if name == _INVERSE_MINUTES else left
        # Zero is in the range, since a change that everybody shares confounds the mean change.
        if not np.ptp([0, *shares]) <= np.log(_SAME_AMOUNT):
            kept = kept.assign(**{str(name): column})
    return kept


def sites(covariates: pd.DataFrame, tested: Collection[str]) -> dict[str, pd.DataFrame]:
    """Centred indicators of each column that tells sites or scanners apart, unless it is tested."""
    found = {}
    for name in covariates.columns:
        if names_one_of(name, SITE_WORDS) and name not in tested:
            site = covariates[name].fillna("n/a").map(level_key)
            if 1 < site.nunique() <= len(site) / 2:
                members = pd.get_dummies(site, drop_first=True, dtype=float)
                found[name] = (members - members.mean()).add_prefix(f"{name}[").add_suffix("]")
    return found


def is_motion(column: str) -> bool:
    only_qualifies = names_one_of(column, _QUALIFIERS)
    return names_one_of(column, _MOTION_WORDS | _QUALIFIERS) and not only_qualifies


def _filled(columns: Mapping[str, pd.Series], people: pd.Index) -> pd.DataFrame:
    """Adjust those for whom a figure is known, and give the others a mean of their own."""
    filled = {}
    for name, values in columns.items():
        if values.notna().any():
            filled[name] = values.fillna(values.mean())
            if values.isna().any():
                filled[f"unknown({name})"] = values.isna() - values.isna().mean()
    return pd.DataFrame(filled, people)
