"""Tiny studies for tests of the command: twelve spheres in three networks, on an 8 x 8 x 8 grid."""

import copy
import json
import shutil
import zipfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from cord_fmri.cli.app import main

SPACE = "space-MNI152NLin2009cAsym"
AFFINE = nib.affines.from_matvec(4.0 * np.eye(3), [-16, -16, -16])
CENTRES = np.array([(x, y, z) for x in (-12, 0, 12) for y in (-8, 8) for z in (-8, 8)])
NETWORKS = np.repeat([0, 1, 2], 4)
NAMES = [f"{'abc'[network]}{i}" for i, network in enumerate(NETWORKS)]
MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]


def network_series(rng, volumes, networks=NETWORKS):
    sources = rng.standard_normal((volumes, networks.max() + 1))
    return 1.5 * sources[:, networks] + rng.standard_normal((volumes, len(networks)))


def bold_data(rng, volumes):
    points = nib.affines.apply_affine(AFFINE, np.indices((8, 8, 8)).transpose(1, 2, 3, 0))
    nearest = np.linalg.norm(points[..., None, :] - CENTRES, axis=-1).argmin(axis=-1)
    signal = network_series(rng, volumes).T[nearest]
    return (1000 + 10 * signal + rng.standard_normal(signal.shape)).astype(np.float32)


def confounds_table(rng, volumes):
    table = pd.DataFrame(1e-4 * rng.standard_normal((volumes, 6)), columns=MOTION)
    for name in ("white_matter", "csf", "global_signal"):
        table[name] = 500 + rng.standard_normal(volumes)
    return table


def read_tsv(path):
    return pd.read_csv(path, sep="\t", na_values="n/a", keep_default_na=False)


def write_tsv(path, table):
    table.to_csv(path, sep="\t", index=False, na_rep="n/a")


def only(folder, pattern):
    (path,) = Path(folder).rglob(pattern)
    return path


def tables(folder):
    """The bytes of every table that the app wrote. Two empty folders must not pass as equal."""
    found = {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.tsv")}
    assert found, f"{folder} has no tables"
    return found


def contents(folder):
    """The bytes of every file outside the cache, and of every member of an archive."""
    paths = [path for path in folder.rglob("*") if path.is_file() and ".cache" not in path.parts]
    found = {path.read_bytes() for path in paths}
    for path in (path for path in paths if path.suffix in (".zip", ".npz")):
        with zipfile.ZipFile(path) as archive:
            found |= {archive.read(name) for name in archive.namelist()}
    assert found
    return found


class Study:
    def __init__(self, folder):
        self.folder, self.data, self.out = folder, folder / "fmriprep", folder / "out"
        self.data.mkdir(parents=True)
        self.atlas = folder / "atlas-Toy.tsv"
        table = pd.DataFrame(CENTRES, columns=list("xyz")).assign(name=NAMES)
        write_tsv(self.atlas, table.assign(network=[name[0].upper() for name in NAMES]))
        self.count = 0

    def copy(self, folder):
        """The input and output in another place, with new times and without hidden files."""
        plain = {"ignore": shutil.ignore_patterns(".*"), "copy_function": shutil.copy}
        shutil.copytree(self.folder, folder, symlinks=True, **plain)
        other = copy.copy(self)
        for name in ("folder", "data", "out", "atlas"):
            setattr(other, name, folder / getattr(self, name).relative_to(self.folder))
        return other

    def func(self, stem):
        levels = [part for part in stem.split("_") if part.startswith(("sub-", "ses-"))]
        folder = self.data.joinpath(*sorted(levels, reverse=True), "func")
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def rng(self, seed):
        self.count += 1
        return np.random.default_rng(1000 + self.count if seed is None else seed)

    def add_run(self, stem, volumes=150, space=SPACE, seed=None, ending=".nii.gz"):
        """Write a run's image, mask, sidecar and confounds, and return the image's path."""
        rng, func = self.rng(seed), self.func(stem)
        name = f"{stem}_{space}" if space else stem
        bold = func / f"{name}_desc-preproc_bold{ending}"
        nib.Nifti1Image(bold_data(rng, volumes), AFFINE).to_filename(bold)
        mask = nib.Nifti1Image(np.ones((8, 8, 8), np.uint8), AFFINE)
        mask.to_filename(func / f"{name}_desc-brain_mask.nii.gz")
        (func / f"{name}_desc-preproc_bold.json").write_text('{"RepetitionTime": 2.0}')
        write_tsv(func / f"{stem}_desc-confounds_timeseries.tsv", confounds_table(rng, volumes))
        return bold

    def add_subject(self, label="01", sessions=("1", "2"), **options):
        return [
            self.add_run(f"sub-{label}_ses-{session}_task-rest", **options) for session in sessions
        ]

    def add_series(self, stem, values=None, names=NAMES, seed=None, **metadata):
        """Write extracted series as XCP-D does, and return their path."""
        values = network_series(self.rng(seed), 150) if values is None else values
        atlas = "" if "_atlas-" in stem or "_seg-" in stem else "_atlas-Toy"
        path = self.func(stem) / f"{stem}{atlas}_stat-mean_timeseries.tsv"
        write_tsv(path, pd.DataFrame(values, columns=names))
        path.with_suffix(".json").write_text(json.dumps(metadata or {"RepetitionTime": 2.0}))
        return path

    def arguments(self, *options, level="participant", atlas=True, reports=False, out=None):
        words = [self.data, out or self.out, level, *(["--atlas", self.atlas] if atlas else [])]
        words += [] if reports else ["--no-reports"]
        words += ["--nprocs", "1"]  # unless `options` say otherwise
        return [str(word) for word in (*words, *options)]

    def run(self, *options, **keywords):
        """Run the command in this process, and return its exit status."""
        return main(self.arguments(*options, **keywords))

    def scores(self, pattern="*"):
        return read_tsv(only(self.out, f"{pattern}_reproducibility.tsv"))

    def record(self, pattern="*"):
        return json.loads(only(self.out, f"{pattern}_reproducibility.json").read_text())
