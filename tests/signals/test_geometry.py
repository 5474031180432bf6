"""The built-in meshes and atlases, and the images that a geometry writes."""

import shutil
import subprocess

import nibabel as nib
import numpy as np
import pytest
from surface_runs import built_in_table

from cord_fmri.files.stamps import ATLAS_FOLDER
from cord_fmri.inputs.cifti import parse_grayordinates
from cord_fmri.inputs.geometry import (
    MESHES,
    Surface,
    Volume,
    built_in_labels,
    geometry_from,
)
from cord_fmri.inputs.images import Grid

GRID = Grid((46, 55, 46), nib.affines.from_matvec(4 * np.eye(3), [-90, -126, -72]))


def volume():
    everywhere = Volume(GRID, np.arange(np.prod(GRID.shape)))
    return Volume(GRID, np.flatnonzero(built_in_labels("Yeo7", everywhere)))


def cifti_surface():
    """The right hemisphere first, without the medial wall, and then some voxels."""
    left, right = np.split(built_in_labels("Yeo7", Surface("fsaverage4")) > 0, 2)
    axis = nib.cifti2.BrainModelAxis.from_mask
    models = axis(right, "cortex_right") + axis(left, "cortex_left")
    models += axis(np.ones((2, 2, 2)), "thalamus_left", np.eye(4))
    return Surface("fsaverage4", parse_grayordinates(models.to_mapping(1).to_xml()))


def written(geometry, folder, *arguments, **options):
    for entities, extension, content in geometry.encoded(*arguments, **options):
        (path := folder / f"map{entities.get('hemi', '')}{extension}").write_bytes(content)
        yield path


def test_the_atlases_take_under_5_megabytes():
    assert sum(path.stat().st_size for path in ATLAS_FOLDER.glob("*.*")) < 5e6


@pytest.mark.parametrize("mesh", MESHES)
def test_every_mesh_has_the_networks_in_the_same_places(mesh):
    surface, fsaverage5 = Surface(mesh), Surface("fsaverage5")
    for name in ("Yeo7", "Yeo17", "Schaefer100x7", "Schaefer400x17"):
        carried = surface.to_fsaverage5(built_in_labels(name, surface))
        assert np.mean(carried == built_in_labels(name, fsaverage5)) > 0.78
    moved = np.linalg.norm(surface.to_fsaverage5(surface.points) - fsaverage5.points, axis=1)
    edges = surface.neighbours
    assert moved.mean() < 0.6 * edges.data.mean()
    assert (edges != edges.T).nnz == 0
    assert set(np.diff(edges.indptr)) == {5, 6}
    assert edges.data.mean() == pytest.approx((1.55e5 / surface.size) ** 0.5, rel=0.1)
    assert 1.5e5 < surface.areas.sum() < 2e5


def test_the_volume_has_the_networks_where_the_surface_has_them():
    cortex, expected = volume(), built_in_labels("Yeo17", Surface("fsaverage5"))
    carried = cortex.to_fsaverage5(built_in_labels("Yeo17", cortex))
    for label in range(18):
        assert np.bincount(carried[expected == label]).argmax() == label
    assert set(cortex.neighbours.data) == {4.0}


@pytest.mark.parametrize("count", [7, 17])
def test_yeos_networks_are_named_as_schaefers_parcels_in_them(count):
    surface = Surface("fsLR")
    yeo, parcels = (built_in_labels(f"{name}{count}", surface) for name in ("Yeo", "Schaefer400x"))
    networks = built_in_table(f"Schaefer400x{count}")["network"].to_numpy()
    for label, name in enumerate(built_in_table(f"Yeo{count}")["name"], 1):
        assert np.mean(networks[parcels[(yeo == label) & (parcels > 0)] - 1] == name) > 0.5


def test_a_cifti_map_follows_the_inputs_grayordinates(tmp_path):
    surface = geometry_from(cifti_surface().arrays())
    values = np.column_stack([np.arange(surface.size), -np.arange(surface.size)])
    image = nib.load(next(written(surface, tmp_path, values, names=["up", "down"])))
    models = image.header.get_axis(1)
    expected = np.where(models.vertex < 0, 0, models.vertex)
    expected[models.name == "CIFTI_STRUCTURE_CORTEX_RIGHT"] += 2562
    np.testing.assert_array_equal(image.get_fdata(), [expected, -expected])
    assert list(image.header.get_axis(0).name) == ["up", "down"]


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("wb_command"), reason="needs Workbench")
@pytest.mark.parametrize("make", [volume, cifti_surface, lambda: Surface("fsaverage4")])
def test_workbench_reads_names_and_colours(make, tmp_path):
    geometry = make()
    labels = built_in_labels("Yeo7", geometry)
    for path in written(geometry, tmp_path, labels, built_in_table("Yeo7")):
        shown = subprocess.check_output(["wb_command", "-file-information", path], text=True)
        assert "7 Default 0.804 0.243 0.306 1.000" in " ".join(shown.split())
    for path in written(geometry, tmp_path, labels / 7, names=["confidence"]):
        shown = subprocess.check_output(["wb_command", "-file-information", path], text=True)
        assert "Maps with LabelTable: false" in " ".join(shown.split())


def test_a_voxels_swapped_one_is_its_mirror_image():
    cortex = volume()
    paired = cortex.swapped >= 0
    assert paired.mean() > 0.6
    np.testing.assert_allclose(
        cortex.points[cortex.swapped[paired]], cortex.points[paired] * [-1, 1, 1]
    )
