"""The fit of a map, beside `precision-mapping`'s on the same mesh, series and template.

CORD_FMRI_PRECISION_MAPPING is the Python of an environment that has that package. Its time leaves
out reading the series, and its last steps, which call Workbench. It cannot be run on fsLR here: one
hemisphere's matrix takes 8.4 GB, and it holds several.
"""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Result, seconds

from cord_fmri import simulation
from cord_fmri.clustering.maps import fit_map
from cord_fmri.clustering.maps.measures import measure_map
from cord_fmri.clustering.maps.prior import map_prior
from cord_fmri.clustering.maps.series import condense
from cord_fmri.inputs.geometry import Surface, built_in_labels

RIVAL = """
import sys, time, types, numpy as np
from cortex_mapping import mapping as m
Box, saved, total = types.SimpleNamespace, np.load(sys.argv[1]), 0
as_gifti = lambda rows: Box(darrays=[Box(data=row) for row in rows])
m.get_template_info = lambda: (range(1, 18), list("abcdefghijklmnopq"), [(0, 0, 0)] * 17)
def stop(*args): raise StopIteration
m.create_func_gii = stop
for series, labels in zip(np.hsplit(saved["series"], 2), np.split(saved["labels"], 2)):
    m.get_template_gii, m.nib.load = lambda h: as_gifti([labels]), lambda f: as_gifti(series)
    start = time.perf_counter()
    try: m.run_mapping(Box(func="L.func.gii", output="", threshold=95))
    except StopIteration: total += time.perf_counter() - start
print(total)
"""


def measure(scratch: Path) -> Iterator[Result]:
    for mesh, volumes, tr in (
        ("fsaverage4", 120, 3),
        ("fsaverage5", 1200, 0.72),
        ("fsLR", 1200, 0.72),
    ):
        yield from _on_mesh(scratch, Surface(mesh), volumes, tr)


def _on_mesh(scratch: Path, mesh: Surface, volumes: int, tr: float) -> Iterator[Result]:
    rng, labels = np.random.default_rng(0), built_in_labels("Yeo17", mesh)
    run = rng.standard_normal((volumes, 17), "f4")[:, simulation.planted_map(1, geometry=mesh)]
    run += 3 * rng.standard_normal(run.shape, "f4")
    prior, work = map_prior(labels - 1, mesh.neighbours), f"{mesh.mesh} x {volumes:,}"
    rival, theirs = os.environ.get("CORD_FMRI_PRECISION_MAPPING"), None
    if rival and mesh.mesh != "fsLR":
        np.savez(scratch / "map.npz", series=run, labels=labels)
        printed = subprocess.check_output([rival, "-c", RIVAL, scratch / "map.npz"], text=True)
        theirs = float(printed.split()[-1])
    peer = "precision-mapping" if theirs else ""
    ours = seconds(lambda: fit_map(condense(run, tr)[0], prior, mesh.swapped, mesh.points))
    yield Result(f"A map and its checks, {work}", ours, peer, theirs)
    series, interval = condense(run, tr)
    ours = seconds(lambda: measure_map(series, prior, mesh.areas, interval))
    yield Result(f"Its areas and connectivity, {work}", ours)
