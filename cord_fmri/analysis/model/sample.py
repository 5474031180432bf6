"""Which scans a model is fitted to, who is related to whom, and why the others are left out."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.model.conditions import Condition, lacking
from cord_fmri.analysis.model.variables import find_column, level_key, levels, names_one_of
from cord_fmri.clustering.arrays import Integers
from cord_fmri.errors import InputError, counted, listing, suggestion
from cord_fmri.inputs.names import find_label, natural_order
from cord_fmri.inputs.participants import ID, SESSION
from cord_fmri.inputs.settings import Hypothesis

_log = logging.getLogger(__name__)

FEWEST_PEOPLE = 4
_FAMILY_WORDS = {"family", "fam", "fid", "twin", "pair", "sibling", "sibship", "pedigree"}
_NO_FAMILY = {"0", "n", "none", "unrelated", "single", "singleton", "unknown"}
_LARGEST_FAMILIES = 6  # people on average; more, and a column such as `twin` says yes or no


@dataclass(frozen=True)
class Sample:
    rows: list[Integers]  # places among the scans; for a change, those before and those after
    sessions: pd.Series  # of the first of those, by person
    visits: list[str]  # in order
    left_out: dict[str, str]  # people, or single visits of theirs, with the reason
    columns: list[str]  # those that --where reads


def visit_order(scans: pd.DataFrame) -> list[str]:
    """Order the labels of scans that are indexed by person, each person's in order."""
    latest = scans.groupby(level=ID).cumcount().groupby(scans[SESSION].to_numpy()).max()
    return sorted(latest.index, key=lambda label: (latest[label], natural_order(label)))


def choose_sample(
    hypothesis: Hypothesis,
    needed: Collection[str],
    table: pd.DataFrame,
    scans: pd.DataFrame,
    source: str,
) -> Sample:
    """Choose the scans to test. `table` has their covariates, some of which are `needed`."""
    condition = Condition(hypothesis.where, table, source) if hypothesis.where else None
    fails = condition.reasons if condition else pd.Series("", table.index)
    columns = list(condition.columns) if condition else []
    session, repeated = scans[SESSION], SESSION in needed
    if hypothesis.change:
        visits = _changed_visits(hypothesis, session, repeated)
        slots = [session == visit for visit in visits]
    elif repeated:  # --train-sessions 1 2 adds the scan 1+2, which repeats both
        parts = {*zip(session.index, session, strict=True)}
        joined = [
            "+" in label and (who, label.split("+")[0]) in parts for who, label in session.items()
        ]
        visits, slots = visit_order(scans), [~pd.Series(joined, scans.index)]
    else:
        passes = (fails == "") | all(fails != "")  # if all fail, choose a visit to say why
        anybody = passes.groupby(level=ID).transform("any")
        eligible = session[passes if SESSION in columns else anybody]
        firsts = eligible.groupby(level=ID).first().value_counts().drop("", errors="ignore")
        visits = [label for label in visit_order(scans) if firsts.get(label) == firsts.max()][:1]
        slots = [session.isin([*visits, ""])]

    # A change takes its covariates from the earlier visit.
    reasons = fails.mask((fails == "") & slots[0], lacking(table[list(needed)]))
    left_out: dict[str, str] = {}
    for visit, slot in zip(visits or [""], slots, strict=False):
        kept = set(scans.index[slot & (reasons == "")])
        for (person, label), reason in zip(session[slot].items(), reasons[slot], strict=True):
            if reason and person in kept:
                left_out[f"{person}_ses-{label}"] = reason
            elif reason:
                left_out.setdefault(str(person), reason + (f" at ses-{label}" if slots[1:] else ""))
        for person in scans.index.difference(scans.index[slot]):
            left_out.setdefault(person, f"no ses-{visit}")
    usable = (reasons == "") & ~scans.index.isin(list(left_out))
    rows = [np.flatnonzero(slot & usable) for slot in slots]
    _report(left_out, scans.index[rows[0]].nunique())
    tested = set(session.iloc[np.concatenate(rows)])
    visits = [visit for visit in visits if visit and visit in tested]
    return Sample(rows, session.iloc[rows[0]], visits, dict(sorted(left_out.items())), columns)


def family_columns(headings: Iterable[Any]) -> list[str]:
    return [name for name in headings if names_one_of(name, _FAMILY_WORDS)]


def families(asked: str | None, table: pd.DataFrame, source: str) -> tuple[str | None, Integers]:
    """The column that tells who is related, if any, and each row's family or else person."""
    found: dict[str | None, Integers] = {None: pd.factorize(table.index)[0]}
    if asked and asked.casefold() == "none":
        return None, found[None]
    for name in [find_column(asked, table.columns, source)] if asked else family_columns(table):
        known = levels(table[name], source).groupby(level=ID, sort=False).first()
        alone = known.map(level_key, na_action="ignore").isin(_NO_FAMILY)
        known = known.mask(alone & (alone.sum() > _LARGEST_FAMILIES))
        if asked or known.nunique() >= max(FEWEST_PEOPLE, known.count() / _LARGEST_FAMILIES):
            own = ("family " + known).fillna(known.index.to_series())
            found[name] = pd.factorize(own[table.index])[0]
    column = list(found)[-1] if asked else min(found, key=lambda name: found[name].max())
    return column, found[column]


def _changed_visits(hypothesis: Hypothesis, session: pd.Series, repeated: bool) -> list[str]:
    if repeated:
        raise InputError("--change compares two sessions already. Take session out of --model.")
    known, labels = [label for label in session.unique() if label], []
    for wanted in hypothesis.change:
        if (label := find_label(wanted, known)) is None:
            raise InputError(f"--change: nobody has ses-{wanted}. {suggestion(wanted, known)}")
        labels.append(label)
    if labels[0] == labels[1]:
        raise InputError(f"--change names ses-{labels[0]} twice. Name two sessions.")
    return labels


def _report(left_out: dict[str, str], kept: int) -> None:
    said = " ".join(
        f"Left out ({reason}): {listing((who for who in left_out if left_out[who] == reason), 30)}."
        for reason in dict.fromkeys(left_out.values())
    )
    if kept < FEWEST_PEOPLE:
        raise InputError(f"The model has {counted(kept, 'subject')}, too few to test. {said}")
    if said:
        _log.warning(said)
