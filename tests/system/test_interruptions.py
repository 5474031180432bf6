"""Kills, full disks and competing jobs: nothing partial is left, and a rerun is as a clean run."""

import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
from running.launching import (
    COMMAND,
    ROOT,
    assert_nothing_partial,
    forked,
    results,
    succeed,
    wait_until,
)
from studies import Study

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Two subjects, with the files and the duration of a clean run."""
    study = Study(tmp_path_factory.mktemp("study"))
    study.add_subject("01")
    study.add_subject("02")
    assert study.run("--nprocs", "1") == 0
    study.clean = results(study.out)
    start = time.monotonic()
    forked(study.arguments("--nprocs", "2", out=study.folder / "timed")).join()
    study.seconds = time.monotonic() - start
    return study


def survivors(group):
    found = []
    for process in psutil.process_iter(["status"]):
        with suppress(ProcessLookupError):
            if os.getpgid(process.pid) == group and process.info["status"] != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def assert_resumes(study, out):
    assert_nothing_partial(out, study.clean)
    assert study.run("--nprocs", "2", out=out) == 0
    assert results(out) == study.clean


@pytest.mark.parametrize("seed", range(10))
def test_a_kill_at_a_random_moment(study, tmp_path, seed):
    """Odd seeds kill only the first process, whose workers must then end by themselves."""
    draw, out = random.Random(seed), tmp_path / "out"
    delay, nprocs = draw.uniform(0, study.seconds), draw.choice("124")
    while True:
        process = forked(study.arguments("--nprocs", nprocs, out=out))
        time.sleep(delay)
        (os.kill if seed % 2 else os.killpg)(process.pid, signal.SIGKILL)
        process.join()
        if process.exitcode:
            break
        shutil.rmtree(out)  # it had finished, which shows nothing
        delay *= 0.8
    assert process.exitcode == -signal.SIGKILL
    wait_until(lambda: not survivors(process.pid))
    assert_resumes(study, out)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_and_a_schedulers_time_limit(study, tmp_path, signal_number):
    def hold_back():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        from cord_fmri.analysis.subject import fitting

        fitting.observe = lambda *_: (tmp_path / "midway").touch() or time.sleep(600)

    process = forked(study.arguments("--nprocs", "4", out=tmp_path / "out"), hold_back)
    wait_until((tmp_path / "midway").exists)
    os.killpg(process.pid, signal_number)
    process.join()
    assert process.exitcode == (130 if signal_number == signal.SIGINT else -signal_number)
    wait_until(lambda: not survivors(process.pid))
    assert_resumes(study, tmp_path / "out")


@pytest.fixture
def disk(tmp_path):
    succeed("mount", "-t", "tmpfs", "tmpfs", tmp_path)
    yield tmp_path
    succeed("umount", "--lazy", tmp_path)


@pytest.mark.parametrize(
    ("limit", "nprocs", "work_elsewhere"),
    [
        *((f"size={size}k", "124"[size % 3], False) for size in (4, 20, 90, 400)),
        *((f"size={size}k", "2", True) for size in (100, 350)),
        *((f"nr_inodes={count}", "124"[count % 3], False) for count in (9, 25, 50)),
    ],
)
def test_a_full_disk(study, disk, tmp_path_factory, capsys, limit, nprocs, work_elsewhere):
    succeed("mount", "-o", f"remount,{limit}", disk)
    work = ["-w", tmp_path_factory.mktemp("work")] if work_elsewhere else []
    assert study.run("--nprocs", nprocs, *work, out=disk) == 1
    printed = capsys.readouterr().err
    assert "No space left on device" in printed and "Traceback" not in printed
    assert not list(disk.glob("sub-*/**/.draft-*"))
    succeed("mount", "-o", "remount,size=100m,nr_inodes=100k", disk)
    assert_resumes(study, disk)


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """A folder in which `python -m cord_fmri` runs a copy of the package, with no kernels yet."""
    package = tmp_path_factory.mktemp("copy") / "cord_fmri"
    shutil.copytree(ROOT / "cord_fmri", package, ignore=lambda *_: ["__pycache__"])
    return package.parent


def test_eight_jobs_write_to_one_folder(study, copy, tmp_path):
    """They compete for the subjects, and six for an empty cache of kernels."""
    out, chosen = tmp_path / "out", [["01"], ["02"], ["01", "02"], ["02", "01"]]
    jobs = [
        subprocess.Popen(
            [*COMMAND, *study.arguments("--participant-label", *labels, *work, out=out)],
            cwd=copy if "01" in labels else ROOT,
        )
        for labels in chosen
        for work in ([], ["-w", tmp_path / "work"])
    ]
    assert [job.wait() for job in jobs] == [0] * 8
    assert results(out) == study.clean
    assert list(copy.rglob("*.nbc"))


@pytest.mark.slow
def test_a_later_process_reuses_the_extraction_until_the_code_changes(study, copy):
    def images_read(*options):
        arguments = study.arguments("-v", *options, out=copy / "edited")
        return succeed(*COMMAND, *arguments, cwd=copy).count(": read sub-")

    assert images_read("--nprocs", "4") == 4
    assert images_read("--n-clusters", "2", "--nprocs", "1") == 0
    assert images_read("--nprocs", "4") == 0
    with (copy / "cord_fmri/signals/extraction.py").open("a") as file:
        file.write("\n")
    assert images_read() == 4


def test_two_jobs_with_different_settings_leave_one_whole_result(study, tmp_path):
    assert study.run("--n-clusters", "2", out=tmp_path / "other") == 0
    out = tmp_path / "out"
    jobs = [forked(study.arguments(*more, out=out)) for more in ([], ["--n-clusters", "2"]) * 2]
    for job in jobs:
        job.join()
    assert [job.exitcode for job in jobs] == [0] * 4
    assert len(list(out.rglob("*_reproducibility.json"))) == 2
    assert_nothing_partial(out, study.clean, results(tmp_path / "other"))
