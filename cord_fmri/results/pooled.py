"""A subject's pooled results, worked out from the group's files and the subject's own.

The group's `arrays.npz` has the cohort's sums, and a row of each fit for every pooled session.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Floats
from cord_fmri.clustering.result import Clustering
from cord_fmri.errors import InputError
from cord_fmri.inputs.names import parse
from cord_fmri.results import records
from cord_fmri.results.agreement_tables import agreement_tables
from cord_fmri.results.legacy import is_legacy
from cord_fmri.results.packing import Archive, pack
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.reading import ResultFiles, Snapshot
from cord_fmri.results.schema import POOLED, STABLE
from cord_fmri.results.session import SessionResults
from cord_fmri.results.writing import Writer

if TYPE_CHECKING:
    from cord_fmri.clustering.pooling import Cohort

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


@dataclass(eq=False)
class Pooling:
    """The group level of one analysis. Whether it is current is found out on first use."""

    out_dir: Path
    name: str

    @cached_property
    def record(self) -> dict[str, Any] | None:
        path = records.group_record(self.out_dir, self.name)
        try:
            record = records.shared_record(path)
            return None if records.why_outdated(self.out_dir, self.name, record) else record
        except (InputError, OSError):  # a subject's own results do not depend on it
            return None


@dataclass(eq=False)
class PooledSubject:
    """What the present group adds to the sessions of a subject with this record."""

    pooling: Pooling
    record: dict[str, Any]
    samples: list[SessionResults]
    _files: dict[str, Snapshot] = field(default_factory=dict)

    def files(self, session: SessionResults) -> Snapshot | None:
        """The session's pooled files: in its own folder in formats 1 and 2, and now in memory."""
        if (group := self._group) is None or POOLED not in group["Methods"]:
            return None
        if is_legacy(group):
            return session.snapshot
        if session.label not in self._files:
            writer = Writer({**session.entities, "seg": POOLED}, {}, standard=False)
            self._tables.write(writer, f"{self._subject} {session.label}", session.regions)
            held = {name.rpartition("/")[2]: value for name, value in writer.packed.items()}
            self._files[session.label] = Snapshot(session.out_dir, {}, held)
        return self._files[session.label]

    def estimate(self, session: SessionResults) -> Floats:
        from cord_fmri.clustering.pooling import Cohort
        from cord_fmri.clustering.template import fit_template

        cohort, first = Cohort._from_arrays(self._tables.arrays), self.samples[0]
        others = cohort.template((first.pearson(), None, effective_size(first)))
        size, stable = effective_size(session), stable_estimate(session)
        return fit_template(session.pearson(), others, size, stable).estimate

    def rows(self, output: str, in_file: pd.DataFrame) -> list[pd.DataFrame]:
        """The rows for one of the subject's tables. `in_file` are an earlier format's."""
        if (group := self._group) is None or POOLED not in group["Methods"]:
            return []
        if is_legacy(group):
            return [in_file]
        if output == "reproducibility":
            own = self._tables.scores.get(f"sub-{self._subject}")
            added = [] if own is None else [own[~own["method"].isin(self.record["ScoredMethods"])]]
            return [table.drop(columns="participant_id") for table in added]
        first, *retests = [session for session in self.samples if session.record["Scored"]]
        return [
            agreement_tables(
                first.named_labels(POOLED),
                retest.named_labels(POOLED),
                first.regions,
                common=True,
                method=POOLED,
                retest=retest.label,
            )[output]
            for retest in retests
            if POOLED in first.methods and POOLED in retest.methods
        ]

    @property
    def _subject(self) -> str:
        return self.samples[0].entities["sub"]

    @cached_property
    def _group(self) -> dict[str, Any] | None:
        """The group's record, if it was made of these very results."""
        group = self.pooling.record
        if group is None or self._subject not in group["Subjects"]:
            return None
        # An older record is known by its checksum, which `Pooling` has compared.
        same = (
            is_legacy(self.record)
            or group.get("Members", {}).get(self._subject) == (self.record["Fingerprint"])
        )
        return group if same else None

    @property
    def _tables(self) -> "_GroupTables":
        assert self._group is not None
        listed = tuple(self._group["Files"].items())
        return _group_tables(self.pooling.out_dir, self.pooling.name, listed)


class _GroupTables:
    """The group's arrays and scores, by subject."""

    def __init__(self, files: ResultFiles) -> None:
        self.files = files
        archive = Archive(files._content("arrays"))
        self.arrays: dict[str, Any] = {name.removesuffix(".npy"): archive[name] for name in archive}
        index = json.loads(self.arrays["index.json"])
        self.names, self.colours = index["names"], index["colours"]
        self.fitted, self.measured = (
            {key: row for row, key in enumerate(index[kind])} for kind in ("fitted", "measured")
        )

    @cached_property
    def scores(self) -> dict[Any, pd.DataFrame]:
        return dict(iter(self.files.table("scores").groupby("participant_id")))

    def write(self, writer: Writer, key: str, regions: pd.DataFrame) -> None:
        """Add the files of one session. One that is unlike the cohort has none."""
        if (row := self.fitted.get(key)) is None:
            return
        labels, confidence = self.arrays["labels"][row].astype(np.int64), self.arrays["confidence"]
        details = {name: self.arrays[name][row] for name in _DETAILS} | {"Resembles": True}
        named = NamedLabels(labels, self.names, self.colours)
        fit = Clustering(labels, np.empty((0, 0)), confidence=confidence[row], details=details)
        writer.clustering(fit, named, regions, None)
        if (row := self.measured.get(key)) is not None:
            writer.measures(named, {name: self.arrays[name][row] for name in _MEASURES}, regions)


@lru_cache(maxsize=2)
def _group_tables(out_dir: Path, name: str, listed: tuple[tuple[str, str], ...]) -> _GroupTables:
    """Cached by the files' checksums, so that a loop over the subjects reads them once."""
    file = parse(records.group_record(out_dir, name))
    assert file is not None
    return _GroupTables(ResultFiles(Snapshot(out_dir, dict(listed)), file.entities))
