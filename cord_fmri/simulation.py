"""A small fMRIPrep-style dataset with networks planted under heavy nuisance.

Volumes have Power's networks, and surfaces have Yeo's 17 with each person's own borders.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.gifti.gifti import GiftiDataArray
from scipy.spatial import KDTree

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.cpus import usable_cpus
from cord_fmri.clustering.maps.prior import Blur
from cord_fmri.errors import InputError
from cord_fmri.files.json_files import read_json, write_json
from cord_fmri.files.writing import write_table
from cord_fmri.inputs.atlas import load_atlas
from cord_fmri.inputs.atlas_files import resolve_atlas
from cord_fmri.inputs.geometry import Geometry, Surface, built_in_labels
from cord_fmri.inputs.images import Grid
from cord_fmri.inputs.settings import Regions
from cord_fmri.results.palette import NamedLabels, atlas_networks
from cord_fmri.signals.checks import HEAD_RADIUS_MM
from cord_fmri.signals.motion import MOTION_COLUMNS
from cord_fmri.signals.regions import membership

SPACE = "MNI152NLin2009cAsym"
REPETITION_TIME = 2.0
DUMMY_SCANS = 3
# The share of a region's variance that its network explains: usually, and in the weakened network.
SHARED, WEAKENED = 0.6, 0.3
WEAKENED_NETWORK = "Default mode"
MOVED_REGIONS = 6
GRID = Grid((33, 39, 31), nib.affines.from_matvec(5.0 * np.eye(3), [-80, -112, -62]))
MESH = Surface("fsaverage4")
SHARED_BY_VERTICES = 0.15
ENLARGED_NETWORK = 7  # Yeo's eighth, salience / ventral attention B


@dataclass(frozen=True)
class SimulatedScan:
    regions: Floats  # volumes x regions
    confounds: pd.DataFrame


def planted_networks(subject: int | None = None, seed: int = 0) -> Integers:
    """Power's 14 networks, or the version of them that a subject of a `study` has.

    In a person, the regions that Power calls uncertain, and a few others, join any network.
    """
    networks = _power_networks()
    if subject is None:
        return networks.labels
    rng, labels = np.random.default_rng([seed, subject, 0, 1]), networks.labels.copy()
    uncertain = labels == networks.names.index("Uncertain")
    large = np.bincount(labels)[labels] > 20
    moved = rng.choice(np.flatnonzero(large & ~uncertain), MOVED_REGIONS, replace=False)
    free = [*np.flatnonzero(uncertain), *moved]
    labels[free] = rng.choice(labels[~uncertain], len(free))
    return labels


def planted_map(
    subject: int,
    seed: int = 0,
    enlarged: bool = False,
    geometry: Geometry = MESH,
    gain: float = 0.4,
) -> Integers:
    """Yeo's 17 networks, from 0, with borders moved by some millimetres; -1 outside the cortex.

    If `enlarged`, one network gains that share, around its foremost point in each hemisphere.
    """
    template = built_in_labels("Yeo17", geometry) - 1
    cortex = np.flatnonzero(template >= 0)
    noise = np.random.default_rng([seed, subject, 0, 2]).standard_normal((3, geometry.size), "f4")
    shifts = Blur(geometry.neighbours, 16)(noise).T
    # A fourth coordinate keeps the hemispheres apart.
    places = np.column_stack([geometry.points, 1e3 * geometry.left])[cortex]
    moved = places + np.pad(4 * shifts[cortex] / shifts.std(), ((0, 0), (0, 1)))
    labels = template.copy()
    labels[cortex] = template[cortex][KDTree(places).query(moved)[1]]
    if enlarged:
        mirrored = np.column_stack([np.abs(geometry.points[:, 0]), geometry.points[:, 1:]])
        usual = mirrored[template == ENLARGED_NETWORK]
        others = cortex[labels[cortex] != ENLARGED_NETWORK]
        distances = np.linalg.norm(mirrored[others] - usual[usual[:, 1].argmax()], axis=1)
        gained = others[distances.argsort()]
        area = geometry.areas[labels == ENLARGED_NETWORK].sum()
        labels[gained[geometry.areas[gained].cumsum() <= gain * area]] = ENLARGED_NETWORK
    return labels


def write_dataset(
    folder: Path,
    subjects: int = 3,
    sessions: int = 2,
    volumes: int = 400,
    seed: int = 0,
    study: bool = False,
    surface: bool = False,
    change: bool = False,
) -> None:
    """Write an fMRIPrep folder. A `study` has personal networks, and even-numbered patients.

    Patients have a weaker default mode network, or on a `surface` a larger salience network. With
    `change`, they differ from the controls only after their first session.
    """
    description = {
        "Name": "Simulated data with planted networks",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "cord_demo"}],
    }
    marker = folder / "dataset_description.json"
    if any(folder.glob("*")) and not (marker.exists() and read_json(marker) == description):
        raise InputError(f"{folder} already holds other data. Choose a new folder for the demo.")
    write_json(marker, description)
    labels = range(1, subjects + 1)

    def write_subject(subject: int) -> None:
        for session in range(1, sessions + 1):
            rng = np.random.default_rng([seed, subject, session])
            affected = study and subject % 2 == 0 and not (change and session == 1)
            func = folder / f"sub-{subject:02d}" / f"ses-{session}" / "func"
            prefix = func / f"sub-{subject:02d}_ses-{session}_task-rest"
            person = np.random.default_rng([seed, subject])
            if surface:
                networks, coupling = planted_map(subject, seed, affected), _coupling(person, 17)
                scan = simulate_scan(rng, networks, coupling, volumes, SHARED_BY_VERTICES)
                scan.regions[:, networks < 0] = 0
                write_surface_run(prefix, scan)
            else:
                networks = planted_networks(subject if study else None, seed)
                names = _power_networks().names
                coupling, shared = _coupling(person, len(names)), np.full(len(names), SHARED)
                if study:
                    shared[names.index(WEAKENED_NETWORK)] = WEAKENED if affected else SHARED
                    shared += person.normal(0, 0.04, len(names))
                scan = simulate_scan(rng, networks, coupling, volumes, shared[networks])
                write_run(prefix, scan, rng)

    with ThreadPoolExecutor(usable_cpus()) as pool:  # most of the time goes to compressing
        list(pool.map(write_subject, labels))
    if study:
        participants = {
            "participant_id": [f"sub-{label:02d}" for label in labels],
            "diagnosis": ["control" if label % 2 else "patient" for label in labels],
            "age": np.random.default_rng(seed).integers(20, 45, subjects),
        }
        write_table(folder / "participants.tsv", pd.DataFrame(participants))


def simulate_scan(
    rng: np.random.Generator,
    networks: Integers,
    coupling: Floats,
    volumes: int,
    shared: Floats | float = SHARED,
) -> SimulatedScan:
    """Networks that explain `shared` of their regions' variance, under far larger nuisance."""
    count = len(networks)
    sources = _autoregressive(rng, volumes, len(coupling), 0.5) @ np.linalg.cholesky(coupling).T
    own = _autoregressive(rng, volumes, count, 0.5)
    neural = np.sqrt(shared) * sources[:, networks] + np.sqrt(1 - shared) * own
    steps = 0.02 * rng.standard_normal((volumes, 6))
    jerks = rng.choice(np.arange(DUMMY_SCANS + 1, volumes), volumes // 40, replace=False)
    steps[jerks] += 0.15 * rng.choice([-1, 1], (len(jerks), 6))
    motion = np.cumsum(steps, axis=0)
    tissue = _autoregressive(rng, volumes, 2, 0.8)
    time = np.linspace(-1, 1, volumes)[:, None]
    nuisance = (
        1.5 * tissue @ rng.normal(0.7, 0.7, (2, count))
        + (motion / motion.std(axis=0)) @ rng.normal(0, 0.7, (6, count))
        + np.hstack([time, time**2]) @ rng.normal(0, 3, (2, count))
    )
    nuisance[jerks] += 8 * rng.standard_normal((len(jerks), count))
    nuisance[:DUMMY_SCANS] += 30 * 0.5 ** np.arange(DUMMY_SCANS)[:, None]
    regions = 1000 + 5 * (neural + nuisance)
    confounds = pd.DataFrame(
        motion / np.repeat([1, HEAD_RADIUS_MM], 3), columns=list(MOTION_COLUMNS)
    )
    confounds["white_matter"], confounds["csf"] = 800 + 4 * tissue.T
    confounds["global_signal"] = regions.mean(axis=1)
    confounds["framewise_displacement"] = np.r_[np.nan, np.abs(steps[1:]).sum(axis=1)]
    components = np.hstack([tissue, rng.standard_normal((volumes, 4))])
    confounds[[f"a_comp_cor_{number:02d}" for number in range(6)]] = components / volumes**0.5
    for volume in range(DUMMY_SCANS):
        confounds[f"non_steady_state_outlier{volume:02d}"] = 1 * (np.arange(volumes) == volume)
    return SimulatedScan(regions, confounds)


def write_run(prefix: Path, scan: SimulatedScan, rng: np.random.Generator) -> None:
    """Write a run's image, mask, sidecar and confounds under names that start with `prefix`."""
    write_table(Path(f"{prefix}_desc-confounds_timeseries.tsv"), scan.confounds)
    name = f"{prefix}_space-{SPACE}"
    timing = {"RepetitionTime": REPETITION_TIME, "SkullStripped": True}
    write_json(Path(f"{name}_desc-preproc_bold.json"), timing)
    rows = membership(load_atlas(resolve_atlas(Regions())), GRID)[1].region_map() - 1
    offsets = np.indices(GRID.shape).T.reshape(-1, 3) / (np.array(GRID.shape) - 1) - 0.5
    brain = (np.sum(offsets**2, axis=1) < 0.25) | (rows >= 0)
    # Noise only where regions are keeps the files small and quick to write.
    data = np.tile(np.where(brain, 900, 0).astype(np.int16), (len(scan.regions), 1))
    values = scan.regions[:, rows[rows >= 0]]
    data[:, rows >= 0] = np.rint(values + rng.standard_normal(values.shape))
    bold = nib.Nifti1Image(data.T.reshape(*GRID.shape, -1, order="F"), GRID.affine)
    bold.header.set_zooms((5, 5, 5, REPETITION_TIME))
    bold.header.set_xyzt_units("mm", "sec")
    bold.to_filename(f"{name}_desc-preproc_bold.nii.gz")
    mask = brain.astype(np.uint8).reshape(GRID.shape, order="F")
    nib.Nifti1Image(mask, GRID.affine).to_filename(f"{name}_desc-brain_mask.nii.gz")


def write_surface_run(prefix: Path, scan: SimulatedScan) -> None:
    """Write a run's two hemispheres, their sidecars and the confounds."""
    write_table(Path(f"{prefix}_desc-confounds_timeseries.tsv"), scan.confounds)
    for side, half in zip("LR", np.hsplit(scan.regions.astype(np.float32), 2), strict=True):
        name = f"{prefix}_hemi-{side}_space-{MESH.mesh}_bold"
        write_json(Path(f"{name}.json"), {"RepetitionTime": REPETITION_TIME})
        arrays = [GiftiDataArray(row, "NIFTI_INTENT_TIME_SERIES") for row in half]
        nib.GiftiImage(darrays=arrays).to_filename(f"{name}.func.gii")


def _power_networks() -> NamedLabels:
    networks = atlas_networks(load_atlas(resolve_atlas(Regions())).rois)
    assert networks is not None
    return networks


def _coupling(rng: np.random.Generator, count: int) -> Floats:
    """A subject's own correlations between networks."""
    loadings = rng.standard_normal((count, 3))
    loadings *= 0.5 / np.linalg.norm(loadings, axis=1, keepdims=True)
    return loadings @ loadings.T + 0.75 * np.eye(count)


def _autoregressive(rng: np.random.Generator, volumes: int, count: int, memory: float) -> Floats:
    series = rng.standard_normal((volumes, count))
    for time in range(1, volumes):
        series[time] = memory * series[time - 1] + (1 - memory**2) ** 0.5 * series[time]
    return series
