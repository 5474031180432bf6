"""Spare CPUs are put to work, within --nprocs, and never change a byte."""

import nibabel as nib
import numpy as np
import pytest
from studies import AFFINE, network_series, tables

from cord_fmri.runner import scheduler
from cord_fmri.runner.processes import CONTEXT
from cord_fmri.runner.subject import Workers

FORKS = CONTEXT.get_start_method() == "fork"


def planned(study, monkeypatch, *options, **keywords):
    """The jobs that the command would start."""
    jobs = []
    with monkeypatch.context() as patch:
        patch.setattr(scheduler, "run_jobs", lambda given, *_: jobs.extend(given))
        study.run(*options, **keywords)
    return jobs


def voxel_options(study):
    """More voxels than one tile holds, so that threads are used."""
    for bold in study.add_subject(volumes=80):
        series = network_series(study.rng(None), 80, np.arange(9**3) // 243)
        nib.Nifti1Image(1000 + series.T.reshape(9, 9, 9, -1), AFFINE).to_filename(bold)
    for path in (mask := study.folder / "cube.nii.gz", *study.data.rglob("*_mask.nii.gz")):
        nib.Nifti1Image(np.ones((9, 9, 9), np.uint8), AFFINE).to_filename(path)
    return "--atlas", mask, "--voxelwise", "--denoise", "none"


@pytest.mark.parametrize("nprocs", [1, 2, 3, 8])
@pytest.mark.parametrize("megabytes", [500, 900, 9000])
def test_a_job_keeps_within_the_limits(study, monkeypatch, nprocs, megabytes):
    study.add_subject(sessions="123", volumes=40)
    limits = "--nprocs", nprocs, "--mem-mb", megabytes
    (job,) = planned(study, monkeypatch, *limits, reports=True)
    assert job.cpus <= nprocs
    assert job.megabytes <= megabytes
    assert job.work.args[1].readers == (min(nprocs, 3) if megabytes == 9000 and nprocs > 1 else 0)


def test_images_that_are_read_ahead_are_read_once_and_give_the_same_bytes(study, capsys):
    bolds = study.add_subject(volumes=60)
    options = "--mem-mb", 9000, "--verbose"
    assert study.run(*options, "--nprocs", 2) == 0
    assert capsys.readouterr().err.count(": read sub-01") == len(bolds)
    assert study.run("--nprocs", 1, out=study.folder / "alone") == 0
    assert tables(study.out) == tables(study.folder / "alone")

    bolds[1].write_bytes(bolds[1].read_bytes()[:-200])
    assert study.run(*options, "--nprocs", 2) == 1
    assert f"{bolds[1].name} is truncated" in capsys.readouterr().err


def test_voxels_get_threads_and_the_same_bytes(study, monkeypatch):
    options = *voxel_options(study), "--mem-mb", 9000
    (job,) = planned(study, monkeypatch, *options, "--nprocs", 5, atlas=False)
    assert job.work.args[1] == Workers(processes=2, threads=2)
    for nprocs in (1, 5):
        out = study.folder / f"on-{nprocs}"
        assert study.run(*options, "--nprocs", nprocs, atlas=False, out=out) == 0
    assert tables(study.folder / "on-1") == tables(study.folder / "on-5") != {}


def test_small_series_are_analysed_while_the_page_is_loaded(study, monkeypatch, capsys):
    for session in "12":
        path = study.add_series(f"sub-01_ses-{session}_task-rest")
    options = "--nprocs", 2, "--mem-mb", 9000
    (job,) = planned(study, monkeypatch, *options, reports=True)
    assert job.work.args[1] == Workers(spare=FORKS)
    assert study.run(*options, reports=True) == 0
    assert (study.out / "sub-01.html").exists()
    assert study.run("--nprocs", 1, out=study.folder / "alone") == 0
    assert tables(study.out) == tables(study.folder / "alone")

    path.write_text(path.read_text().replace("\n", "\noops", 1))
    assert study.run(*options, reports=True) == 1
    assert path.name in (said := capsys.readouterr().err)
    assert "Traceback" not in said
