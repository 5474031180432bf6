"""Opening results from Python."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import pandas as pd

from cord_fmri.errors import InputError, listing, suggestion
from cord_fmri.inputs.dataset import choose_subjects, subjects_in
from cord_fmri.inputs.names import Entities, analysis_entities, find_label, same_label
from cord_fmri.results.group import GroupResults, all_group_results
from cord_fmri.results.pooled import Pooling
from cord_fmri.results.records import ANY_ANALYSIS, unfinished_subjects, why_absent, why_outdated
from cord_fmri.results.schema import ATLAS, GROUP_RECORD, POOLED
from cord_fmri.results.subject import Results, all_results, check_same_settings

_Analysed = TypeVar("_Analysed", Results, GroupResults)
_OF_SUBJECTS = ("scores", "loss", "dice", "agreement", "duration")
_OF_SESSIONS = ("nodes", "clusters", "networks")

_log = logging.getLogger(__name__)


def load_results(out_dir: str | os.PathLike[str], subject: str | int, **entities: str) -> Results:
    """Open one subject's results.

    Parameters
    ----------
    out_dir : path
        The folder that `cord_fmri` wrote.
    subject : str or int
        The subject's label, with or without "sub-". 1 also means "01".
    **entities : str
        Where the subject has several analyses, pick one, as in ``task="rest"`` or
        ``atlas="Power264"``.

    Returns
    -------
    Results
        With the `first` session, the `retests` and the `scores`. Tables are read when asked for.

    Raises
    ------
    InputError
        If the subject has no results, or only ones that are out of date.

    Examples
    --------
    >>> load_results(out_dir, "01")
    <Results sub-01 task-rest_atlas-Toy: ses-1, ses-2; CORD, stable, template, pooled>
    """
    folder = Path(out_dir).expanduser().absolute()
    wanted = str(subject).removeprefix("sub-")
    label = find_label(wanted, unfinished_subjects(folder)) or choose_subjects(folder, [wanted])[0]
    found, reasons = all_results(folder, label), why_absent(folder, label)
    matching = any(_matches(results.entities, entities) for results in found)
    if not matching and (reasons or not found):
        why = " ".join(reasons.values()) or "Run the participant level."
        raise InputError(f"{folder} has no current results of sub-{label}. {why}")
    results = _pick(found, entities)
    # Where one analysis has failed, another must not pass for the only one.
    for name in sorted(reasons.keys() - {ANY_ANALYSIS, results.name}):
        if _matches(_entities_in(name), entities) and _entities_in(results.name) != entities:
            raise InputError(
                f"sub-{label} has no current results of {name}. {reasons[name]} To open "
                f'{results.name}, name its entities, as in task="rest", atlas="Power264".'
            )
    return results


def load_group_results(
    out_dir: str | os.PathLike[str], *, outdated: bool = False, **entities: str
) -> GroupResults:
    """Open the group level's results.

    Parameters
    ----------
    out_dir : path
        The folder that `cord_fmri` wrote.
    outdated : bool, default False
        Open them even if a member's results have changed since.
    **entities : str
        Where there are several analyses, pick one, as in ``task="rest"``.

    Returns
    -------
    GroupResults
        With the `subjects`, everybody's `networks` and `scores`, and the cohort's `sessions`.

    Raises
    ------
    InputError
        If the group level has not run since its members' results last changed.

    Examples
    --------
    >>> load_group_results(out_dir)
    <GroupResults task-rest_atlas-Toy: 12 subjects, 0 left out>
    """
    if not (found := all_group_results(Path(out_dir).expanduser().absolute())):
        raise InputError(f"{out_dir} has no group/*{GROUP_RECORD}. Run the group level.")
    group = _pick(found, entities)
    if not outdated and (reason := why_outdated(group.out_dir, group.name, group.record)):
        raise InputError(
            f"The group's results for {group.name} in {out_dir} are outdated: {reason}. Run the "
            "group level again, or pass outdated=True to read them as they are."
        )
    return group


def load_table(
    out_dir: str | os.PathLike[str], table: str, method: str | None = None, **entities: str
) -> pd.DataFrame:
    """Read one table of every subject that has current results, as one DataFrame.

    Parameters
    ----------
    out_dir : path
        The folder that `cord_fmri` wrote.
    table : {"scores", "nodes", "clusters", "networks", "loss", "dice", "agreement", "duration"}
        Which table. "nodes", "clusters" and "networks" are given for every whole session.
    method : str, optional
        Whose rows to give. By default the recommended method's nodes, clusters and networks, and
        every method's rows of the other tables.
    **entities : str
        Where there are several analyses, pick one, as in ``task="rest"``.

    Returns
    -------
    pandas.DataFrame
        The subjects' rows under `participant_id`, with `session` and `method` where they apply.
        A warning names the subjects who have none.

    Raises
    ------
    InputError
        If the subjects were analysed with different settings or versions of cord_fmri.

    Examples
    --------
    >>> nodes = load_table(out_dir, "nodes")
    >>> nodes.groupby(["participant_id", "session"]).ngroups
    24
    """
    known = (*_OF_SUBJECTS, *_OF_SESSIONS)
    if table not in known:
        raise InputError(f"No table is called {table!r}. {suggestion(table, known)}")
    folder = Path(out_dir).expanduser().absolute()
    found = [results for label in subjects_in(folder) for results in all_results(folder, label)]
    if not found:
        raise InputError(f"{folder} has no current results. Run the participant level into it.")
    name = _pick(list({results.name: results for results in found}.values()), entities).name
    pooling = Pooling(folder, name)
    found = [replace(results, pooling=pooling) for results in found if results.name == name]
    check_same_settings(found)
    method = method and _known_method(method, found)
    if table in _OF_SESSIONS:
        parts = _session_tables(found, table, method)
    else:
        tables = {results.subject: getattr(results, table) for results in found}
        parts = [
            _led_by(
                rows[rows["method"] == method] if method else rows, participant_id=f"sub-{label}"
            )
            for label, rows in tables.items()
            if rows is not None
        ]
    if not any(map(len, parts)):
        raise InputError(f"No subject in {folder} has {table} of {method or 'any method'}.")
    joined = pd.concat(parts, ignore_index=True)
    everybody = {f"sub-{label}" for label in (*subjects_in(folder), *unfinished_subjects(folder))}
    if absent := sorted(everybody.difference(joined["participant_id"])):
        _log.warning(
            f"The {table} of {name} have no rows for {listing(absent, len(absent))}. "
            "Open their results with load_results to see why."
        )
    return joined


def _known_method(method: str, found: list[Results]) -> str:
    """Spell a method as the tables do. An unknown name is kept: it may be a group's baseline."""
    known = {name for results in found for name in results.record["ScoredMethods"]}
    known |= {ATLAS, POOLED}
    return find_label(method, known) or method


