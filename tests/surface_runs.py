"""One person's planted networks, written as fMRIPrep, XCP-D and the HCP write dense runs."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.cifti2 import BrainModelAxis, SeriesAxis
from nibabel.gifti import GiftiDataArray, GiftiMetaData

from cord_fmri.files.stamps import ATLAS_FOLDER
from cord_fmri.files.writing import write_table
from cord_fmri.inputs.geometry import Surface, Volume, built_in_labels
from cord_fmri.inputs.images import Grid
from cord_fmri.simulation import planted_map, simulate_scan

COARSE = Surface("fsaverage4")
GRID = Grid((31, 37, 31), nib.affines.from_matvec(6 * np.eye(3), [-90, -126, -72]))


def built_in_table(name):
    return pd.read_csv(ATLAS_FOLDER / f"atlas-{name}.tsv", sep="\t")


def volume(grid=GRID):
    everywhere = Volume(grid, np.arange(np.prod(grid.shape)))
    return Volume(grid, np.flatnonzero(built_in_labels("Yeo7", everywhere)))


def planted(geometry=COARSE, seed=0, volumes=120, nuisance=True):
    """The true labels, volumes x vertices with the medial wall at 0, and the confounds."""
    truth = planted_map(1, geometry=geometry)
    rng = np.random.default_rng(seed)
    if not nuisance:
        values = rng.standard_normal((volumes, 17))[:, truth]
        values += 2 * rng.standard_normal(values.shape)
        return truth, (values * (truth >= 0)).astype(np.float32), None
    scan = simulate_scan(rng, truth, np.eye(17), volumes, 0.2)
    return truth, (scan.regions * (truth >= 0)).astype(np.float32), scan.confounds


def write_gifti(left, values):
    """`left` has hemi-L in its name."""
    for side, half in zip(("Left", "Right"), np.hsplit(values, 2), strict=True):
        meta = GiftiMetaData(AnatomicalStructurePrimary=f"Cortex{side}")
        arrays = [GiftiDataArray(row, "time series", encoding="B64BIN") for row in half]
        name = left.name.replace("hemi-L", f"hemi-{side[0]}")
        nib.GiftiImage(meta=meta, darrays=arrays).to_filename(left.with_name(name))


def write_cifti(path, values):
    """Without the medial wall, and with eight voxels after the cortex."""
    cortex = values.any(axis=0)
    left, right = np.split(cortex, 2)
    models = BrainModelAxis.from_mask(left, "cortex_left")
    models += BrainModelAxis.from_mask(right, "cortex_right")
    models += BrainModelAxis.from_mask(np.ones((2, 2, 2)), "thalamus_left", np.eye(4))
    stored = np.hstack([values[:, cortex], values[:, cortex][:, :8]])
    nib.Cifti2Image(stored, (SeriesAxis(0, 2, len(values)), models)).to_filename(path)


def write_nifti(path, values, geometry):
    data = np.zeros((np.prod(geometry.grid.shape), len(values)), np.float32)
    data[geometry.places] = values.T
    data = data.reshape(*geometry.grid.shape, -1, order="F")
    nib.Nifti1Image(data, geometry.grid.affine).to_filename(path)


def write_bids(root, scan, ending, values, confounds=None, geometry=None, tr=2.0):
    """`scan` is such as ses-1_task-rest, and `ending` the rest of the image's name."""
    session = scan.split("_")[0] if scan.startswith("ses-") else ""
    (func := root / "sub-01" / session / "func").mkdir(parents=True, exist_ok=True)
    about = {"Name": "x", "BIDSVersion": "1.10.0", "DatasetType": "derivative"}
    (root / "dataset_description.json").write_text(json.dumps(about))
    path = func / f"sub-01_{scan}_{ending}"
    (func / f"{path.name.split('.')[0]}.json").write_text(json.dumps({"RepetitionTime": tr}))
    if confounds is not None:
        write_table(func / f"sub-01_{scan}_desc-confounds_timeseries.tsv", confounds)
    if ending.endswith(".gii"):
        write_gifti(path, values)
    elif ending.endswith(".dtseries.nii"):
        write_cifti(path, values)
    else:
        write_nifti(path, values, geometry)
    return path
