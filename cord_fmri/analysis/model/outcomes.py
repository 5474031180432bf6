"""What a model explains: each person's network measures and edges, from published results."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.analysis.group.reliability import icc_interval
from cord_fmri.analysis.model.inference import TEST_KEYS
from cord_fmri.analysis.model.nuisance import over_sessions
from cord_fmri.analysis.subject.arrays import subject_arrays
from cord_fmri.analysis.subject.measures import fisher_z
from cord_fmri.analysis.subject.network_files import MEASURES
from cord_fmri.clustering.matrices.edges import edges
from cord_fmri.errors import InputError, counted, listing, suggestion
from cord_fmri.inputs.names import find_label
from cord_fmri.inputs.participants import ID
from cord_fmri.results.contrast import FEWEST_FOR_ICC
from cord_fmri.results.group import GroupResults, common_method
from cord_fmri.results.session import SessionResults
from cord_fmri.results.subject import Results, all_results

_log = logging.getLogger(__name__)

_Key = tuple[str, str, str, str]  # as in TEST_KEYS
_ICC_AND_INTERVAL = ["icc", "icc_low", "icc_high"]


def tested_methods(group: GroupResults) -> list[str]:
    """The atlas's fixed networks, and the recommended kind of the person's own.

    Pooled networks lean toward the rest of the cohort, and so toward its larger group. They are
    tested only where there are no template networks.
    """
    personal = common_method(group)
    return ["atlas", personal] if personal else ["atlas"]


@dataclass(frozen=True)
class Outcomes:
    """Everybody's first session, or the two sessions of a change."""

    group: GroupResults
    change: list[str]  # the two labels, as the results spell them
    # For each modelled session: its row of the group's quality table, by person. `place` counts
    # that person's sessions from 0.
    quality: list[pd.DataFrame]
    left_out: dict[str, str]

    @classmethod
    def of(cls, group: GroupResults, change: Sequence[str]) -> "Outcomes":
        table = group.quality
        if table is None or group.settings["atlas_kind"] == "voxels":
            raise InputError(
                f"{group.name} has no regions whose connectivity could be tested. Run the "
                "participant level with an --atlas and without --voxelwise."
            )
        table = table.assign(place=table.groupby(ID).cumcount()).set_index(ID)
        if not change:
            return cls(group, [], [table[table["place"] == 0]], {})
        labels = [_session_label(wanted, table["session"].dropna().tolist()) for wanted in change]
        if labels[0] == labels[1]:
            raise InputError(f"--change names ses-{labels[0]} twice. Name two sessions.")
        before, after = (table[table["session"] == label] for label in labels)
        both = before.index.intersection(after.index, sort=False)
        left_out = {
            person: f"no ses-{labels[1] if person in before.index else labels[0]}"
            for person in table.index.unique().difference(both)
        }
        if left_out:
            lacking = listing(f"{person} ({why})" for person, why in left_out.items())
            _log.warning(f"--change leaves out {counted(len(left_out), 'subject')}: {lacking}.")
        return cls(group, labels, [before.loc[both], after.loc[both]], left_out)

    @property
    def people(self) -> pd.Index:
        return self.quality[0].index

    def measures(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """People x measures, with columns labelled by TEST_KEYS; and each measure's ICC."""
        methods = tested_methods(self.group)
        firsts: list[dict[_Key, float]] = []
        retests: list[dict[_Key, float]] = []
        for person, place in zip(self.people, self.quality[0]["place"], strict=True):
            results = self._results_of(person)
            retest = self._retest(person, results)
            firsts.append(_measures_of(results.sessions[place], methods))
            retests.append(_measures_of(retest, methods) if retest else {})
        keys = list(dict.fromkeys(key for measured in firsts for key in measured))
        first, second = (
            np.array([[measured.get(key, np.nan) for key in keys] for measured in session])
            for session in (firsts, retests)
        )
        labels = pd.MultiIndex.from_frame(pd.DataFrame(keys, columns=list(TEST_KEYS)))
        icc = pd.DataFrame(np.transpose(icc_interval(first, second)), labels, _ICC_AND_INTERVAL)
        icc.loc[np.isfinite(first + second).sum(axis=0) < FEWEST_FOR_ICC] = np.nan
        return pd.DataFrame(second - first if self.change else first, self.people, labels), icc

    def edges(self, n_regions: int) -> NDArray[np.float32]:
        """People x edges, as Fisher's z. Only one person's matrices are held at a time."""
        values = np.empty((len(self.people), n_regions * (n_regions - 1) // 2), np.float32)
        for row, person in enumerate(self.people):
            arrays = subject_arrays(self._results_of(person))
            sessions = [arrays[table["place"].iloc[row]] for table in self.quality]
            values[row] = over_sessions(
                [fisher_z(session.edges.astype(float)) for session in sessions]
            )
        return values

    def _retest(self, person: str, results: Results) -> SessionResults | None:
        """What shows how reliable the first session is. After --train-sessions, the next in order
        is a part of the first, and so no retest."""
        if self.change:
            return results.sessions[int(self.quality[1]["place"][person])]
        return results.retests[0] if results.record["Scope"] == "between-session" else None

    def _results_of(self, person: str) -> Results:
        analyses = all_results(self.group.out_dir, person.removeprefix("sub-"))
        self.group.snapshot.check()  # the group's results go as soon as a subject's change
        return next(results for results in analyses if results.name == self.group.name)


def _session_label(wanted: str, known: list[str]) -> str:
    if (label := find_label(wanted, known)) is None:
        raise InputError(f"--change: nobody has ses-{wanted}. {suggestion(wanted, known)}")
    return label


def _measures_of(session: SessionResults, methods: Sequence[str]) -> dict[_Key, float]:
    """An atlas may have no networks, and a scan that is unlike the template has none of its own."""
    measured: dict[_Key, float] = {}
    for method in (name for name in methods if session.path("networks", seg=name).exists()):
        table = session.networks(method)
        names = table["cluster_name"].tolist()
        for measure in MEASURES:
            # A fixed network's size varies only with the regions that a scan missed.
            if (method, measure) != ("atlas", "size"):
                for name, value in zip(names, table[measure].tolist(), strict=True):
                    measured[method, measure, name, ""] = float(value)
        matrix = session.table("network_matrix", seg=method).to_numpy()
        for (name, other), value in zip(combinations(names, 2), edges(matrix), strict=True):
            measured[method, "pair", name, other] = value
    return measured
