"""Correlation, partition and whole fits, beside R's pcaPP::cor.fk and SciPy's Chebyshev pdist.

Everything runs on one thread, as the peers do.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import RELEASE, Result, command, is_long, seconds
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import pdist

from cord_fmri import CORD, cord_distance, cord_partition, correlation
from cord_fmri.clustering.arrays import Floats
from cord_fmri.clustering.cord.partition import theory_alpha

FK = "pcaPP::cor.fk"
PDIST = "Chebyshev pdist, 2,000 x 2,000"
# Large jobs get a process each, for their peak memory.
CHILD = """
import sys, time, numpy as np
from cord_fmri import CORD
from cord_fmri import correlation
X = np.load(sys.argv[1])
CORD().fit(X[:50, :10])  # loads the kernels
start = time.perf_counter()
result = {job}
print(time.perf_counter() - start, getattr(result, "n_clusters_", ""))
"""


def planted(n: int, p: int, k: int) -> Floats:
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, k))[:, rng.permutation(p) % k] + rng.normal(size=(n, p))


def noise(n: int, p: int) -> Floats:
    return np.random.default_rng(0).normal(size=(n, p))


def smooth(n: int, p: int) -> Floats:
    """Noise in a cube, blurred to 3.5 voxels at half maximum: no clear clusters."""
    side = int(np.ceil(np.cbrt(p)))
    white = np.random.default_rng(0).normal(size=(n, side, side, side))
    return gaussian_filter(white, (0, 1.5, 1.5, 1.5)).reshape(n, -1)[:, :p]


def cor_fk_seconds(X: Floats, scratch: Path, repeats: int = 3) -> float | None:
    """The time of one call inside R, or None without R and pcaPP."""
    if not shutil.which("Rscript"):
        return None
    X.T.tofile(scratch / "doubles")
    script = Path(__file__).with_name("cor_fk.R")
    arguments = ["Rscript", script, scratch / "doubles", str(len(X)), str(repeats)]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False)
    return None if done.returncode else float(done.stdout)


def apart(
    job: str, X: Floats, scratch: Path, python: str | Path = sys.executable
) -> tuple[float, float, str]:
    """Seconds, peak MB and number of clusters of a job on `X` in a process of its own."""
    np.save(scratch / "samples.npy", X)
    script = CHILD.format(job=job)
    _, megabytes, output = command([python, "-I", "-c", script, scratch / "samples.npy"])
    elapsed, _, clusters = output.strip().partition(" ")
    return float(elapsed), megabytes, clusters


def measure(scratch: Path) -> Iterator[Result]:
    CORD().fit(planted(50, 10, 2))  # compiles or loads the kernels
    yield from _kendall(scratch)

    X = planted(300, 264, 14)
    peer = cor_fk_seconds(X, scratch)
    for choice in {}, {"alpha": "theory"}, {"n_clusters": 14}:
        model = CORD(**choice, n_jobs=1)
        work = f"CORD({', '.join(f'{k}={v!r}' for k, v in choice.items())}).fit"
        yield Result(f"{work}, 264 variables x 300", seconds(partial(model.fit, X), 9), FK, peer)

    R = correlation(planted(400, 2000, 20), "pearson")
    peer = seconds(partial(pdist, R, "chebyshev"))
    for name, matrix in ("planted", R), ("smooth", correlation(smooth(400, 2000), "pearson")):
        ours = seconds(partial(cord_partition, matrix, theory_alpha(2000, 400)), 9)
        yield Result(f"cord_partition, 2,000 {name} variables", ours, PDIST, peer)
    yield Result("cord_distance, 2,000 variables", seconds(partial(cord_distance, R)), PDIST, peer)
    yield from _default_fits(scratch)
    if is_long():
        yield from _voxels(scratch, peer)


def _kendall(scratch: Path) -> Iterator[Result]:
    for p, n, ties in (264, 200, False), (264, 200, True), (333, 1200, False), (333, 1200, True):
        X = planted(n, p, 14).round(1) if ties else planted(n, p, 14)
        work = f"Kendall, {p} variables x {n:,}{', ties in every column' * ties}"
        ours = seconds(partial(correlation, X, threads=1), 9)
        yield Result(work, ours, FK, cor_fk_seconds(X, scratch))
    X = planted(12_000, 264, 14)
    ours, megabytes, _ = apart("correlation(X, threads=1)", X, scratch)
    peer = cor_fk_seconds(X, scratch, repeats=1)
    yield Result("Kendall, 264 variables x 12,000", ours, FK, peer, megabytes)


def _voxels(scratch: Path, peer: float) -> Iterator[Result]:
    for name, p, alpha, method in [
        ("planted", 20_000, "theory", "pearson"),
        ("smooth", 20_000, "theory", "pearson"),
        ("planted", 50_000, "theory", "pearson"),
    ]:
        X = planted(400, p, 80) if name == "planted" else smooth(400, p)
        job = f"CORD({alpha!r}, {method!r}, n_jobs=1).fit(X)"
        ours, megabytes, clusters = apart(job, X, scratch)
        work = f"CORD({alpha!r}, {method!r}).fit, {p:,} {name} variables x 400: K = {clusters}"
        yield Result(work, ours, PDIST, peer, megabytes)


def _default_fits(scratch: Path) -> Iterator[Result]:
    job = "CORD(n_jobs=1).fit(X)"
    makers = {"planted": partial(planted, k=24), "smooth": smooth, "noise": noise}
    cases = [("planted", 1200, 2000), *((name, 300, 6000) for name in makers)]
    for name, n, p in [*cases, ("noise", 300, 20_000)] if is_long() else cases:
        X = makers[name](n, p)
        ours, megabytes, clusters = apart(job, X, scratch)
        work = f"CORD().fit, {p:,} {name} variables x {n:,}: K = {clusters}"
        if RELEASE:
            theirs, peak, their_clusters = apart(job, X, scratch, RELEASE.with_name("python"))
            peer = f"the release (K = {their_clusters}, {peak:.0f} MB)"
            yield Result(work, ours, peer, theirs, megabytes)
        else:
            yield Result(work, ours, megabytes=megabytes)
