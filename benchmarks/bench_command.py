"""The whole participant command on full-size images, start-up included."""

import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import inputs
import nibabel as nib
import numpy as np
from bench_extraction import READ, SPHERES, timed
from harness import Result, command


def participant(study: Path, *options: object, repeats: int = 3) -> tuple[float, float]:
    """The least seconds of some first runs, and the peak MB of any one process."""
    out, runs = study.with_name("out"), []
    for _ in range(repeats):
        shutil.rmtree(out, ignore_errors=True)
        runs.append(
            command([sys.executable, "-m", "cord_fmri", study, out, "participant", *options])
        )
    shutil.rmtree(out)
    return min(run[0] for run in runs), max(run[1] for run in runs)


def read_in_parallel(study: Path) -> float:
    with ThreadPoolExecutor() as pool:
        return min(
            max(pool.map(lambda path: timed(READ, path)[0], inputs.bold_files(study)))
            for _ in range(3)
        )


def ball(scratch: Path, voxels: int) -> Path:
    distance = np.sum((np.moveaxis(np.indices(inputs.GRID.shape), 0, -1) - [48, 57, 46]) ** 2, -1)
    mask = np.uint8(distance.argsort(axis=None, kind="stable").argsort() < voxels)
    nib.Nifti1Image(mask.reshape(distance.shape), inputs.GRID.affine).to_filename(
        path := scratch / f"ball{voxels}.nii.gz"
    )
    return path


def measure(scratch: Path) -> Iterator[Result]:
    study, alone = inputs.full_size_study(scratch), "reading both files in parallel"
    ours, peak = participant(study)
    theirs = sum(timed(SPHERES, path)[0] for path in inputs.bold_files(study))
    yield Result("Default, with the report", ours, "NiftiSpheresMasker on both", theirs, peak)
    for dtype, ending in (("float32", ".nii.gz"), ("int16", ".nii.gz"), ("float32", ".nii")):
        data = inputs.full_size_study(scratch, dtype=dtype, ending=ending)
        ours, peak = participant(data, "--no-reports")
        yield Result(f"No report, {dtype} {ending}", ours, alone, read_in_parallel(data), peak)
    floor = read_in_parallel(study)
    ours, peak = participant(study, "--no-reports", "--atlas", inputs.label_atlas(scratch))
    yield Result("No report, 400 labels", ours, alone, floor, peak)
    for voxels, more in (
        (2_000, ""),
        (10_000, ""),
        (20_000, "--correlation pearson --alpha theory"),
    ):
        options = ("--no-reports", "--voxelwise", "--atlas", ball(scratch, voxels), *more.split())
        ours, peak = participant(study, *options, repeats=1)
        yield Result(f"No report, {voxels:,} voxels {more}".strip(), ours, alone, floor, peak)
    short, _ = participant(study, "--no-reports")
    ours, peak = participant(inputs.longer_study(scratch, 10), "--no-reports", repeats=1)
    yield Result("No report, 3,000 volumes", ours, "ten times the run of 300", 10 * short, peak)
