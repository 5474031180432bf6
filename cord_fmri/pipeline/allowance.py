"""The CPUs and memory that this job may use, which in a container or on a cluster is not all."""

import math
import os
from pathlib import Path

import psutil


def allowed_cpus() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    limits += [_number(os.environ.get(name)) for name in ("SLURM_CPUS_PER_TASK", "NSLOTS")]
    for text in _cgroup_values("cpu.max"):
        quota, period = map(_number, text.split())
        limits += [math.ceil(quota / period)] if quota and period else []
    return min((limit for limit in limits if limit), default=1)


def allowed_megabytes() -> int:
    limits = [psutil.virtual_memory().total, *map(_number, _cgroup_values("memory.max"))]
    limits.append((_number(os.environ.get("SLURM_MEM_PER_NODE")) or 0) * 2**20)
    return min(limit for limit in limits if limit) // 2**20


def _number(text: str | None) -> int | None:
    return int(text) if text and text.strip().isdecimal() else None


def _cgroup_values(name: str) -> list[str]:
    path = Path("/sys/fs/cgroup") / name
    return [path.read_text()] if path.exists() else []
