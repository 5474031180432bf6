"""Maps of GIFTI files and of volumes, a cohort's maps, and `--voxelwise`, through the command."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import inputs
import nibabel as nib
import numpy as np
from harness import APP, Result, beside_release, command, first_run

from cord_fmri.files.writing import write_table
from cord_fmri.inputs.geometry import Surface, Volume, built_in_labels
from cord_fmri.simulation import planted_map, simulate_scan, write_dataset

VOLUMES = 300


def measure(scratch: Path) -> Iterator[Result]:
    out = scratch / "out"
    everywhere = Volume(inputs.GRID, np.arange(np.prod(inputs.GRID.shape)))
    cortex = Volume(inputs.GRID, np.flatnonzero(built_in_labels("Yeo17", everywhere)))
    for name, geometry in (("fsaverage6", Surface("fsaverage6")), ("2 mm", cortex)):
        scans = _two_runs(scratch / name.replace(" ", ""), geometry)
        regions, own = (
            min(first_run(scans, out, *options) for _ in range(2))
            for options in (("--atlas", "Schaefer400x17"), ("--map", "Yeo17"))
        )
        work = f"`--map`, two runs of {name} x {VOLUMES}"
        yield Result(work, own[0], "`--atlas Schaefer400x17`", regions[0], own[1])
    yield from _cohort(scratch / "surfaces", out, 60)
    for voxels in (2_000, 6_000):
        nearest = np.argsort(np.linalg.norm(cortex.points - [0, -55, 25], axis=1))[:voxels]
        _write_image(mask := scratch / "mask.nii.gz", np.ones((1, voxels)), cortex.places[nearest])
        options = "--atlas", mask, "--voxelwise"
        yield beside_release(f"`--voxelwise`, {voxels:,}", scans, out, *options, repeats=1)


def _cohort(data: Path, out: Path, count: int) -> Iterator[Result]:
    shutil.rmtree(data, ignore_errors=True)
    write_dataset(data, count, volumes=200, study=True, surface=True)
    first, peak = first_run(data, out, "--map", "Yeo17")
    yield Result(f"{count} people's maps of fsaverage4, two sessions", first, megabytes=peak)
    elapsed, peak, _ = command([APP, data, out, "group", "--contrast", "diagnosis"])
    yield Result("Their group level, with a contrast", elapsed, "the participants", first, peak)


def _two_runs(folder: Path, geometry: Surface | Volume) -> Path:
    """Write one person's two sessions, unless they are there. Returns the scan list."""
    if (scans := folder / "scans.tsv").exists():
        return scans
    labels, rows = planted_map(1, geometry=geometry), ["subject\tsession\ttr\tpath\tconfounds"]
    for session in (1, 2):
        scan = simulate_scan(np.random.default_rng(session), labels, np.eye(17), VOLUMES, 0.15)
        write_table(folder / f"{session}.tsv", scan.confounds)
        values = scan.regions.astype(np.float32)
        if isinstance(geometry, Volume):
            _write_image(folder / (name := f"{session}.nii.gz"), values, geometry.places)
        else:
            name = f"{session}_hemi-L.func.gii"
            for side, half in zip("LR", np.hsplit(values, 2), strict=True):
                image = nib.GiftiImage(darrays=list(map(nib.gifti.GiftiDataArray, half)))
                image.to_filename(folder / f"{session}_hemi-{side}.func.gii")
        rows.append(f"01\t{session}\t2\t{name}\t{session}.tsv")
    scans.write_text("\n".join(rows))
    return scans


def _write_image(path: Path, values: np.ndarray, places: np.ndarray) -> None:
    data = np.zeros((len(values), np.prod(inputs.GRID.shape)), np.float32)
    data[:, places] = values
    volumes = data.T.reshape(*inputs.GRID.shape, -1, order="F").squeeze()
    nib.Nifti1Image(volumes, inputs.GRID.affine).to_filename(path)
