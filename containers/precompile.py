"""Compile the installed package's kernels for every family of CPUs, while the image is built.

A rehearsal on this CPU shows which kernels there are, and their argument types. Those are then
compiled for each family without being run, so this machine need not have the family's instructions.
"""

import os
import pickle
import pkgutil
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
from cpu_family import FAMILIES, settings
from numba.core import event

import cord_fmri
from cord_fmri.cli import cluster, demo
from cord_fmri.clustering._kernels.compiling import PRECOMPILED

MANY_VARIABLES = 2500  # past the size at which CORD stops holding its matrices whole


class Recorder(event.Listener):
    """Notes each kernel that is compiled in a file, which forked processes reach too."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def on_start(self, compilation: event.Event) -> None:
        kernel, types = compilation.data["dispatcher"], compilation.data["args"]
        name = f"{kernel.py_func.__module__}:{kernel.py_func.__qualname__}"
        if name.startswith("cord_fmri.") and kernel.stats.cache_path:
            with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
                pickle.dump((name, types), file)

    def on_end(self, compilation: event.Event) -> None:
        pass


def rehearse(folder: Path) -> None:
    if demo.main([str(folder / "demo"), "--subjects", "3"]):
        sys.exit("The installed package fails its own demo.")
    X = np.random.default_rng(0).standard_normal((40, MANY_VARIABLES))
    np.save(table := folder / "table.npy", X[:, :12])
    cord_fmri.correlation(X.T[:, :3])  # long series take kernels of their own
    for method in ("kendall", "pearson"):
        if cluster.main([str(table), "--correlation", method, "-o", str(folder / method)]):
            sys.exit("The installed package cannot cluster a table.")
        cord_fmri.CORD(correlation=method).fit(X)
        R = cord_fmri.correlation(X[:, :12], method)
        cord_fmri.block_average(R, cord_fmri.cord_partition(R, 0.5))
        cord_fmri.CORD(alpha=0.5, input="dist").fit(cord_fmri.cord_distance(R))


def compile_recorded(folder: Path) -> None:
    for path in folder.iterdir():
        name, types = pickle.loads(path.read_bytes())
        pkgutil.resolve_name(name).compile(types)


def main() -> None:
    os.environ["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR = str(PRECOMPILED)
    if sys.argv[1:]:
        compile_recorded(Path(sys.argv[1]))
        return
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as records:
        with event.install_listener("numba:compile", Recorder(Path(records))):
            rehearse(Path(work))
        compilers = [
            subprocess.Popen([sys.executable, __file__, records], env=os.environ | settings(family))
            for family in (FAMILIES if platform.machine() == "x86_64" else ())
        ]
        statuses = [compiler.wait() for compiler in compilers]
        if any(statuses) or not any(Path(records).iterdir()):
            sys.exit("The kernels could not be compiled.")


if __name__ == "__main__":
    main()
