import os
import shutil
import signal
import sys
import time
from functools import partial
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from running.launching import succeed

from cord_fmri.pipeline import submit
from cord_fmri.results.session import SessionResults
from cord_fmri.runner import resources, scheduler
from cord_fmri.runner.resources import allowed_cpus, allowed_megabytes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cgroups and affinity are Linux's")
MB = 2**20


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Lay out the cgroup files of a machine with 64 CPUs, outside any job."""
    for name in [name for name in os.environ if "JOB" in name or name.startswith("SLURM")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(resources, "PROCESS", tmp_path)

    def lay_out(groups, mounts, files):
        lines = [f"30 2 0:9 {top} {tmp_path / at} rw shared:4 - {kind}" for top, at, kind in mounts]
        files |= {"cgroup": groups, "mountinfo": "\n".join(lines)}
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return lay_out


def test_without_limits_the_machine_is_allowed(host):
    assert (allowed_cpus(), allowed_megabytes()) == (64, psutil.virtual_memory().total // MB)


def test_cgroup_v2_takes_the_tightest_level(host):
    files = {
        "v2/job/step/cpu.max": "max 100000",
        "v2/job/step/memory.max": "max",
        "v2/job/step/memory.high": 900 * MB,
        "v2/job/cpu.max": "250000 100000",
        "v2/job/memory.max": 700 * MB,
        "v2/other/memory.max": MB,
    }
    host("0::/job/step", [("/", "v2", "cgroup2 cgroup2 rw")], files)
    assert (allowed_cpus(), allowed_megabytes()) == (3, 700)


@pytest.mark.parametrize("top", ["/", "/box"])
def test_cgroup_v1_on_the_host_and_in_a_container(host, top):
    box = "box/" if top == "/" else ""
    files = {
        f"cpu/{box}job/cpu.cfs_quota_us": -1,
        f"cpu/{box}job/cpu.cfs_period_us": 100000,
        f"cpu/{box}cpu.cfs_quota_us": 400000,
        f"cpu/{box}cpu.cfs_period_us": 100000,
        f"memory/{box}memory.limit_in_bytes": 2**63 - 4096,
        f"memory/{box}task/memory.limit_in_bytes": 600 * MB,
    }
    mounts = [(top, "cpu", "cgroup x rw,cpu,cpuacct"), (top, "memory", "cgroup x rw,memory")]
    host("4:memory:/box/task\n1:cpu,cpuacct:/box/job\n0::/", mounts, files)
    assert (allowed_cpus(), allowed_megabytes()) == (4, 600)


@pytest.mark.parametrize(
    ("variables", "cpus", "megabytes"),
    [
        ("SLURM_JOB_ID=1 SLURM_CPUS_PER_TASK=3 SLURM_MEM_PER_NODE=800", 3, 800),
        ("SLURM_JOB_ID=1 SLURM_CPUS_ON_NODE=2 SLURM_MEM_PER_CPU=450", 2, 900),
        ("SLURM_JOB_ID=1 SLURM_CPUS_PER_TASK=x SLURM_MEM_PER_NODE=0", 64, None),
        ("JOB_ID=1 NSLOTS=5", 5, None),
        ("PBS_JOBID=1.a NCPUS=6", 6, None),
        ("PBS_JOBID=1.a PBS_NUM_PPN=7", 7, None),
        ("LSB_JOBID=1 LSB_DJOB_NUMPROC=8", 8, None),
        ("NCPUS=6", 64, None),
    ],
)
def test_schedulers_variables(host, monkeypatch, variables, cpus, megabytes):
    machine = allowed_megabytes()
    for assignment in variables.split():
        monkeypatch.setenv(*assignment.split("="))
    assert (allowed_cpus(), allowed_megabytes()) == (cpus, megabytes or machine)


def test_real_affinity_and_address_space_limit():
    program = """
import os, resource
from cord_fmri.runner.resources import *
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
resource.setrlimit(resource.RLIMIT_AS, (500 << 20, 500 << 20))
print(allowed_cpus(), allowed_megabytes())
"""
    assert succeed(sys.executable, "-c", program).split() == ["1", "500"]


def count_company(folder, most, plan, *_):
    running = folder / "running"
    (running / plan.subject).touch()
    deadline = time.monotonic() + 60
    while len(list(running.iterdir())) < most and not any(folder.glob("saw-*")):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    time.sleep(0.1)
    (folder / f"saw-{len(list(running.iterdir()))}").touch()
    (running / plan.subject).unlink()
    return scheduler.Outcome(plan.subject)


def die_once(plan, *_):
    if plan.subject == "2":
        os.kill(os.getpid(), signal.SIGKILL)
    return scheduler.Outcome(plan.subject)


def test_a_killed_worker_fails_its_own_subject_alone(study, monkeypatch, capsys):
    monkeypatch.setattr(scheduler, "process_subject", die_once)
    for subject in "1234":
        study.add_series(f"sub-{subject}_task-rest")
    assert study.run("--nprocs", 1, atlas=False) == 1
    said = capsys.readouterr()
    assert "3 done, 1 failed: sub-2" in said.out and "was killed" in said.err


@pytest.mark.parametrize(
    ("options", "most"),
    [("--nprocs 1", 1), ("--nprocs 3 --mem-mb 9000", 3), ("--nprocs 3 --mem-mb 900", 2)],
)
def test_subjects_at_once_follow_the_options(study, monkeypatch, options, most):
    (study.folder / "running").mkdir()
    monkeypatch.setattr(scheduler, "process_subject", partial(count_company, study.folder, most))
    for subject in "1234":
        study.add_series(f"sub-{subject}_task-rest")
    assert study.run(*options.split(), atlas=False) == 0
    assert max(study.folder.glob("saw-*")).name == f"saw-{most}"


def test_too_little_memory_is_refused_before_any_work(study, capsys):
    study.add_subject()
    assert study.run("--mem-mb", "50") == 1
    assert "Raise --mem-mb" in capsys.readouterr().err
    assert not list(study.out.rglob("*.tsv"))


def test_the_group_level_counts_the_memory_of_its_probability_images(study, monkeypatch, capsys):
    study.add_subject()
    assert study.run() == 0 and study.run("--mem-mb", 1000, level="group") == 0
    shutil.rmtree(study.out / "group")
    one_millimetre = SimpleNamespace(rows=np.broadcast_to(0, 193 * 229 * 193))
    monkeypatch.setattr(SessionResults, "region_image", one_millimetre)
    assert study.run("--mem-mb", 1000, level="group") == 1
    assert "needs about 2," in capsys.readouterr().err


@pytest.mark.thorough
@pytest.mark.parametrize(("megabytes", "workers"), [(500, 1), (90_000, 2)])
def test_the_group_level_uses_no_more_workers_than_fit(study, monkeypatch, megabytes, workers):
    for subject in range(5):
        study.add_series(f"sub-{subject}_task-rest")
    assert study.run(atlas=False) == 0
    asked, run_in_memory = [], submit.run_in_memory

    def run_alone(workflow, folder, pool):
        asked.append(pool._max_workers if pool else 1)
        return run_in_memory(workflow, folder)

    monkeypatch.setattr(submit, "run_in_memory", run_alone)
    assert study.run("--nprocs", "8", "--mem-mb", megabytes, level="group", atlas=False) == 0
    assert asked == [workers]
