"""What is dropped when series are partly n/a, and what the user is told."""

from pathlib import Path

import numpy as np
import pytest

from cord_fmri.files.stamps import Stamp
from cord_fmri.inputs.atlas_files import AtlasFiles
from cord_fmri.inputs.scans import Scan, Source
from cord_fmri.inputs.settings import Cleaning
from cord_fmri.signals.extracted import series_from_array
from cord_fmri.signals.quality import cleaning_notes
from cord_fmri.signals.runs import denoise_run, prewhiten_run
from cord_fmri.signals.sessions import arrange

X = np.random.default_rng(0).standard_normal((100, 60))
CLEANING = Cleaning("none")


def cleaned(values, run="1", elsewhere=True):
    source = Source(Stamp(Path(f"/study/r{run}/ts.tsv"), 0, 0, 0))
    scan = Scan({"sub": "01", "run": run}, source, 2.0, cleaned=elsewhere)
    raw = series_from_array(values, AtlasFiles("custom", "names"))
    return prewhiten_run(denoise_run(scan, raw, CLEANING), CLEANING)


def lacking(*places):
    values = X.copy()
    for place in places:
        values[place] = np.nan
    return values


@pytest.mark.parametrize(
    ("places", "volumes", "regions", "losses"),
    [
        ([np.s_[50, :45]], [50], [], ["1 volume in which"]),
        ([np.s_[50, :2]], [], [0, 1], ["2 regions with n/a"]),
        ([np.s_[:50, :5]], [], [*range(5)], ["5 regions with n/a"]),
        ([np.s_[:50, :9], np.s_[70, 9:15]], [70], [*range(9)], ["1 volume", "9 regions"]),
        ([np.s_[:, :9], np.s_[70, 9]], [], [*range(10)], ["1 region with n/a"]),
        ([np.s_[50], np.s_[:, 0]], [50], [0], []),
    ],
)
def test_the_smaller_loss_is_taken_and_noted(places, volumes, regions, losses):
    run = cleaned(lacking(*places))
    assert np.flatnonzero(~run.kept).tolist() == volumes
    assert np.flatnonzero(~run.usable).tolist() == regions
    notes = cleaning_notes(arrange([run], CLEANING, [])[0], Cleaning())
    for loss, note in zip(losses, notes, strict=True):
        assert note.startswith(f"sub-01_run-1 lost {loss}")


@pytest.mark.parametrize("elsewhere", [True, False])
def test_a_volume_that_lacks_many_regions_is_a_gap_like_any_other(elsewhere):
    partly, wholly = (cleaned(lacking(place), "1", elsewhere) for place in (np.s_[50, :45], 50))
    np.testing.assert_array_equal(partly.series(True), wholly.series(True))


def test_skipped_runs_of_one_file_name_are_all_listed():
    runs = [cleaned(X), cleaned(X[:6], "2"), cleaned(X[:8], "3")]
    skipped = arrange(runs, CLEANING, [])[1]
    assert list(skipped) == ["ts.tsv (sub-01_run-2)", "ts.tsv (sub-01_run-3)"]
