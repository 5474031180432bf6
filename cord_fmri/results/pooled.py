"""A subject's pooled results, worked out from the group's files and the subject's own.

The group's `arrays.npz` has the cohort's sums, and a row of each fit for every pooled session.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Floats
from cord_fmri.clustering.result import Clustering
from cord_fmri.errors import InputError
from cord_fmri.files.stamps import remembered
from cord_fmri.files.writing import table_bytes
from cord_fmri.results import records
from cord_fmri.results.legacy import is_legacy
from cord_fmri.results.network_tables import agreement_tables
from cord_fmri.results.packing import Archive, pack
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.reading import ResultFiles, parsed_table
from cord_fmri.results.schema import OUTPUTS, POOLED, STABLE
from cord_fmri.results.session import SessionResults
from cord_fmri.results.snapshot import Snapshot, in_memory
from cord_fmri.results.writing import Writer

if TYPE_CHECKING:
    from cord_fmri.clustering.pooling import Cohort
    from cord_fmri.results.subject import Results

# One session's fit: its labels, confidence and details, and a whole session's measures.
PooledFit = dict[str, Any]
_DETAILS = ("Borrowed", "Resemblance", "OtherSubjects")
_MEASURES = ("within", "between", "segregation", "matrix", "participation")


def pooled_archive(
    cohort: "Cohort", networks: NamedLabels, fits: Mapping[tuple[str, str], PooledFit]
) -> bytes:
    """The content of the group's `arrays.npz`. `fits` go by subject and the session's label."""
    whole = {key: fit for key, fit in fits.items() if "matrix" in fit}
    index = {"names": networks.names, "colours": networks.colours}
    arrays = {name: np.asarray(values) for name, values in cohort._arrays().items()}
    for kind, chosen, names in (
        ("fitted", fits, ("labels", "confidence", *_DETAILS)),
        ("measured", whole, _MEASURES),
    ):
        index[kind] = [" ".join(key) for key in chosen]
        arrays |= {name: np.array([fit[name] for fit in chosen.values()]) for name in names}
    members = {f"{name}.npy": values for name, values in arrays.items()}
    return pack({"index.json": json.dumps(index).encode(), **members})


def effective_size(session: SessionResults) -> float:
    """The denoised series' effective sample size. Format 1 has only the whitened series'."""
    return float(session.quality.get("n_effective_denoised", session.quality["n_effective"]))


def stable_estimate(session: SessionResults) -> Floats | None:
    return session.array("estimate", seg=STABLE) if session.has("estimate", seg=STABLE) else None


@dataclass(frozen=True, eq=False, repr=False)
class PooledGroup(ResultFiles):
    """A group's files, and what they add to its members' results."""

    def files(self, session: SessionResults) -> Snapshot:
        """A session's pooled files: in its own folder in formats 1 and 2, and now in memory."""
        if is_legacy(self.record):
            return session.snapshot
        writer = Writer({**session.entities, "seg": POOLED}, {}, optional=frozenset(OUTPUTS))
        key, arrays, index = f"{session.entities['sub']} {session.label}", self._arrays, self._index
        if key in index["fitted"]:  # a session that is unlike the cohort has no fit
            row, regions = index["fitted"].index(key), session.regions
            labels, confidence = arrays["labels"][row].astype(np.int64), arrays["confidence"][row]
            details = {name: arrays[name][row] for name in _DETAILS} | {"Resembles": True}
            fit = Clustering(labels, np.empty((0, 0)), confidence=confidence, details=details)
            named = NamedLabels(labels, index["names"], index["colours"])
            writer.clustering(fit, named, regions, None)
            if key in index["measured"]:
                row = index["measured"].index(key)
                writer.measures(named, {name: arrays[name][row] for name in _MEASURES}, regions)
        return in_memory(self.out_dir, writer.packed)

    def estimate(self, session: SessionResults) -> pd.DataFrame:
        from cord_fmri.clustering.pooling import Cohort
        from cord_fmri.clustering.template import fit_template

        cohort, first = Cohort._from_arrays(self._arrays), session.first or session
        others = cohort.template((first.pearson(), None, effective_size(first)))
        R, size, stable = session.correlation(), effective_size(session), stable_estimate(session)
        fit = fit_template(session.pearson(), others, size, stable)
        return pd.DataFrame(fit.estimate, R.index, R.columns)

    def rows(self, output: str, results: "Results") -> list[pd.DataFrame]:
        """The pooled rows of a member's scores, dice or agreement."""
        if output == "reproducibility":
            table = self._scores.get(f"sub-{results.subject}", pd.DataFrame(columns=["method"]))
            added = table[~table["method"].isin(results.record["ScoredMethods"])]
            return [added.drop(columns="participant_id")] if len(added) else []
        first = results.clustered
        tables = [
            agreement_tables(
                first.named_labels(POOLED),
                retest.named_labels(POOLED),
                first.regions,
                common=True,
                method=POOLED,
                retest=retest.label,
            )[output]
            for retest in results.retests
            if POOLED in first.methods and POOLED in retest.methods
        ]
        return [parsed_table(table_bytes(*tables))] if tables else []

    @cached_property
    def _arrays(self) -> dict[str, Any]:
        archive = Archive(self._content("arrays"))
        return {name.removesuffix(".npy"): member for name, member in archive.items()}

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        return dict(json.loads(self._arrays["index.json"]))

    @cached_property
    def _scores(self) -> dict[Any, pd.DataFrame]:
        return dict(iter(self.table("scores").groupby("participant_id")))


@dataclass(eq=False)
class Pooling:
    """The group level of one analysis. Whether it is current is found out on first use."""

    out_dir: Path
    name: str

    def group_of(self, session: SessionResults) -> PooledGroup | None:
        """The group, if it is current and pooled these very results."""
        group, record = self._group, session.snapshot.record
        is_own = group and records.is_member(session.entities["sub"], record, group.record)
        return group if is_own else None

    @cached_property
    def _group(self) -> PooledGroup | None:
        with suppress(InputError, OSError):  # a subject's own results do not depend on it
            group = _open_group(records.group_record(self.out_dir, self.name))
            has_pooled = POOLED in group.record["Methods"]
            if has_pooled and not records.why_outdated(self.out_dir, self.name, group.record):
                return group
        return None


@partial(remembered, files=2)  # so that a loop over the subjects reads the group's files once
def _open_group(path: Path) -> PooledGroup:
    return PooledGroup._open(path.parents[1], path)
