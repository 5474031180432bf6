"""A cleaned run, and putting several on one list of regions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Flags, Floats
from cord_fmri.errors import InputError
from cord_fmri.inputs.names import stem, without
from cord_fmri.inputs.scans import Scan
from cord_fmri.inputs.settings import Cleaning
from cord_fmri.signals.cleaned_elsewhere import recorded_nuisance
from cord_fmri.signals.denoising import TooShortError, denoise, regressor_names
from cord_fmri.signals.extraction import RawSeries
from cord_fmri.signals.matching import counts_columns
from cord_fmri.signals.nuisance import Nuisance, checked, read_nuisance
from cord_fmri.signals.regression import Regression
from cord_fmri.signals.whitening import Whitened, whiten

MIN_ROIS = 3  # CORD compares two regions through a third


@dataclass(frozen=True)
class Run:
    """One run's series, from raw to whitened, one row per volume. A skipped run has only `raw`.

    Attributes
    ----------
    scan : Scan
        Its files.
    denoised : ndarray of shape (n_volumes, n_regions), or None
        NaN in dropped volumes and unusable regions. `series(whitened=True)` gives the whitened.
    skipped : str
        Why the run cannot be used; empty if it can.
    """

    scan: Scan
    raw: RawSeries
    nuisance: Nuisance
    denoised: Floats | None = None
    removed: Regression | None = None  # what denoising took out, which costs samples
    _whitening: Whitened | None = None
    skipped: str = ""
    lacks_regions: bool = False  # whether that is why it was skipped
    is_half: bool = False
    _as_denoised: Floats | None = None  # `denoised`, unless a further step has replaced that

    @property
    def path(self) -> Path:
        return self.scan.source.data.path

    @property
    def name(self) -> str:
        """The run's entities, which no other run has, for notes."""
        return stem(without(self.scan.entities, "atlas"))

    @property
    def place(self) -> Path:
        """The run's folder, or the name of an array that has none, for messages."""
        return self.path.parent if self.path.parent.name else self.path

    @property
    def remarks(self) -> list[str]:
        """The conclusions drawn from the run's numbers, each a sentence without its subject."""
        return [*self.raw.remarks, *self.nuisance.remarks]

    @property
    def kept(self) -> Flags:
        return self.nuisance.kept

    @cached_property
    def usable(self) -> Flags:
        """The regions that have a signal."""
        return np.asarray(np.isfinite(self.series(whitened=False)).any(axis=0))

    @property
    def seconds(self) -> float:
        return float(self.kept.sum() * self.scan.repetition_time)

    @property
    def volumes(self) -> pd.DataFrame:
        """A table of the volumes' status and framewise displacement."""
        status, displacement = self.nuisance.status, self.nuisance.displacement
        return pd.DataFrame({"status": status, "framewise_displacement": displacement})

    @property
    def regressors(self) -> list[str]:
        """The names of the regressors that we removed."""
        return regressor_names(self.scan, self.nuisance)

    @property
    def whitening(self) -> Whitened:
        """The whitened series and how they were made. A skipped run has none."""
        assert self._whitening is not None
        return self._whitening

    def series(self, whitened: bool) -> Floats:
        """The series of all volumes x all regions, NaN where dropped or unusable."""
        assert self.denoised is not None
        return self.whitening.series if whitened else self.denoised

    def description(self, whitened: bool) -> dict[str, object]:
        """Describe what was done to the series, for its sidecar."""
        whitening = {
            "AutoregressiveOrder": self.whitening.order,
            "SmoothingSeconds": self.whitening.smoothing * self.scan.repetition_time,
            "EffectiveSampleSize": self.whitening.n_effective,
            "AutocorrelationBefore": self.whitening.autocorrelation_before,
            "AutocorrelationAfter": self.whitening.autocorrelation_after,
        }
        return {"Regressors": self.regressors, **(whitening if whitened else {})}

    def halves(self, cleaning: Cleaning) -> list["Run"]:
        """Split the run, and clean each half separately, so that neither affects the other."""
        if self.denoised is not self._as_denoised:
            return [replace(self, skipped="the step that changed its series would miss them")] * 2
        times = np.flatnonzero(self.nuisance.part(slice(None)).kept)
        middle, halves = int(times[len(times) // 2]), []
        for rows in (slice(middle), slice(middle, None)):
            raw = replace(self.raw, values=self.raw.values[rows])
            half = Run(self.scan, raw, self.nuisance.part(rows), is_half=True)
            halves.append(prewhiten_run(_denoised(half, cleaning), cleaning))
        return halves


def checked_run(
    scan: Scan, raw: RawSeries, cleaning: Cleaning, confounds: pd.DataFrame | None = None
) -> Run:
    """Read what is known of a run's volumes, and test its numbers. Nothing is removed yet."""
    if scan.cleaned:
        values, nuisance = recorded_nuisance(scan, raw.values, cleaning)
    else:
        values, nuisance = raw.values, read_nuisance(scan, raw.values, cleaning, confounds)
    return Run(scan, replace(raw, values=values), checked(nuisance, scan, values, cleaning))


def denoise_run(
    scan: Scan, raw: RawSeries, cleaning: Cleaning, confounds: pd.DataFrame | None = None
) -> Run:
    """Check, censor and denoise a run. `confounds` takes the place of the scan's own file."""
    return _denoised(checked_run(scan, raw, cleaning, confounds), cleaning)


def prewhiten_run(run: Run, cleaning: Cleaning) -> Run:
    """Whiten a denoised run. A skipped run is returned as it is."""
    if run.denoised is None:
        return run
    unfiltered = run.raw.values if run.scan.cleaned and cleaning.low_pass else None
    whitening = whiten(
        run.denoised, cleaning.prewhiten, run.removed, run.nuisance.prior, unfiltered
    )
    return replace(run, _whitening=whitening)


def _denoised(run: Run, cleaning: Cleaning) -> Run:
    values = np.where(run.raw.coverage < cleaning.min_coverage, np.nan, run.raw.values)
    if too_few := _too_few_regions(values):
        return replace(run, skipped=too_few, lacks_regions=True)
    try:
        low_pass = cleaning.low_pass or run.nuisance.low_pass
        series, nuisance, removed = denoise(run.scan, values, run.nuisance, low_pass)
    except TooShortError as reason:
        return replace(run, skipped=str(reason))
    if too_few := _too_few_regions(series):
        return replace(run, skipped=too_few, lacks_regions=True)
    return replace(run, nuisance=nuisance, denoised=series, removed=removed, _as_denoised=series)


def _too_few_regions(series: Floats) -> str:
    """Say why a run is skipped, if under `MIN_ROIS` regions have a signal."""
    count = np.isfinite(series).any(axis=0).sum()
    reason = f"only {count} of its {series.shape[1]} regions have a usable signal"
    return reason if count < MIN_ROIS else ""


def aligned(runs: Sequence[Run]) -> list[Run]:
    """Put runs on one list of regions. Only named columns may differ in order, or be absent."""
    tables = [run.raw.rois[["name", "x", "y", "z"]] for run in runs]
    if all(table.equals(tables[0]) for table in tables):
        return list(runs)
    for run, table in zip(runs, tables, strict=True):
        names = table["name"]
        named = run.raw.members is None and not counts_columns(names.tolist())
        mostly_shared = named and names.isin(tables[0]["name"]).mean() > 0.5
        if not (table.equals(tables[0]) or mostly_shared):
            first, other = runs[0].path, run.path
            remedy = (
                "Give their columns the same names, or name the --atlas."
                if run.scan.extracted
                else "--voxelwise needs all runs on one grid: resample them alike."
            )
            raise InputError(f"{first} and {other} do not have the same regions. {remedy}")
    rois = pd.concat([run.raw.rois for run in runs]).drop_duplicates("name", ignore_index=True)
    return [_on_regions(run, rois.assign(index=rois.index + 1)) for run in runs]


def _on_regions(run: Run, rois: pd.DataFrame) -> Run:
    columns = pd.Index(run.raw.rois["name"]).get_indexer(pd.Index(rois["name"]))

    def moved(values: Floats) -> Floats:
        return np.where(columns >= 0, values[..., columns], np.nan)

    denoised = None if run.denoised is None else moved(run.denoised)
    return replace(
        run,
        raw=RawSeries(rois, moved(run.raw.values), moved(run.raw.coverage), None, run.raw.remarks),
        denoised=denoised,
        _as_denoised=denoised if run.denoised is run._as_denoised else None,
        _whitening=run._whitening and replace(run.whitening, series=moved(run.whitening.series)),
    )
