"""Reading and cleaning every vertex, and regions on surfaces."""

import json
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from surface_runs import (
    COARSE,
    built_in_table,
    planted,
    volume,
    write_cifti,
    write_gifti,
    write_nifti,
)

from cord_fmri import InputError, extract_timeseries
from cord_fmri.files.stamps import stamp
from cord_fmri.inputs.atlas_files import resolve_atlas
from cord_fmri.inputs.cifti import whole_cortex
from cord_fmri.inputs.geometry import Surface, built_in_labels
from cord_fmri.inputs.scans import Scan, source_of
from cord_fmri.inputs.settings import Cleaning, Regions
from cord_fmri.inputs.templates import load_template
from cord_fmri.signals.dense import Reading, denoise_dense, read_dense

LEFT = "hemi-L_bold.func.gii"


@pytest.fixture(scope="module")
def scan():
    return planted()[1:]


def cleaned(path, confounds=None, cleaning=None, template="Yeo17", **fields):
    scan = Scan({"sub": "01"}, source_of(path, None), 2.0, **fields)
    reading = Reading(scan.source, resolve_atlas(Regions(map=str(template))), None)
    return denoise_dense(scan, reading, cleaning or Cleaning(), confounds)


def least_squares(values, run, start=0):
    """Standardised residuals of the run's kept volumes, in double precision."""
    times, count = np.flatnonzero(run.kept), len(run.kept)
    drifts = np.cos(np.pi / count * np.outer(times + 0.5, range(int(2 * count * 2 / 128) + 1)))
    design = np.hstack([run.nuisance.confounds.iloc[times], drifts])
    design[:, : -drifts.shape[1]] -= design[:, : -drifts.shape[1]].mean(axis=0)
    kept = values[start + times].astype(float)
    residuals = kept - design @ np.linalg.lstsq(design, kept)[0]
    return residuals / np.maximum(residuals.std(axis=0), 1e-9)


def test_vertices_are_cleaned_as_least_squares_cleans_them(scan, tmp_path):
    values, confounds = scan
    write_cifti(path := tmp_path / "a.dtseries.nii", values)
    run = cleaned(path, confounds)
    assert {"dummy", "motion", "kept"} <= set(run.nuisance.status)
    np.testing.assert_allclose(run.vertices.series, least_squares(values, run), atol=2e-3)
    first, second = run.halves(Cleaning())
    expected = least_squares(values, second, len(first.kept))
    np.testing.assert_allclose(second.vertices.series, expected, atol=5e-3)


@pytest.mark.parametrize("blank", [0, np.nan])
def test_a_blank_volume_costs_a_volume_and_a_stray_nan_a_vertex(scan, tmp_path, blank):
    values, confounds = scan[0].copy(), scan[1]
    vertex = np.flatnonzero(values[0])[5]
    values[40], values[60, vertex] = blank, np.nan
    write_gifti(tmp_path / LEFT, values)
    run = cleaned(tmp_path / LEFT, confounds, Cleaning(fd_thresh=0))
    assert run.nuisance.status[40] == "missing"
    values[:, vertex] = 0
    np.testing.assert_allclose(run.vertices.series, least_squares(values, run), atol=2e-3)


def test_volumes_that_xcpd_removed_are_put_back_on_their_times(tmp_path):
    values = np.random.default_rng(0).standard_normal((100, COARSE.size), np.float32)
    censored = np.isin(np.arange(100), [3, 4, 70])
    (outliers := tmp_path / "outliers.tsv").write_text(
        "framewise_displacement\n" + "\n".join(map(str, 1 * censored))
    )
    series = []
    for name, stored in (("short", values[~censored]), ("whole", values)):
        write_cifti(path := tmp_path / f"{name}.dtseries.nii", stored)
        run = cleaned(path, None, Cleaning(dummy_scans=5), cleaned=True, outliers=stamp(outliers))
        series.append([part.vertices.series for part in (run, *run.halves(Cleaning()))])
    assert len(series[0][0]) == 94
    for short, whole in zip(*series, strict=True):
        np.testing.assert_array_equal(short, whole)


def test_schaefers_parcels_are_averaged_alike_in_every_format(scan, tmp_path):
    values, cortex = scan[0][:5] + 1, volume()
    write_gifti(tmp_path / LEFT, values)
    write_cifti(tmp_path / "a.dtseries.nii", values)
    voxels = np.random.default_rng(0).random((5, cortex.size), np.float32)
    write_nifti(tmp_path / "a.nii", voxels, cortex)
    cases = [(LEFT, COARSE, values), ("a.dtseries.nii", COARSE, values), ("a.nii", cortex, voxels)]
    for name, geometry, stored in cases:
        found = extract_timeseries(tmp_path / name, "schaefer100x7")
        labels = built_in_labels("Schaefer100x7", geometry)
        expected = pd.DataFrame(stored.T.astype(float)).groupby(labels).mean().loc[1:]
        np.testing.assert_allclose(found.T, expected, rtol=1e-6)
        assert list(found) == list(built_in_table("Schaefer100x7")["name"])


