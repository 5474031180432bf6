"""Other programs' files, each built as the source that its test cites writes it."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn import datasets
from nilearn.maskers import NiftiLabelsMasker
from scipy.io import savemat
from studies import MOTION
from synthetic_runs import clean

from cord_fmri import InputError
from cord_fmri.inputs.atlas import load_atlas
from cord_fmri.inputs.atlas_files import AtlasFiles, resolve_atlas
from cord_fmri.inputs.settings import Regions
from cord_fmri.signals.extracted import read_series, series_from_array

NO_ATLAS = AtlasFiles("custom", "names")
RNG = np.random.default_rng(0)
X = RNG.standard_normal((150, 12))
CODES = 10 * np.arange(1, 13)
MM, RADIANS = (size * RNG.standard_normal((150, 3)).cumsum(axis=0) for size in (0.02, 3e-4))
RADIANS[60:, 1] += 0.02
DEGREES = np.degrees(RADIANS)
VOLREG = np.c_[DEGREES[:, [2, 0, 1]], MM[:, [2, 0, 1]]]


def label_atlas(folder, codes=CODES, table=None):
    labels = np.int16(codes).reshape(-1, 1, 1)
    nib.Nifti1Image(labels, np.eye(4)).to_filename(folder / "atlas.nii")
    if table:
        (folder / "atlas.txt").write_text(table)
    return resolve_atlas(Regions(str(folder / "atlas.nii")))


MOTION_FILES = {
    # SPM, spm_realign.m, save_parameters: save(..., '-ascii') of spm_imatrix's first six.
    "rp_arest.txt": (np.c_[MM, RADIANS], "%16.7e", ""),
    # FSL, mcflirt -plots, by mcflirt.cc: decompose_aff's six, each followed by two spaces.
    "rest_mcf.par": (np.c_[RADIANS, MM], "%g  ", ""),
    # HCPpipelines, global/scripts/mcflirt.sh and fMRIVolume/scripts/MotionCorrection.sh.
    "rfMRI_REST1_LR_mc.par": (np.c_[MM, DEGREES], "%.6f", ""),
    "Movement_Regressors.txt": (
        np.c_[MM, DEGREES, np.gradient(MM, axis=0), X[:, :3]],
        "%10.6f",
        "",
    ),
    # AFNI, src/3dvolreg.c: -1Dfile, and -dfile with its row numbers and RMS differences.
    "dfile.r01.1D": (VOLREG, "%8.4f", ""),
    "volreg.1D": (np.c_[:150, VOLREG, np.abs(X[:, :2])], "%8.4f", ""),
    # Renamed, or headed by hand.
    "commented.txt": (VOLREG, "%8.4f", "# roll pitch yaw dS dL dP"),
    "motion.txt": (np.c_[MM, RADIANS], "%g", ""),
    "mcflirt.1D": (np.c_[RADIANS, MM], "%g", ""),
    "rp_from_fsl.txt": (np.c_[RADIANS, MM], "%g", ""),
    "headed.txt": (np.c_[MM, RADIANS], "%12.8f", "Head motion\n" + "  ".join(MOTION)),
    "in_degrees.txt": (np.c_[MM, DEGREES], "%g", " ".join(MOTION)),
    "swapped.txt": (np.c_[RADIANS, MM], "%g", " ".join(MOTION)),
}


@pytest.mark.parametrize("name", MOTION_FILES)
def test_each_programs_motion_gives_what_fmripreps_table_does(tmp_path, name):
    values, spelling, header = MOTION_FILES[name]
    np.savetxt(tmp_path / name, values, spelling, header=header, comments="")
    found = clean(X, scan={"confounds": tmp_path / name}, denoise="motion")
    expected = pd.DataFrame(np.c_[MM, RADIANS], columns=MOTION)
    pd.testing.assert_frame_equal(found.nuisance.confounds, expected, rtol=1e-4, atol=1e-4)
    power = expected.diff().abs().fillna(0) @ np.repeat([1, 50], 3)
    np.testing.assert_allclose(found.nuisance.displacement, power, atol=1e-3)
    assert np.flatnonzero(~found.kept).tolist() == [60]
    assert bool(found.remarks) == (name != "headed.txt")


@pytest.mark.parametrize(
    ("values", "cause"), [(VOLREG, "which columns are rotations"), (VOLREG[:, 1:], "5 columns")]
)
def test_motion_that_neither_name_nor_values_explain_is_refused(tmp_path, values, cause):
    np.savetxt(tmp_path / "motion.txt", values)
    with pytest.raises(InputError, match=f"motion.txt.*{cause}.*Add a row of names"):
        clean(X, scan={"confounds": tmp_path / "motion.txt"})


@pytest.mark.parametrize("absent", [" ", "0"])
@pytest.mark.parametrize(
    ("head", "start"),
    [
        ("File\tSub-brick", "my rest.nii\t{}[?]"),
        ("#File\tSub-brick\n\t\t#", "#rest.nii\t{}[?]\n\t\t"),
        ("name\t\t", "rest.nii_{}[?]\t\t"),
    ],
)
def test_3droistats(tmp_path, head, start, absent):
    """AFNI, src/3dROIstats.c: plain, -1Dformat and -1DRformat, with -nzvoxels and -numROI 14."""
    codes = [1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13]
    lines = [head + "".join(f"\tMean_{code}  \tNZcount_{code}" for code in range(1, 15))]
    for time, row in enumerate(X):
        cells = {code: f"\t{value:f}\t7" for code, value in zip(codes, row, strict=True)}
        lines += [
            start.format(time) + "".join(cells.get(k, f"\t{absent}" * 2) for k in range(1, 15))
        ]
    (path := tmp_path / "rois.1D").write_text("\n".join(lines) + "\n")
    np.testing.assert_allclose(read_series(path, label_atlas(tmp_path, codes)).values, X, atol=1e-6)


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("baseline", [0, 2000])
def test_3dnetcorr(tmp_path, labelled, baseline):
    """AFNI, src/ptaylor/3dNetCorr.c: -ts_out, with or without -ts_label."""
    values = baseline + 50 * X
    rows = [[f"{value:.3e}" for value in row] for row in values.T]
    rows = [[str(code)] * labelled + row for code, row in zip(CODES, rows, strict=True)]
    (path := tmp_path / "rest_000.netts").write_text("".join("\t".join(row) + "\n" for row in rows))
    for atlas in (NO_ATLAS, label_atlas(tmp_path)):
        np.testing.assert_allclose(read_series(path, atlas).values, values, rtol=1e-3)


def test_cpac(tmp_path):
    """C-PAC, timeseries_analysis.py: clean_roi_csv's table, and gen_roi_timeseries' two."""
    atlas = label_atlas(tmp_path, CODES)
    for name, header, values in (
        ("roi_stats.csv", "#" + ",".join(f"Mean_{code}  " for code in CODES), X),
        ("roi_atlas.1D", ",".join(f"#{code}" for code in CODES), X),
        ("roi_atlas.csv", ",".join(["node/volume", *map(str, range(150))]), np.c_[CODES, X.T]),
    ):
        np.savetxt(tmp_path / name, values, "%.7g", ",", header=header, comments="")
        for files in (atlas, NO_ATLAS):
            np.testing.assert_allclose(read_series(tmp_path / name, files).values, X, rtol=1e-6)


def test_dpabi(tmp_path):
    """DPABI, y_ExtractROISignal.m: a .mat, and text by '-ASCII', '-DOUBLE', '-TABS'."""
    savemat(tmp_path / "ROISignals_s.mat", {"ROISignals": X})
    np.savetxt(tmp_path / "ROISignals_s.txt", X, "%24.16e", "\t", "\t\n")
    for path in tmp_path.glob("ROISignals*"):
        np.testing.assert_allclose(read_series(path, NO_ATLAS).values, X)


def cells(items):
    row = np.empty((1, len(items)), dtype=object)
    for place, item in enumerate(items):
        row[0, place] = item
    return row


def conn_file(path, covariates=(), atlases=("atlas",), **more):
    """CONN, conn_process.m, steps 4 and 7: tissues, regions, then covariates that have no place."""
    data = {"Grey Matter": X[:, :1], "White Matter": X[:, :5], "CSF": X[:, :5]}
    data |= {f"networks.Visual.Medial{k} (2,-79,12)": -X[:, [k]] for k in range(3)}
    for scale, atlas in enumerate(atlases, 1):
        data |= {f"{atlas}.G{k} r (Gyrus {k}, Right)": scale * X[:, [k]] for k in range(12)}
    xyz = [np.ones((1, 3))] * len(data) + [np.full((1, 3), np.nan)] * len(covariates)
    data |= dict(covariates)
    content = {"data": cells([*data.values()]), "names": cells([*data]), "xyz": cells(xyz)}
    savemat(path, content | {"source": "DATA_Subject001_Session001.mat", **more})
    return path


def conn_condition(path, sessions, **more):
    """Step 2 weights all volumes of all sessions, with zeros outside the condition."""
    inside = np.repeat(sessions, 50)[:, None] * 1.0
    counts = inside * np.tile(np.arange(1, 51), 3)[:, None]
    covariates = {"realignment": X[:, :6], "scrubbing": np.eye(150)[:, [70]], "Effect of a": inside}
    weights = cells([inside, inside, inside, counts, counts])
    return conn_file(path, covariates, conditionweights=weights, conditionname="a", **more)


@pytest.mark.parametrize(
    ("sessions", "rows", "gaps"),
    [
        ([0, 1, 0], slice(50, 100), [70]),
        ([1, 1, 1], slice(150), [50, 70, 100]),
        ([1, 0, 1], slice(150), slice(50, 100)),
    ],
)
def test_conns_condition_gives_its_atlas_and_its_own_volumes(tmp_path, sessions, rows, gaps):
    raw = read_series(conn_condition(tmp_path / "ROI.mat", sessions), NO_ATLAS)
    expected = X.copy()
    expected[gaps] = np.nan
    np.testing.assert_array_equal(raw.values, expected[rows])
    assert raw.rois["name"][11] == "G11 r (Gyrus 11, Right)"


def test_conns_file_of_all_sessions_has_a_gap_between_them(tmp_path):
    path = conn_file(tmp_path / "ROI.mat", data_sessions=np.repeat([1, 2], 75)[:, None])
    assert np.flatnonzero(np.isnan(read_series(path, NO_ATLAS).values[:, 0])).tolist() == [75]


def test_one_of_conns_several_atlases_has_to_be_named(tmp_path):
    path = conn_file(tmp_path / "ROI.mat", atlases=("atlas", "Mine"))
    with pytest.raises(InputError, match=r"several atlases: atlas, Mine.*--atlas"):
        read_series(path, NO_ATLAS)
    np.testing.assert_array_equal(read_series(path, AtlasFiles("mine", "names")).values, 2 * X)


def test_only_conns_denoised_files_count_as_cleaned(study, capsys):
    conn_file(study.folder / "a.mat")
    conn_condition(study.folder / "b.mat", [1, 1, 1])
    study.data = study.folder / "scans.csv"
    for name, status in (("a.mat", 1), ("b.mat", 0)):
        study.data.write_text(f"subject,tr,path\n01,2,{name}\n")
        assert study.run("--nprocs", 1, atlas=False) == status
    assert "a.mat has no confounds table" in capsys.readouterr().err


@pytest.mark.parametrize("resorted", [False, True])
@pytest.mark.parametrize(
    ("name", "fetch"),
    [
        ("Dosenbach160", datasets.fetch_coords_dosenbach_2010),
        ("Seitzman300", datasets.fetch_coords_seitzman_2018),
    ],
)
def test_nilearns_spheres_in_either_of_its_orders(name, fetch, resorted):
    spheres, rng = fetch(ordered_regions=resorted), np.random.default_rng(1)
    networks = pd.factorize(np.asarray(spheres.networks))[0]
    values = 0.5 * rng.standard_normal((200, 14))[:, networks]
    values += rng.standard_normal(values.shape) + np.outer(
        range(200), rng.normal(size=len(networks))
    )
    raw = series_from_array(values, resolve_atlas(Regions(name)))
    columns = [values[0].tolist().index(value) for value in raw.values[0]]
    np.testing.assert_array_equal(raw.rois[[*"xyz"]], spheres.rois.iloc[columns])
    assert len(raw.remarks) == resorted


def test_spheres_that_fit_both_orders_are_refused():
    rng, values = np.random.default_rng(2), 0
    for resorted in (False, True):
        networks = pd.factorize(datasets.fetch_coords_dosenbach_2010(resorted).networks)[0]
        values = values + rng.standard_normal((2000, 6))[:, networks]
    with pytest.raises(InputError, match=r"published order.*nilearn's.*Head them"):
        series_from_array(values, resolve_atlas(Regions("Dosenbach160")))


def test_nilearns_masker_has_no_column_for_a_label_that_the_image_lacks(tmp_path):
    table = "".join(f"{code} Area{code}\n" for code in range(130, 0, -5))
    atlas = label_atlas(tmp_path, table=table)
    bold = nib.Nifti1Image(X.T.reshape(12, 1, 1, -1), np.eye(4))
    values = NiftiLabelsMasker(tmp_path / "atlas.nii", standardize=None).fit_transform(bold)
    raw = series_from_array(values, atlas)
    found = pd.DataFrame(raw.values, columns=raw.rois["name"]).dropna(axis=1)
    np.testing.assert_allclose(found[[f"Area{code}" for code in CODES]], X, rtol=1e-5)
    assert found.shape == X.shape


def regions(folder, table, codes=(1, 2, 4)):
    return load_atlas(label_atlas(folder, codes, table)).rois.set_index("index").loc[list(codes)]


def test_aal3(tmp_path):
    """In AAL3v1.nii.txt the labels that were left empty, such as 35, lack their last number."""
    table = "1 Precentral_L 1\n2 Precentral_R 2\n3 Cingulate_Ant_L \n4 Vermis_1_2 4\n"
    assert regions(tmp_path, table)["name"].tolist() == [
        "Precentral_L",
        "Precentral_R",
        "Vermis_1_2",
    ]


@pytest.mark.parametrize("title", ["", "subregion_func_network_Yeo,,,,,,,,,,,\n"])
def test_brainnetome(tmp_path, title):
    """Its subregion_func_network_Yeo_updated.csv numbers the networks, beside a legend."""
    table = (
        "Label,subregion_name,region,Yeo_7network,Yeo_17network,,,,,,,\n"
        "1,A8m,SFG_L_7_1,6,17,,,,,,Yeo  7 Network,\n"
        "2,A8m,SFG_R_7_1,4,8,,,,,,ID,Network name\n"
        "4,vIa,INS_L_6_2,0,0,,,,,,1,Visual\n"
    )
    found = regions(tmp_path, title + table)
    assert found["name"].tolist() == ["SFG_L_7_1", "SFG_R_7_1", "INS_L_6_2"]
    assert found["network"].fillna("").tolist() == ["Frontoparietal", "Ventral Attention", ""]


@pytest.mark.parametrize(
    "names",
    [
        ["1", "2", "17"],
        ["4 a", "Area 3 b", "10 20 30"],
        ["Pole, left; upper", "Pole, right; upper", "x|y, z; w"],
        ["name", "region label", "index"],
    ],
)
def test_fsleyes(tmp_path, names):
    """FSLeyes, colourmaps.py, LookupTable.save: value, three shares of colour, and any name."""
    rows = zip((1, 2, 4), names, strict=True)
    table = "".join(f"{code} 0.5 0.0 1.0 {name}\n" for code, name in rows)
    assert regions(tmp_path, table)["name"].tolist() == names
