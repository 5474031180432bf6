import re
from itertools import combinations

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.datasets import fetch_coords_seitzman_2018
from PIL import Image, ImageCms
from scipy import ndimage

from cord_fmri.analysis.naming.lobes import LOBES, lobe_numbers
from cord_fmri.analysis.naming.names import named_for_anatomy
from cord_fmri.files.stamps import ATLAS_FOLDER
from cord_fmri.results.palette import ALONE, known_groups

POWER = pd.read_csv(ATLAS_FOLDER / "atlas-Power264.tsv", sep="\t")
NETWORKS, NETWORK_NAMES = pd.factorize(POWER["network"])
MNI, NATIVE = {"space": "MNI152NLin2009cAsym"}, {"space": "T1w"}
LETTERS = pd.DataFrame(
    {
        "name": [f"v{number}" for number in range(10)],
        "network": [*"AAAAAABBB", None],
        "color": ["#ff0000"] * 6 + ["nonsense"] * 4,
    }
)


def names_of(labels, regions, space=MNI):
    return named_for_anatomy(np.asarray(labels, dtype=int), regions, space).names


def cielab(colours):
    """By LittleCMS, which shares nothing with the space in which the colours were chosen."""
    image = Image.frombytes(
        "RGB", (len(colours), 1), bytes.fromhex("".join(colours).replace("#", ""))
    )
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    lab = ImageCms.profileToProfile(image, *profiles, outputMode="LAB")
    return np.column_stack([np.ravel(band) for band in lab.split()]) * [100 / 255, 1, 1]


def least_difference(colours):
    return min(np.linalg.norm(a - b) for a, b in combinations(cielab(colours), 2))


def test_without_coordinates_parts_are_told_apart_by_a_member():
    named = named_for_anatomy(np.array([0, 0, 1, 1, 1, 1, 2, 2, 3, -1]), LETTERS, NATIVE)
    assert named.names == ["A (with v0)", "A", "B", "v8"]
    assert (named.colours[1], named.colours[3]) == ("#ff0000", ALONE)


def test_half_is_not_most():
    assert names_of([0, 0, 0, 0, 1, 1, 1, 1, -1, -1], LETTERS) == ["A", "Mixed (A and B)"]


def test_with_nothing_known_clusters_are_numbered_by_size():
    names = names_of([0, 0, 1, 1, 1, 3, 3, 3, 3, -1], LETTERS[["name"]])
    assert names == ["Network 3", "Network 2", "Network 4", "Network 1"]
    assert names_of([-1] * 10, LETTERS) == []


def test_an_atlas_names_its_own_networks_but_not_its_leftovers():
    for name, network in zip(names_of(NETWORKS, POWER), NETWORK_NAMES, strict=True):
        assert name.startswith("Mixed (") if network == "Uncertain" else name == network


def test_parts_of_a_network_are_told_apart_by_anatomy():
    default = POWER["network"] == "Default mode"
    front, back = (
        POWER.eval(where) & default for where in ("y > 30 and z > 0", "y < -45 and z > 15")
    )
    labels = np.select([front & (POWER["x"] < 0), front, back], [0, 1, 2], -1)
    assert names_of(labels, POWER) == [
        "Default mode (left frontal)",
        "Default mode (right frontal)",
        "Default mode (parietal)",
    ]
    visual = POWER.query("network == 'Visual'")
    labels = np.select([visual["z"] > 15, visual["z"] < -5], [0, 1], -1)
    assert names_of(labels, visual)[1] == "Visual (occipital, inferior)"


def test_an_atlas_without_networks_borrows_powers():
    table = pd.read_csv(ATLAS_FOLDER / "atlas-Dosenbach160.tsv", sep="\t")
    labels, networks = pd.factorize(table["network"])
    names = dict(zip(networks, names_of(labels, table.drop(columns="network")), strict=True))
    assert names["default"] == "Default mode"
    assert names["occipital"] == "Visual"
    assert names["cerebellum"] == "Cerebellum"
    elsewhere = names_of(labels, table.drop(columns="network"), NATIVE)
    assert all(name.startswith("Network ") for name in elsewhere)


def test_anatomy_overrules_a_poor_network():
    network = POWER["network"].replace(
        {"Cerebellar": "Fronto-parietal", "Cingulo-opercular": "subcortical + cerebellum"}
    )
    names = dict(zip(NETWORK_NAMES, names_of(NETWORKS, POWER.assign(network=network)), strict=True))
    assert names["Cerebellar"] == "Cerebellum"
    assert names["Cingulo-opercular"] == "Cingulo-opercular"


