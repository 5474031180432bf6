import gzip
import tracemalloc

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.cifti2.cifti2_axes import BrainModelAxis, LabelAxis, SeriesAxis
from nilearn import datasets
from nilearn.maskers import NiftiLabelsMasker, NiftiSpheresMasker
from studies import AFFINE, CENTRES, NAMES, bold_data, only

from cord_fmri import InputError, extract_timeseries

pytestmark = pytest.mark.filterwarnings("ignore:boolean values for", "ignore:::nilearn")


def save(path, data, affine=AFFINE):
    nib.Nifti1Image(data, affine).to_filename(path)
    return path


@pytest.fixture
def data():
    return bold_data(np.random.default_rng(0), 12)


@pytest.fixture
def clean(study, data):
    return extract_timeseries(save(study.folder / "clean.nii.gz", data), study.atlas)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("atlas", "fetch"),
    [
        ("Power264", datasets.fetch_coords_power_2011),
        ("seitzman-300", lambda: datasets.fetch_coords_seitzman_2018(ordered_regions=False)),
        ("Dosenbach160", lambda: datasets.fetch_coords_dosenbach_2010(ordered_regions=False)),
    ],
)
def test_built_in_spheres_equal_nilearn(tmp_path, atlas, fetch):
    affine = nib.affines.from_matvec(np.diag([-5.0, 5, 5]), [80, -112, -62])
    noise = np.random.default_rng(1).standard_normal((33, 39, 31, 3))
    bold = save(tmp_path / "bold.nii.gz", noise, affine)
    published = fetch()
    seeds = published.rois[["x", "y", "z"]].to_numpy()
    small, large = (
        NiftiSpheresMasker(seeds, radius, allow_overlap=True).fit_transform(bold)
        for radius in (4, 5)
    )
    expected = np.where(np.asarray(published.get("radius", 5)) == 4, small, large)
    np.testing.assert_allclose(extract_timeseries(bold, atlas), expected, atol=1e-9)
    np.testing.assert_allclose(extract_timeseries(bold, atlas, radius=5), large, atol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_spheres_equal_nilearn_on_oblique_grids_with_masks(study, seed):
    rng = np.random.default_rng(seed)
    rotation = nib.eulerangles.euler2mat(*rng.uniform(-0.4, 0.4, 3))[:, rng.permutation(3)]
    linear = rotation * rng.uniform(2, 3, 3) * rng.choice([-1, 1], 3)
    affine = nib.affines.from_matvec(linear, -linear @ [11.3, 11.1, 10.9])
    bold = save(study.folder / "b.nii", rng.standard_normal((23, 23, 23, 4), np.float32), affine)
    mask = save(study.folder / "m.nii", np.uint8(rng.random((23, 23, 23)) < 0.8), affine)
    radius = rng.uniform(4, 8)
    expected = NiftiSpheresMasker(CENTRES, radius, mask, allow_overlap=True).fit_transform(bold)
    found = extract_timeseries(bold, study.atlas, mask, radius=radius)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("step", [4.0, 2.0, 3.0])
def test_label_means_equal_nilearn(study, data, step):
    size = int(32 / step)
    labels = np.random.default_rng(2).choice([0, 2, 5, 9], (size,) * 3).astype(np.int16)
    affine = nib.affines.from_matvec(step * np.eye(3), [-16, -16, -16])
    atlas, bold = (
        save(study.folder / "a.nii.gz", labels, affine),
        save(study.folder / "b.nii", data),
    )
    (study.folder / "a.tsv").write_text("index\tname\n0\tnone\n9\tC\n2\tA\n7\tgone\n5\tB\n")
    found = extract_timeseries(bold, atlas)
    assert list(found) == ["C", "A", "gone", "B"] and found["gone"].isna().all()
    expected = NiftiLabelsMasker(atlas).fit_transform(bold)
    np.testing.assert_allclose(found[["A", "B", "C"]], expected, rtol=1e-6)


def test_a_label_cut_by_the_field_of_view_has_less_coverage(study, data):
    labels = np.ones((16, 8, 8), np.int16)
    labels[:4] = 2
    atlas = save(study.folder / "a.nii.gz", labels)
    coverage = extract_timeseries(save(study.folder / "b.nii", data), atlas).attrs["coverage"]
    assert coverage == pytest.approx({"ROI001": 4 / 12, "ROI002": 1})


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("stored", ["f4", "f8", "i2", "u1", "i4"])
@pytest.mark.parametrize("ending", [".nii", ".nii.gz"])
def test_every_storage_reads_alike(study, data, kind, order, stored, ending):
    image = kind(data, AFFINE, kind.header_class(endianness=order))
    image.set_data_dtype(stored)
    image.to_filename(path := study.folder / f"bold{ending}")
    expected = extract_timeseries(nib.Nifti1Image(nib.load(path).get_fdata(), AFFINE), study.atlas)
    np.testing.assert_allclose(extract_timeseries(path, study.atlas), expected, rtol=1e-12)


def test_means_of_unscaled_integers_are_not_truncated(study, data):
    whole = np.rint(data * 30)
    found = extract_timeseries(save(study.folder / "b.nii", whole.astype(np.int16)), study.atlas)
    expected = NiftiSpheresMasker(CENTRES, 5).fit_transform(
        nib.Nifti1Image(whole.astype(float), AFFINE)
    )
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_a_gzip_of_several_members_reads_alike(study, data, clean):
    content, path = nib.Nifti1Image(data, AFFINE).to_bytes(), study.folder / "b.nii.gz"
    path.write_bytes(
        b"".join(gzip.compress(content[i : i + 999]) for i in range(0, len(content), 999))
    )
    pd.testing.assert_frame_equal(extract_timeseries(path, study.atlas), clean)


def test_orientation_does_not_matter(study, data, clean):
    turned = nib.Nifti1Image(data, AFFINE).as_reoriented([[2, -1], [0, 1], [1, -1]])
    turned.to_filename(path := study.folder / "b.nii")
    pd.testing.assert_frame_equal(extract_timeseries(path, study.atlas), clean)


@pytest.mark.parametrize("volumes", [slice(None), slice(0, 1), slice(7, 8)])
def test_a_voxel_that_is_ever_nan_is_left_out_and_counts_against_coverage(study, data, volumes):
    mask = np.ones((8, 8, 8), np.uint8)
    mask[1, 2, 2] = 0
    expected = extract_timeseries(
        nib.Nifti1Image(data, AFFINE), study.atlas, nib.Nifti1Image(mask, AFFINE)
    )
    data[1, 2, 2, volumes] = np.nan
    found = extract_timeseries(save(study.folder / "b.nii", data), study.atlas)
    pd.testing.assert_frame_equal(found, expected)
    assert found.attrs["coverage"][NAMES[0]] == pytest.approx(6 / 7)


@pytest.mark.parametrize("volume", [0, 5])
def test_a_volume_that_is_all_nan_is_a_gap(study, data, clean, volume):
    data[..., volume], clean.iloc[volume] = np.nan, np.nan
    found = extract_timeseries(save(study.folder / "b.nii", data), study.atlas)
    pd.testing.assert_frame_equal(found, clean)


def test_spheres_out_of_view_are_nan(study, data):
    found = extract_timeseries(save(study.folder / "b.nii", data[:3]), study.atlas)
    assert found.notna().all().tolist() == [True] * 4 + [False] * 8


def test_a_run_is_never_held_in_memory(study):
    data = np.zeros((40, 40, 40, 200), np.float32)
    bold = save(study.folder / "b.nii.gz", data)
    tracemalloc.start()
    extract_timeseries(bold, study.atlas)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 10


def test_cifti_parcels_are_matched_by_vertex_and_voxel(study):
    rng = np.random.default_rng(3)
    left, right = (
        BrainModelAxis.from_surface(np.arange(30), 30, f"Cortex{s}") for s in ("Left", "Right")
    )
    deep = BrainModelAxis.from_mask(np.ones((2, 2, 2)), "ThalamusLeft", AFFINE)
    full = left + right + deep
    labels, values = rng.integers(0, 4, len(full)), rng.standard_normal((9, len(full)))
    values[4, 40] = np.nan
    order = np.r_[60:68, 35:60, 0:25]  # other structures first, and no medial wall
    names = {key: (f"p{key}", (0, 0, 0, 1)) for key in range(4)}
    atlas, run = study.folder / "a.dlabel.nii", study.folder / "r.dtseries.nii"
    nib.Cifti2Image(np.float32(labels[None]), (LabelAxis(["x"], [names]), full)).to_filename(atlas)
    nib.Cifti2Image(values[:, order], (SeriesAxis(0, 2, 9), full[order])).to_filename(run)
    found = extract_timeseries(run, atlas)
    for key in (1, 2, 3):
        members = [place for place in order if labels[place] == key and place != 40]
        np.testing.assert_allclose(found[f"p{key}"], values[:, members].mean(axis=1))
        assert found.attrs["coverage"][f"p{key}"] == len(members) / np.sum(labels == key)
    finer = BrainModelAxis.from_surface(np.arange(68), 90, "CortexLeft")
    nib.Cifti2Image(values, (SeriesAxis(0, 2, 9), finer)).to_filename(run)
    with pytest.raises(InputError, match="different meshes"):
        extract_timeseries(run, atlas)


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z\n-12,-8,-8\n0,8,8\n12,8,8\n",
        "\ufeffMy seeds\r\n\r\nROI;X;Y;Z\r\n1;-12,0;-8,0;-8,0\r\n"
        "2;0,0;8,0;8,0\r\n3;12,0;8,0;8,0\r\n;;;\r\n",
        "-12 -8 -8\n0 8 8\n12 8 8\n",
        "Label\tMNI_z\tMNI_y\tMNI_x\nA\t-8\t-8\t-12\nB\t8\t8\t0\nA\t8\t8\t12\n",
    ],
)
def test_coordinate_tables_as_users_save_them(study, clean, text):
    (table := study.folder / "seeds.csv").write_bytes(text.encode())
    found = extract_timeseries(study.folder / "clean.nii.gz", table)
    np.testing.assert_array_equal(found, clean.iloc[:, [0, 7, 11]])
    assert found.columns.is_unique


