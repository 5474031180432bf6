"""Compile the installed package's kernels for every family of CPUs, while the image is built.

A rehearsal on this CPU shows which argument types the kernels meet. Those are then compiled for
each family without being run, so the building machine need not have the family's instructions.
"""

import os
import pkgutil
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import cord_fmri
from cord_fmri.cli import demo
from cord_fmri.kernel_cache import FAMILIES, SUFFIX, read_kernel


def rehearse() -> None:
    from cord_fmri.clustering.cord import fit_cord, fit_matrix
    from cord_fmri.clustering.distance import DENSE_LIMIT

    with tempfile.TemporaryDirectory() as folder:
        if demo.main([folder, "--subjects", "3"]):
            sys.exit("The installed package fails its own demo.")
    X = np.random.default_rng(0).standard_normal((40, DENSE_LIMIT + 1))
    for method in ("kendall", "pearson"):
        for columns in (12, X.shape[1]):
            fit_cord(X[:, :columns], method=method, path=True)
        R = cord_fmri.correlation(X[:, :12], method)
        cord_fmri.block_average(R, cord_fmri.cord_partition(R, 0.5))
        fit_matrix(cord_fmri.cord_distance(R), is_distance=True, alpha=0.5, path=True)


def compile_like(paths: list[Path]) -> None:
    for name, signature, _ in filter(None, map(read_kernel, paths)):
        pkgutil.resolve_name(name).compile(signature)


def main() -> None:
    if sys.argv[1:]:
        compile_like([Path(word) for word in sys.argv[1:]])
        return
    rehearse()
    if platform.machine() != "x86_64":
        return
    rehearsed = list(Path(cord_fmri.__file__).parent.rglob(f"*{SUFFIX}"))
    compilers = [
        subprocess.Popen(
            [sys.executable, __file__, *rehearsed],
            env=os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features},
        )
        for name, features in FAMILIES
    ]
    statuses = [compiler.wait() for compiler in compilers]
    if any(statuses) or not rehearsed:
        sys.exit("The kernels could not be compiled.")
    for path in rehearsed:  # so that the image does not depend on the machine that built it
        path.unlink()


if __name__ == "__main__":
    main()
