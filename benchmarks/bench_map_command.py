"""`--map` on the HCP's size of run, start-up included, beside Schaefer's 400 parcels."""

from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
from harness import Result, first_run, is_long
from nibabel.cifti2 import BrainModelAxis, SeriesAxis

from cord_fmri.files.writing import write_table
from cord_fmri.inputs.geometry import Surface
from cord_fmri.simulation import planted_map, simulate_scan

GRAYORDINATES, VOLUMES, TR = 91_282, 1_200, 0.72


def measure(scratch: Path) -> Iterator[Result]:
    out, two = scratch / "out", study(scratch, sessions=2, runs=1)
    for page, options in (("with the page", []), ("no page", ["--no-reports"])):
        regions = min(first_run(two, out, "--atlas", "Schaefer400x17", *options) for _ in range(2))
        seconds, peak = min(first_run(two, out, "--map", "Yeo17", *options) for _ in range(2))
        peer = f"Schaefer400x17 ({regions[1]:.0f} MB)"
        yield Result(f"Map, two runs of 91,282 x 1,200, {page}", seconds, peer, regions[0], peak)
    if is_long():  # these take 4.4 GB of disk
        for sessions in (1, 2):
            ten = study(scratch, sessions, 10 // sessions)
            seconds, peak = first_run(ten, out, "--map", "Yeo17")
            yield Result(f"Map, ten such runs in {sessions} session(s)", seconds, megabytes=peak)


def study(scratch: Path, sessions: int, runs: int) -> Path:
    """Write a scan list of one person's runs, and any of the runs that are not yet there."""
    folder, rows = scratch / "cifti", ["subject\tsession\trun\ttr\tpath\tconfounds"]
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(sessions * runs):
        if not (path := folder / f"{number}.dtseries.nii").exists():
            write_run(path, np.random.default_rng(number))
        rows.append(f"01\t{number // runs + 1}\t{number + 1}\t{TR}\t{path.name}\t{number}.tsv")
    (scans := folder / f"scans{sessions}x{runs}.tsv").write_text("\n".join(rows))
    return scans


def write_run(path: Path, rng: np.random.Generator) -> None:
    labels = planted_map(1, geometry=Surface("fsLR"))
    left, right = np.split(labels >= 0, 2)
    deep = np.arange(91 * 109 * 91).reshape(91, 109, 91) < GRAYORDINATES - np.sum(labels >= 0)
    models = BrainModelAxis.from_mask(left, "cortex_left")
    models += BrainModelAxis.from_mask(right, "cortex_right")
    models += BrainModelAxis.from_mask(deep, "cerebellum_left", np.diag([2, 2, 2, 1]))
    networks = np.resize(labels[labels >= 0], GRAYORDINATES)
    # A few thousand series, each used at many vertices, under noise of each vertex's own.
    kinds, copies = np.repeat(np.arange(17), 200), rng.integers(200, size=GRAYORDINATES)
    scan = simulate_scan(rng, kinds, np.eye(17), VOLUMES, 0.15)
    values = 5 * rng.standard_normal((GRAYORDINATES, VOLUMES), np.float32)
    values += scan.regions.T.astype(np.float32, order="C")[200 * networks + copies]
    write_table(path.with_name(path.name.split(".")[0] + ".tsv"), scan.confounds)
    nib.Cifti2Image(values.T, (SeriesAxis(0, TR, VOLUMES), models)).to_filename(path)