def test_a_schaefer_look_up_table_gives_the_names(study, clean):
    atlas = save(study.folder / "s.nii.gz", np.int16(1 + np.indices((8, 8, 8))[0] // 4))
    rows = "1\t7Networks_LH_Vis_1\t120\t18\t131\t0\n2\t7Networks_RH_Cont_1\t230\t148\t35\t0\n"
    (study.folder / "s.txt").write_text(rows)
    found = extract_timeseries(study.folder / "clean.nii.gz", atlas)
    assert list(found) == ["7Networks_LH_Vis_1", "7Networks_RH_Cont_1"]


def flip_checksum(content):
    return content[:-6] + bytes([content[-6] ^ 1]) + content[-5:]


@pytest.mark.parametrize(
    ("ending", "damage", "cause"),
    [
        (".nii.gz", lambda content: content[: len(content) // 2], "truncated or corrupt"),
        (".nii.gz", lambda content: content[:-3], "truncated or corrupt"),
        (".nii.gz", flip_checksum, "truncated or corrupt"),
        (".nii", lambda content: content[:-1], "truncated or corrupt"),
        (".nii", lambda content: b"", "truncated or corrupt"),
        (".nii.gz", lambda content: b"/annex/objects/MD5E-s1--0.nii.gz\n", "datalad get"),
    ],
)
def test_damaged_images_are_refused_by_name(study, data, ending, damage, cause):
    path = save(study.folder / f"bold{ending}", data)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=cause) as error:
        extract_timeseries(path, study.atlas)
    assert str(path) in str(error.value)


def test_unsuitable_images_and_atlases_are_refused(study, data, clean):
    bold, folder = study.folder / "clean.nii.gz", study.folder
    (folder / "labelled.tsv").write_text("index\tname\n1\tA\n")
    (folder / "flat.tsv").write_text("x\ty\n1\t2\n")
    for arguments, cause in [
        ((save(folder / "3d.nii", data[..., 0]), study.atlas), "not a series of volumes"),
        ((save(folder / "nowhere.nii", data, None), study.atlas), "no usable affine"),
        ((bold, "Powr264"), "Did you mean Power264"),
        ((bold, save(folder / "maps.nii", data[..., 0] / 7)), "not whole numbers"),
        ((bold, save(folder / "labelled.nii", np.full((8, 8, 8), 2, np.int16))), "lacks: 2"),
        ((bold, folder / "flat.tsv"), "columns x, y and z"),
        ((bold, study.atlas, bold), "3D mask"),
    ]:
        with pytest.raises(InputError, match=cause):
            extract_timeseries(*arguments)


def test_the_auditory_cortex_follows_the_task(shared_data):
    bold, mask = (only(shared_data / "auditory", f"*{end}.nii.gz") for end in ("bold", "mask"))
    series = extract_timeseries(bold, mask=mask)
    covered = series.loc[:, np.array(list(series.attrs["coverage"].values())) >= 0.5]
    trend = np.vander(np.arange(84), 2)
    detrended = covered - trend @ np.linalg.lstsq(trend, covered)[0]
    following = detrended.corrwith(pd.Series(np.roll((np.arange(84) // 6) % 2, 1)))
    assert (covered.shape[1], following.idxmax()) == (258, "ROI065")
    assert following.max() == pytest.approx(0.84, abs=0.01)


def test_a_loaded_image_is_read_with_the_affine_it_now_has(study, data, clean):
    image = nib.load(save(study.folder / "b.nii.gz", data, np.diag([4.0, 4, 4, 1])))
    image.set_sform(AFFINE)
    pd.testing.assert_frame_equal(extract_timeseries(image, study.atlas), clean)


@pytest.mark.parametrize("volume", [0, 3])
@pytest.mark.parametrize("outside", [np.nan, 0])
def test_a_blank_volume_is_a_gap_in_either_format(tmp_path, volume, outside):
    """A masked image is zero outside the brain, also in a volume that is NaN inside it."""
    values = np.random.default_rng(0).uniform(1, 2, (6, 8)).astype(np.float32)
    values[volume], values[:, -1] = np.nan, outside
    labels = np.float32(np.arange(8) // 2 + 1)
    surface = BrainModelAxis.from_surface(np.arange(8), 8, "CortexLeft")
    names = LabelAxis(["x"], [{key: (f"r{key}", (0, 0, 0, 1)) for key in range(5)}])
    nib.Cifti2Image(labels[None], (names, surface)).to_filename(tmp_path / "a.dlabel.nii")
    nib.Cifti2Image(values, (SeriesAxis(0, 2, 6), surface)).to_filename(tmp_path / "r.dtseries.nii")
    save(tmp_path / "a.nii", labels.reshape(2, 2, 2))
    save(tmp_path / "r.nii", values.T.reshape(2, 2, 2, 6))
    for run, atlas in (("r.dtseries.nii", "a.dlabel.nii"), ("r.nii", "a.nii")):
        means = extract_timeseries(tmp_path / run, tmp_path / atlas).to_numpy()
        np.testing.assert_allclose(means[:, :3], values[:, :6].reshape(6, 3, 2).mean(2), 1e-6)
        assert np.isnan(means[:, 3]).tolist() == [time == volume for time in range(6)]