def test_the_planes_find_seitzmans_structures():
    atlas = fetch_coords_seitzman_2018()
    lobes = np.array(LOBES)[lobe_numbers(atlas.rois.to_numpy())]
    assert np.mean(lobes[atlas.regions == "cerebellum"] == "cerebellum") > 0.9
    assert np.mean(lobes[np.isin(atlas.regions, ["thalamus", "basalGanglia"])] == "subcortex") > 0.9
    cortex = lobes[np.char.startswith(atlas.regions.astype(str), "cortex")]
    assert np.isin(cortex, LOBES[:3]).mean() < 0.03


def test_the_precuneus_is_not_temporal():
    table = pd.read_csv(ATLAS_FOLDER / "atlas-Schaefer400x17.tsv", sep="\t")
    image = nib.load(ATLAS_FOLDER / "atlas-Schaefer400x17.nii.gz")
    labels = np.asarray(image.dataobj)
    centres = ndimage.center_of_mass(labels > 0, labels, table["index"])
    lobes = np.array(LOBES)[lobe_numbers(nib.affines.apply_affine(image.affine, centres))]
    medial = table["name"].str.contains("pCun|Rsp")
    assert medial.sum() > 20 and "temporal" not in lobes[medial]
    assert np.mean(lobes[table["name"].str.contains("_Temp_|_TempPole_|_PHC_")] == "temporal") > 0.9


def test_a_network_keeps_its_name_and_colour_and_a_new_one_gets_neither():
    first = named_for_anatomy(np.array([0, 0, 1, 1, 1, 1, 2, 2, 2, 2]), LETTERS, NATIVE)
    assert first.names == ["A (with v0)", "A", "B"]
    labels = np.array([0, 0, 0, 3, 3, 1, 1, 1, 2, 2])
    later = named_for_anatomy(labels, LETTERS, NATIVE, like=first)
    heirs = {0: 0, 3: 1, 2: 2}
    for cluster, source in heirs.items():
        assert later.names[cluster] == first.names[source]
        assert later.colours[cluster] == first.colours[source]
    assert later.names[1] not in first.names and later.colours[1] not in first.colours


def test_networks_that_an_atlas_colours_alike_are_told_apart():
    assert len(set(known_groups([*"abc"], ["#ff0000", "#FF0000", "#ff0000"]).colours)) == 3


@pytest.mark.parametrize("seed", range(24))
def test_names_are_unique_and_true_and_colours_differ(seed):
    rng = np.random.default_rng(seed)
    regions = [POWER, POWER.drop(columns="color"), POWER[["name", "x", "y", "z"]]][seed % 3]
    points, named = POWER[["x", "y", "z"]].to_numpy(), None
    for _ in range(2):
        centres = points[rng.choice(264, rng.choice([5, 14, 25, 130]), replace=False)]
        labels = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
        like, named = (
            named,
            named_for_anatomy(labels, regions, MNI if seed % 4 else NATIVE, like=named),
        )
        earlier = dict(zip(like.names, like.colours, strict=True)) if like else {}
        pairs = {*earlier.items(), *zip(named.names, named.colours, strict=True)}
        pairs = [pair for pair in pairs if pair[1] != ALONE]
        assert len({name for name, _ in pairs}) == len(pairs)
        assert len(pairs) > 30 or len({colour for _, colour in pairs}) == len(pairs)
        assert len(set(named.names)) == len(centres)
        for cluster, name in enumerate(named.names):
            assert re.fullmatch(r"Network \d+|ROI\d+|[^\d]+( \(.+\))?( \d)?", name)
            own = "network" in regions and name not in earlier
            if own and (stem := name.split(" (")[0]) in NETWORK_NAMES:
                assert (POWER["network"][labels == cluster] == stem).mean() > 0.5
        if len(centres) <= 25 and len(earlier) + len(centres) <= 30:
            assert least_difference([colour for colour in named.colours if colour != ALONE]) > 10


def test_among_many_clusters_those_that_touch_differ_in_colour():
    voxels = np.argwhere(np.ones((12, 12, 12)))
    regions = pd.DataFrame(voxels * 4.0 + [10, 10, 20], columns=list("xyz"))
    labels = (voxels // 2) @ [36, 6, 1]
    named = named_for_anatomy(labels, regions.assign(name=regions.index), MNI)
    assert len(set(named.names)) == 216
    colours = cielab(named.colours).reshape(6, 6, 6, 3)
    assert min(np.linalg.norm(np.diff(colours, axis=axis), axis=3).min() for axis in range(3)) > 10


def test_seventeen_networks_without_colours_get_distinct_ones():
    assert least_difference(known_groups([str(n) for n in range(17)], [None] * 17).colours) > 15