def test_options_that_a_surface_cannot_use_are_pointed_out(scan, tmp_path, caplog):
    write_gifti(tmp_path / LEFT, scan[0][:5])
    mask = nib.Nifti1Image(np.ones((2, 2, 2)), np.eye(4))
    extract_timeseries(tmp_path / LEFT, "Schaefer100x7", mask, radius=7)
    assert "`radius` has no effect" in caplog.text
    assert "`mask` has no effect" in caplog.text


def test_a_gifti_file_may_hold_its_volumes_in_one_array(scan, tmp_path):
    values = scan[0][:5]
    write_gifti(tmp_path / LEFT, values)
    expected = extract_timeseries(tmp_path / LEFT, "Schaefer100x7")
    for side, half in zip("LR", np.hsplit(values, 2), strict=True):
        image = nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(half.T)])
        image.to_filename(tmp_path / f"hemi-{side}_bold.func.gii")
    pd.testing.assert_frame_equal(extract_timeseries(tmp_path / LEFT, "Schaefer100x7"), expected)


def test_a_cut_image_is_refused_also_when_an_atlas_shares_its_reading(tmp_path):
    cortex = volume()
    write_nifti(path := tmp_path / "a.nii.gz", planted(cortex, 0, 20, False)[1], cortex)
    path.write_bytes(path.read_bytes()[:-5000])
    template = replace(resolve_atlas(Regions(map="Yeo7")), beside=resolve_atlas(Regions()))
    with pytest.raises(InputError, match="truncated"):
        read_dense(Reading(source_of(path, None), template, tmp_path))


def test_a_template_keeps_only_the_networks_that_lie_on_the_run(tmp_path):
    whole, table = volume(), built_in_table("Yeo7")
    labels = np.where(whole.points[:, 2] > 40, 7, built_in_labels("Yeo7", whole) % 7)
    (template := tmp_path / "mine.nii.gz").write_bytes(whole.encoded(labels, table)[0].content)
    slab = volume(replace(whole.grid, shape=(31, 37, 19)))
    write_nifti(tmp_path / "a.nii", planted(slab, 0, 20, False)[1], slab)
    found = cleaned(tmp_path / "a.nii", None, Cleaning("none"), template).template
    assert found.networks["index"].tolist() == [1, 2, 3, 4, 5, 6]
    np.testing.assert_array_equal(found.values + 1, labels[(labels > 0) & (labels < 7)])
    assert found.in_view == pytest.approx(np.mean(labels[labels > 0] < 7))


@pytest.mark.parametrize("geometry", [volume(), Surface("fsaverage4", whole_cortex(2562))])
def test_a_cohorts_probabilities_come_back_from_nifti_and_cifti(geometry, tmp_path):
    table, inside = built_in_table("Yeo7"), built_in_labels("Yeo7", geometry) > 0
    shares = np.random.default_rng(0).dirichlet(np.ones(7), geometry.size) * inside[:, None]
    ((_, extension, content),) = geometry.encoded(shares, names=list(table["name"]))
    (path := tmp_path / f"task-rest_atlas-Yeo7_seg-template_probseg{extension}").write_bytes(
        content
    )
    about = json.dumps({"Networks": table.to_dict("records")})
    path.with_name(path.name.replace(extension, ".json")).write_text(about)
    files = resolve_atlas(Regions(map=str(path)))
    grid = getattr(geometry, "grid", whole_cortex(2562))
    np.testing.assert_allclose(load_template(files, grid, path).values, shares, atol=1e-6)
    assert files.name == "Yeo7template"


def list_by_index(left, right):
    image = nib.load(left)
    image.darrays.insert(0, nib.gifti.GiftiDataArray(np.arange(2562, dtype="i4"), "node index"))
    image.to_filename(left)


def cross(left, right):
    content = left.read_bytes()
    left.write_bytes(right.read_bytes())
    right.write_bytes(content)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda left, right: right.unlink(), "hemi-R_bold.func.gii does not exist"),
        (lambda left, right: right.write_bytes(right.read_bytes()[:9000]), "hemi-R.*not a GIFTI"),
        (lambda left, right: write_gifti(left, np.eye(3, 20, 0, "f4")), "10 vertices in a hemis"),
        (lambda left, right: right.write_bytes(left.read_bytes()), "hold the same values"),
        (list_by_index, "lists its vertices by index"),
        (cross, "is a right hemisphere"),
    ],
)
def test_a_spoilt_pair_is_refused(scan, tmp_path, spoil, message):
    write_gifti(left := tmp_path / LEFT, scan[0][:3])
    spoil(left, tmp_path / "hemi-R_bold.func.gii")
    with pytest.raises(InputError, match=message):
        extract_timeseries(left, "Schaefer100x7")


def test_a_pair_is_named_by_its_left_file_and_suits_no_spheres(scan, tmp_path):
    write_gifti(tmp_path / LEFT, scan[0][:3])
    with pytest.raises(InputError, match="does not have hemi-L"):
        extract_timeseries(tmp_path / "hemi-R_bold.func.gii", "Schaefer100x7")
    with pytest.raises(InputError, match="does not suit atlas Power264"):
        extract_timeseries(tmp_path / LEFT)