def _session_tables(found: list[Results], table: str, method: str | None) -> list[pd.DataFrame]:
    sessions = [session for results in found for session in results.sessions]
    # Use one method for all, or a scan that the template did not fit would bring other networks.
    chosen = method or max(sessions, key=lambda session: len(session.methods)).recommended
    chosen = chosen or ATLAS
    return [
        _led_by(
            getattr(session, table)(chosen),
            participant_id=f"sub-{session.entities['sub']}",
            session=session.entities.get("ses"),
            method=chosen,
        )
        for session in sessions
        if session.has(table, seg=chosen)
    ]


def _led_by(table: pd.DataFrame, **columns: str | None) -> pd.DataFrame:
    return table.assign(**columns)[[*columns, *table.columns]]


def _entities_in(name: str) -> Entities:
    return dict(part.partition("-")[::2] for part in name.split("_"))


def _matches(own: Entities, wanted: Entities) -> bool:
    return all(same_label(str(label), own.get(key, "")) for key, label in wanted.items())


def _pick(found: Sequence[_Analysed], entities: Entities) -> _Analysed:
    chosen = [results for results in found if _matches(results.entities, entities)]
    as_spelled = [results for results in chosen if entities.items() <= results.entities.items()]
    chosen = as_spelled or chosen
    exact = [results for results in chosen if analysis_entities(results.entities) == entities]
    if len(exact or chosen) != 1:
        raise InputError(
            f"{found[0].out_dir} has: {listing(results.name for results in found)}. "
            'Pick one by its entities, as in task="rest", atlas="Power264".'
        )
    return (exact or chosen)[0]
