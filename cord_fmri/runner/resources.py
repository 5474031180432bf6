"""The CPUs and memory that this job may use, under any container's or scheduler's limits."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

from cord_fmri.clustering.cpus import usable_cpus

LIBRARIES_MB = 350  # what a process takes before it has any data
PROCESS = Path("/proc/self")
# For each scheduler: the variable that marks its jobs, and those that give the CPUs on this node.
_CPU_VARIABLES = {
    "SLURM_JOB_ID": ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"),
    "JOB_ID": ("NSLOTS",),
    "PBS_JOBID": ("NCPUS", "PBS_NUM_PPN"),
    "LSB_JOBID": ("LSB_DJOB_NUMPROC",),
}


def allowed_cpus() -> int:
    limits = [usable_cpus()]
    for job, names in _CPU_VARIABLES.items():
        limits += [_variable(name) for name in names if job in os.environ]
    for group in _control_groups("cpu"):
        words = _words(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(words) == 2 and (quota := _number(words[0])) and (period := _number(words[1])):
            limits.append(math.ceil(quota / period))
    return min(filter(None, limits), default=1)


def allowed_megabytes() -> int:
    limits = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_AS"):  # how Grid Engine enforces h_vmem, and PBS vmem
        limits.append(max(0, psutil.Process().rlimit(psutil.RLIMIT_AS)[0]))
    for group in _control_groups("memory"):
        limits += map(_number, _words(group, "memory.max", "memory.high", "memory.limit_in_bytes"))
    cpus = _variable("SLURM_CPUS_ON_NODE") or _variable("SLURM_CPUS_PER_TASK") or 1
    limits += [_variable("SLURM_MEM_PER_NODE") << 20, cpus * _variable("SLURM_MEM_PER_CPU") << 20]
    return min(filter(None, limits)) >> 20


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of all above it, whose limits also bind it."""
    # Version 2 has one hierarchy, with no name; version 1 has one for each set of controllers.
    memberships = [line.split(":", 2) for line in _text(PROCESS / "cgroup").splitlines()]
    paths = {name: path for _, names, path in memberships for name in names.split(",")}
    for mount in map(str.split, _text(PROCESS / "mountinfo").splitlines()):
        kind, options = mount[mount.index("-") + 1], mount[-1].split(",")
        if kind == "cgroup2" or (kind == "cgroup" and controller in options):
            path = PurePosixPath(paths.get("" if kind == "cgroup2" else controller, "/"))
            # A container is shown only its own part of the hierarchy.
            inner = path.relative_to(mount[3]) if path.is_relative_to(mount[3]) else PurePosixPath()
            yield from (Path(mount[4], level) for level in (inner, *inner.parents))


def _words(group: Path, *names: str) -> list[str]:
    return [word for name in names for word in _text(group / name).split()]


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""


def _variable(name: str) -> int:
    return _number(os.environ.get(name, "").strip())


def _number(text: str) -> int:
    """Parse a limit. Anything but digits, such as "max" or "-1", gives 0, which means no limit."""
    return int(text) if text.isdecimal() else 0
