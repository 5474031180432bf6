"""Series that another program extracted, in each format and either way round."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.cifti2.cifti2_axes import BrainModelAxis, ParcelsAxis, SeriesAxis
from scipy.io import savemat
from scipy.signal import lfilter

from cord_fmri import InputError
from cord_fmri.inputs.atlas_files import AtlasFiles, resolve_atlas
from cord_fmri.inputs.settings import Regions
from cord_fmri.signals.extracted import read_series, series_from_array, series_shape
from cord_fmri.tabular.orientation import looks_transposed
from cord_fmri.tabular.variables import read_variables

NO_ATLAS = AtlasFiles("custom", "names")
NAMES = ["NA", *(f"r{i}" for i in range(2, 25))]
SERIES = lfilter([1], [1, -0.8], np.random.default_rng(0).standard_normal((90, 24)), axis=0)
SERIES = np.round(SERIES + 100 * np.arange(24), 4)
TABLE = pd.DataFrame(SERIES, columns=NAMES)


@pytest.fixture
def atlas(tmp_path):
    """Labels 10, 20, ..., which its table lists in reverse."""
    labels = np.arange(10, 250, 10, dtype=np.int16)
    nib.Nifti1Image(labels.reshape(2, 3, 4), np.eye(4)).to_filename(tmp_path / "atlas.nii")
    pd.DataFrame({"index": labels, "name": NAMES})[::-1].to_csv(tmp_path / "atlas.csv", index=False)
    return resolve_atlas(Regions(str(tmp_path / "atlas.nii")))


def by_name(raw):
    return pd.DataFrame(raw.values, columns=raw.rois["name"].tolist())[NAMES]


def ptseries(path):
    surface = BrainModelAxis.from_surface(np.arange(24), 24, "CortexLeft")
    parcels = ParcelsAxis.from_brain_models([(n, surface[i : i + 1]) for i, n in enumerate(NAMES)])
    nib.Cifti2Image(SERIES, (SeriesAxis(0, 2, 90), parcels)).to_filename(path)


WRITERS = {
    "named.tsv": lambda path: TABLE.iloc[:, ::-1].to_csv(path, sep="\t", index=False),
    "timed.csv": lambda path: TABLE.assign(time=np.arange(90) * 0.72).to_csv(path),
    "bare.1D": lambda path: np.savetxt(path, SERIES),
    "array.npy": lambda path: np.save(path, SERIES),
    "only.mat": lambda path: savemat(path, {"ts": SERIES, "tr": 2.0, "note": "x"}),
    "named.mat": lambda path: savemat(path, {"ROISignals": SERIES, "R": np.eye(24)}),
    "run.ptseries.nii": ptseries,
    "turned.npy": lambda path: np.save(path, SERIES.T),
    "turned.txt": lambda path: np.savetxt(path, np.c_[10:250:10, SERIES.T][::-1], "%g"),
    "turned.csv": lambda path: TABLE.T.to_csv(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_each_region_its_series(tmp_path, atlas, name):
    WRITERS[name](path := tmp_path / name)
    pd.testing.assert_frame_equal(by_name(read_series(path, atlas)), TABLE, rtol=1e-5)
    volumes, regions = series_shape(path, atlas)
    assert regions == 24
    assert 90 <= volumes <= 182


def test_arrays_and_data_frames_follow_the_same_rules(atlas):
    dated = TABLE.set_axis(pd.date_range("2020-01-01", periods=90))
    for values in (SERIES, SERIES.tolist(), SERIES.T, TABLE.iloc[:, ::-1], TABLE.T, dated):
        pd.testing.assert_frame_equal(by_name(series_from_array(values, atlas)), TABLE)
    assert series_from_array(TABLE, NO_ATLAS).rois["name"].tolist() == NAMES
    for values in (
        SERIES[0],
        SERIES[:, :20],
        [[1, 2], [3]],
        SERIES + np.inf,
        TABLE[:0],
        TABLE.corr(),
    ):
        with pytest.raises(InputError, match=r"sessions\[1\]"):
            series_from_array(values, atlas, "sessions[1]")


@pytest.mark.parametrize("sign", ["smoothness", "baselines"])
def test_a_row_a_region_shows_in_the_numbers(sign):
    rng = np.random.default_rng(0)
    raw = rng.uniform(500, 1500, 24) + 5 * rng.standard_normal((90, 24))
    values = SERIES - SERIES.mean(axis=0) if sign == "smoothness" else raw
    for given, remarks in ((values, 0), (values.T, 1)):
        found = series_from_array(given, NO_ATLAS)
        np.testing.assert_array_equal(found.values, values)
        assert len(found.remarks) == remarks


def test_a_wrong_atlas_with_as_many_regions_as_volumes_does_not_turn_the_table():
    atlas = resolve_atlas(Regions("Dosenbach160"))
    values = lfilter([1], [1, -0.8], np.random.default_rng(1).standard_normal((160, 200)), axis=0)
    with pytest.raises(InputError, match="do not match"):
        series_from_array(values, atlas)


def test_matlab_files_that_leave_a_doubt_are_refused_by_name(tmp_path):
    savemat(tmp_path / "two.mat", {"left": SERIES, "right": SERIES})
    savemat(tmp_path / "none.mat", {"study": {"ts": SERIES}})
    (tmp_path / "new.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400))
    (tmp_path / "cut.mat").write_bytes((tmp_path / "two.mat").read_bytes()[:1000])
    causes = {"two": r"left \(90 x 24 double\), right", "none": "no matrix.*study"}
    causes |= {"new": "7.3.*-v7", "cut": "not a whole"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}.mat.*{cause}"):
            read_series(tmp_path / f"{name}.mat", NO_ATLAS)


@pytest.mark.parametrize("shape", [(10, 40), (12, 300), (60, 60), (200, 100)])
def test_noise_and_sorted_clusters_do_not_look_transposed(shape):
    rng = np.random.default_rng(2)
    for size in (1, 2, 5, 10):
        for _ in range(5):
            sources = rng.standard_normal(shape)[:, np.arange(shape[1]) // size]
            assert not looks_transposed(sources + rng.standard_normal(shape))


@pytest.mark.thorough
def test_real_series_look_transposed_only_if_they_are(shared_data):
    for pattern in ("hcp/*.npy", "abide/*.npy", "retest/*/sub-*/*/func/*timeseries.tsv"):
        paths = sorted(shared_data.glob(pattern))[::9]
        assert paths
        for path in paths:
            values = read_variables(path).values
            assert not looks_transposed(values)
            assert looks_transposed(values.T) or "hcp" in pattern or "kirby" in path.parts


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("separator", ",;\t ")
def test_rows_that_pandas_left_empty_are_gaps(tmp_path, caplog, separator, header):
    table = TABLE.copy()
    table[40:50] = np.nan
    text = table.to_csv(sep=separator, index=False, header=header)
    (path := tmp_path / "series.txt").write_text(text + separator * 23 + "\n")
    np.testing.assert_array_equal(read_series(path, NO_ATLAS).values, table)
    assert f"10 rows of empty cells, the first on line {41 + header}" in caplog.text


def test_empty_first_rows_are_gaps_where_later_ones_are(tmp_path):
    table = TABLE.copy()
    table.iloc[[0, 1, 40]] = np.nan
    table.to_csv(path := tmp_path / "series.csv", index=False)
    np.testing.assert_array_equal(read_series(path, NO_ATLAS).values, table)


def test_an_empty_row_among_regions_is_a_spacer(tmp_path, atlas):
    lines = TABLE.T.to_csv(index=False, header=False).splitlines()
    (clean := tmp_path / "clean.csv").write_text("\n".join(lines))
    lines.insert(3, "," * (len(TABLE) - 1))
    (spaced := tmp_path / "spaced.csv").write_text("\n".join(lines))
    np.testing.assert_array_equal(
        read_series(spaced, atlas).values, read_series(clean, atlas).values
    )


@pytest.mark.parametrize(("spacer", "count"), [("," * 23, 1), ("," * 23, -1), ("", 9), (" ", 9)])
def test_rows_that_only_space_a_table_out_are_no_gaps(tmp_path, caplog, spacer, count):
    text = TABLE.to_csv(index=False).replace("\n", f"\n{spacer}\n", count)
    (path := tmp_path / "series.csv").write_text(text)
    np.testing.assert_array_equal(read_series(path, NO_ATLAS).values, SERIES)
    assert not caplog.text


@pytest.mark.parametrize("prefix", ["ROI_", "V"])
def test_columns_that_could_be_in_either_order_are_refused(atlas, prefix):
    table = TABLE.set_axis([f"{prefix}{number}" for number in range(1, 25)], axis=1)
    with pytest.raises(InputError, match="Head the columns with the atlas's names or label"):
        series_from_array(table, atlas)


def test_names_are_matched_in_any_case_or_punctuation(atlas):
    table = TABLE.iloc[:, np.r_[5:24, :5]].rename(columns=lambda name: f"{name.upper()}.")
    pd.testing.assert_frame_equal(by_name(series_from_array(table, atlas)), TABLE)


def test_known_names_settle_the_order_of_an_unknown_one(atlas):
    raw = series_from_array(TABLE.iloc[:, ::-1].rename(columns={"r2": "other"}), atlas)
    np.testing.assert_array_equal(raw.values[:, raw.rois["index"] == 20], TABLE[["r2"]])


def test_numbers_over_columns_may_count_spheres_or_label_them(tmp_path):
    table = pd.DataFrame({"index": [3, 1, 4, 2], "x": [0, 20, 40, 60], "y": 0, "z": 0})
    table.to_csv(tmp_path / "spheres.csv", index=False)
    atlas, values = resolve_atlas(Regions(str(tmp_path / "spheres.csv"))), SERIES[:, :4]
    np.testing.assert_array_equal(series_from_array(values, atlas).values, values)
    with pytest.raises(InputError, match="another order"):
        series_from_array(pd.DataFrame(values, columns=[1, 2, 3, 4]), atlas)


def test_masked_values_are_missing():
    values = np.ma.masked_greater(SERIES, 2300)
    np.testing.assert_array_equal(series_from_array(values, NO_ATLAS).values, values.filled(np.nan))


def test_an_empty_row_under_label_numbers_is_a_gap(tmp_path):
    table = pd.DataFrame(SERIES, columns=range(10, 250, 10)).drop(40).reindex(range(90))
    table.to_csv(path := tmp_path / "run_timeseries.tsv", sep="\t", index=False)
    np.testing.assert_array_equal(read_series(path, NO_ATLAS).values, table)
