"""The whole participant command, start-up included, from series and from full-size images."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import inputs
import nibabel as nib
import numpy as np
from bench_extraction import READ, SPHERES, timed
from harness import Result, beside_release, first_run, is_long

COHORT = 12


def measure(scratch: Path) -> Iterator[Result]:
    yield from _series(scratch)
    yield from _images(scratch)
    if is_long():
        yield from _other_images(scratch)


def _series(scratch: Path) -> Iterator[Result]:
    (study, atlas), out = inputs.series_study(scratch, COHORT), scratch / "out"
    for page, options in (("with the report", []), ("no report", ["--no-reports"])):
        options = ["--atlas", str(atlas), *options]
        lone = [*options, "--participant-label", "0001"]
        yield beside_release(f"Series, one subject, {page}", study, out, *lone, repeats=5)
        yield beside_release(f"Series, {COHORT} subjects, {page}", study, out, *options, repeats=1)
    study, atlas = inputs.series_study(scratch, 4, regions=100, volumes=1200, runs=2)
    work = "Series, 4 subjects of four runs of 1,200 volumes, no report"
    yield beside_release(work, study, out, "--atlas", atlas, "--no-reports")


def _images(scratch: Path) -> Iterator[Result]:
    study, out = inputs.full_size_study(scratch), scratch / "out"
    yield (ours := beside_release("Images, with the report", study, out, repeats=2))
    nilearn = sum(timed(SPHERES, path)[0] for path in inputs.bold_files(study))
    yield replace(ours, peer="NiftiSpheresMasker on both", peer_seconds=nilearn)
    yield (ours := beside_release("Images, no report", study, out, "--no-reports", repeats=2))
    yield replace(ours, peer="reading both files at once", peer_seconds=_reading(study))
    options = "--no-reports", "--voxelwise", "--atlas", _ball(scratch, 2000)
    yield beside_release("Images, no report, 2,000 voxels", study, out, *options, repeats=1)


def _other_images(scratch: Path) -> Iterator[Result]:
    study, out = inputs.full_size_study(scratch), scratch / "out"
    for dtype, ending in (("int16", ".nii.gz"), ("float32", ".nii")):
        data = inputs.full_size_study(scratch, dtype=dtype, ending=ending)
        yield beside_release(f"Images, no report, {dtype} {ending}", data, out, "--no-reports")
    options = ["--no-reports", "--atlas", inputs.label_atlas(scratch)]
    yield beside_release("Images, no report, 400 labels", study, out, *options)
    for voxels, more in ((10_000, ""), (20_000, "--correlation pearson --alpha theory")):
        options = ["--no-reports", "--voxelwise", "--atlas", _ball(scratch, voxels), *more.split()]
        work = f"Images, no report, {voxels:,} voxels {more}".strip()
        yield beside_release(work, study, out, *options, repeats=1)
    short, _ = first_run(study, out, "--no-reports")
    ours, peak = first_run(inputs.longer_study(scratch, 10), out, "--no-reports")
    yield Result("Images, no report, 3,000 volumes", ours, "ten times 300", 10 * short, peak)


def _reading(study: Path) -> float:
    with ThreadPoolExecutor() as pool:
        return max(pool.map(lambda path: timed(READ, path)[0], inputs.bold_files(study)))


def _ball(scratch: Path, voxels: int) -> Path:
    distance = np.sum((np.moveaxis(np.indices(inputs.GRID.shape), 0, -1) - [48, 57, 46]) ** 2, -1)
    mask = np.uint8(distance.argsort(axis=None, kind="stable").argsort() < voxels)
    nib.Nifti1Image(mask.reshape(distance.shape), inputs.GRID.affine).to_filename(
        path := scratch / f"ball{voxels}.nii.gz"
    )
    return path
