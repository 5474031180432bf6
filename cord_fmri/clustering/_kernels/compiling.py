"""The decorators that compile kernels, and the folder in which numba's cache keeps them.

numba misses an edit to a helper in another file, and jobs that store one kernel at once for
different CPUs can be handed each other's code. So each state of the sources has its own folder
for each CPU. The same race exists between argument types: call a kernel with one set of types.
"""

import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numpy as np

from cord_fmri.files.cache_folder import can_store, private_folder
from cord_fmri.files.stamps import digest

SOURCES = Path(__file__).parent
PRECOMPILED = SOURCES / "precompiled"  # filled when a container image is built
_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a function that allocates nothing, and so needs no reference counting."""
    return _cached(function, nogil=True, _nrt=False)


def allocating_kernel(function: _Function) -> _Function:
    """Compile a function that makes arrays."""
    return _cached(function, nogil=True)


def helper(function: _Function) -> _Function:
    """Compile a function that only kernels call, and that is cached as a part of them."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(_Function, numba.njit(forceinline=True, **options)(function))


def _cached(function: _Function, **options: bool) -> _Function:
    folder = _cache_folder(Path(function.__code__.co_filename).parent)
    # numba reads this setting while it decorates, so other packages keep their own folder.
    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder or usual)
    try:
        return cast(_Function, numba.njit(cache=folder is not None, **options)(function))
    finally:
        numba.config.CACHE_DIR = usual


@cache
def _cache_folder(sources: Path) -> Path | None:
    """The first that can be written. With none, every process compiles for itself."""
    name = f"kernels-{_fingerprint(sources)}"
    for find in (lambda: numba.config.CACHE_DIR, lambda: sources / "__pycache__", private_folder):
        if (parent := find()) and can_store(folder := Path(parent, name).absolute()):
            # numba reads only from a folder that it can write to, which an image's is not.
            with suppress(OSError):  # there are none, or they are linked already
                shutil.copytree(
                    PRECOMPILED / name, folder, copy_function=os.symlink, dirs_exist_ok=True
                )
            return folder
    return None


def _fingerprint(sources: Path) -> str:
    code = [path.read_bytes() for path in sorted({*sources.glob("*.py"), *SOURCES.glob("*.py")})]
    versions = sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__
    config = numba.config
    cpu = config.CPU_NAME or llvmlite.binding.get_host_cpu_name(), config.CPU_FEATURES
    return digest(code, versions, cpu, config.BOUNDSCHECK, int(config.OPT))
