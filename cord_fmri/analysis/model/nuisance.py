"""What every model allows for unasked: head motion, the amount of data, and who is how noisy."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from cord_fmri.analysis.model.formula import Variable
from cord_fmri.analysis.model.variables import (
    SITE_WORDS,
    is_mostly_numbers,
    names_one_of,
    values_of,
)
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.inputs.names import column_name

MEAN_FD, MINUTES_KEPT = "mean_fd", "minutes_kept"  # our own figures for a session
_MOTION_WORDS = {"motion", "fd", "meanfd", "displacement"}
_QUALIFIERS = {"func", "head", "mean", "avg", "average", "framewise", "mm", "power", "jenkinson"}
_SAME_AMOUNT = 1.02  # the longest over the shortest, up to which scans count as equally long
# From this ratio, and with this many people, the effect of the amount is given a second term.
_CURVED_AMOUNT, _PEOPLE_FOR_CURVE = 1.5, 30
_BLOCK_SPAN, _BLOCK_PEOPLE = 1.25, 8
_Values = TypeVar("_Values", pd.Series, Floats)


@dataclass(frozen=True)
class NuisanceCovariate:
    """A figure for each person, and the columns that adjust for it: none if it does not vary."""

    words: str
    values: pd.Series
    columns: pd.DataFrame


def over_sessions(values: Sequence[_Values]) -> _Values:
    """What is modelled of a figure: the one session's, or the second's minus the first's."""
    return values[0] if len(values) == 1 else values[1] - values[0]


def spelling_in(figure: str, columns: Iterable[str]) -> str | None:
    """The column that has the name of one of our own figures, as `Mean FD` has."""
    return next((name for name in columns if column_name(name) == figure), None)


def head_motion(
    quality: Sequence[pd.DataFrame],
    covariates: pd.DataFrame,
    named: Collection[str],
    tested: Collection[str],
    source: str,
) -> NuisanceCovariate:
    """Our own mean displacement, or the participants file's where that is known for more people.

    A `mean_fd` of the file that the formula has `named` replaces ours, except for a change: one
    figure a person cannot adjust for that.
    """
    own = over_sessions([session[MEAN_FD] for session in quality]).rename(MEAN_FD)
    varies = pd.concat([session[MEAN_FD] for session in quality]).nunique() > 1
    known = own.count() if varies else 0
    candidates = [name for name in covariates.columns if _is_motion(name)]
    if namesake := spelling_in(MEAN_FD, (name for name in candidates if name in named)):
        if len(quality) == 2:
            own = own.rename(f"change({MEAN_FD})")
            candidates = [] if known else [namesake]
        elif is_mostly_numbers(covariates[namesake]):
            known, candidates = 0, [namesake]
    values = own
    for name in candidates:
        stated = covariates[name].dropna()
        if len(stated) > known and stated.nunique() > 1 and is_mostly_numbers(stated):
            values = values_of(Variable(name, "number"), stated, source).reindex(covariates.index)
            known = len(stated)
    columns = {}
    if known and not any(map(_is_motion, tested)):
        # Our own may be a change, of which 0 is the value to adjust to.
        columns[str(values.name)] = values if values is own else values - values.mean()
    return NuisanceCovariate("head motion", values, _filled(columns, covariates.index))


def amount_of_data(quality: Sequence[pd.DataFrame], tested: Collection[str]) -> NuisanceCovariate:
    """Noise and its biases fall as 1 / time; how well networks are found levels off more slowly."""
    minutes = [session[MINUTES_KEPT] for session in quality]
    span = pd.concat(minutes).max() / pd.concat(minutes).min()
    columns = {}
    if span > _SAME_AMOUNT and MINUTES_KEPT not in tested:
        columns[f"1/{MINUTES_KEPT}"] = over_sessions([1 / session for session in minutes])
        if span > _CURVED_AMOUNT and len(minutes[0]) >= _PEOPLE_FOR_CURVE:
            columns[f"log({MINUTES_KEPT})"] = over_sessions(
                [session.map(np.log) for session in minutes]
            )
    index = minutes[0].index
    return NuisanceCovariate("the amount of data", over_sessions(minutes), _filled(columns, index))


def sites(covariates: pd.DataFrame, tested: Collection[str]) -> pd.DataFrame:
    """The columns that tell sites or scanners apart, as codes, unless they are under test."""
    codes = {
        name: pd.factorize(column, use_na_sentinel=False)[0]
        for name, column in covariates.items()
        if names_one_of(str(name), SITE_WORDS)
        and name not in tested
        and 1 < column.nunique() <= len(column) / 2
    }
    return pd.DataFrame(codes, covariates.index)


def exchangeable_blocks(site_codes: Integers, minutes: Floats) -> Integers:
    """Number the sets of people who may swap places: those of one site with like amounts of data.

    Shorter scans are noisier. Were they swapped with longer ones, a small group with short scans
    would look significant far too often. `site_codes` has a row for each person.
    """
    blocks, block = np.empty(len(minutes), np.int64), -1
    for site in np.unique(site_codes, axis=0):
        people = np.flatnonzero((site_codes == site).all(axis=1))
        people = people[np.argsort(minutes[people], kind="stable")]
        amounts, first, block = minutes[people], 0, block + 1
        for place, person in enumerate(people):
            enough = min(place - first, len(people) - place) >= _BLOCK_PEOPLE
            if enough and amounts[place] > max(_BLOCK_SPAN * amounts[first], amounts[place - 1]):
                first, block = place, block + 1
            blocks[person] = block
    return blocks


def _is_motion(column: str) -> bool:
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
