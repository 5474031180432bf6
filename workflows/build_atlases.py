"""Rebuild the meshes and the Yeo and Schaefer atlases in cord_fmri/atlases.

    python workflows/build_atlases.py TEMPLATES MESHES

TEMPLATES holds CBIG's files, in folders fsLR, fsaverage5, fsaverage6 and MNI152NLin6Asym. MESHES
is the HCP Pipelines' resample_fsaverage. cord_fmri/atlases/README.md gives sources and terms.
"""

import gzip
import json
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from cord_fmri.files.stamps import ATLAS_FOLDER
from cord_fmri.inputs.cifti import read_dense

# Yeo's networks in the order of their numbers, by the names of CBIG's split components.
NETWORKS = {
    7: "Vis SomMot DorsAttn SalVentAttn Limbic Cont Default",
    17: "VisCent VisPeri SomMotA SomMotB DorsAttnA DorsAttnB SalVentAttnA SalVentAttnB LimbicA "
    "LimbicB ContC ContA ContB TempPar DefaultC DefaultA DefaultB",
}
MESH_FILES = {
    "fsLR": ("fs_LR-deformed_to-fsaverage.{h}.sphere.32k_fs_LR", "fs_LR.{h}.{va}.32k_fs_LR"),
    **{
        f"fsaverage{order}": (
            f"fsaverage{order}_std_sphere.{{h}}.{size}k_fsavg_{{h}}",
            f"fsaverage{order}.{{h}}.{{va}}.{size}k_fsavg_{{h}}",
        )
        for order, size in ((4, 3), (5, 10), (6, 41))
    },
}
YEO = (
    "Yeo BTT et al. (2011). The organization of the human cerebral cortex estimated by intrinsic "
    "functional connectivity. Journal of Neurophysiology 106:1125-1165."
)
SCHAEFER = (
    "Schaefer A et al. (2018). Local-global parcellation of the human cerebral cortex from "
    "intrinsic functional connectivity MRI. Cerebral Cortex 28:3095-3114."
)


def mesh(folder, name):
    """Both hemispheres, with each vertex placed in a triangle of fsaverage5."""
    parts = []
    for side, h in enumerate("LR"):
        points, triangles = nib.load(
            folder / f"{MESH_FILES[name][0]}.surf.gii".format(h=h)
        ).agg_data()
        fs5, faces = nib.load(
            folder / f"{MESH_FILES['fsaverage5'][0]}.surf.gii".format(h=h)
        ).agg_data()
        areas = f"{MESH_FILES[name][1]}.shape.gii".format(h=h, va="midthickness_va_avg")
        near = faces[KDTree(fs5[faces].mean(axis=1)).query(points, 8)[1]]
        weights = np.linalg.solve(fs5[near].swapaxes(2, 3), points[:, None, :, None])[..., 0]
        inside = np.arange(len(points)), weights.min(axis=2).argmax(axis=1)
        assert weights[inside].min() > -0.01
        parts.append(
            {
                "triangles": (triangles + side * len(points)).astype(np.int32),
                "areas": nib.load(folder / areas).darrays[0].data.astype(np.float16),
                "corners": (near[inside] + side * len(fs5)).astype(np.uint16),
                "weights": np.rint(250 * weights[inside].clip(0, 1)).astype(np.uint8),
                "nearest": (KDTree(points).query(fs5)[1] + side * len(points)).astype(np.int32),
            }
        )
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def colour_table(path):
    return pd.read_csv(path, sep=r"\s+", header=None, index_col=0)[1]


def annot(folder, stem):
    return [nib.freesurfer.read_annot(folder / f"{side}.{stem}.annot") for side in ("lh", "rh")]


def yeo(root, count):
    """The table, the volume, and the labels on each mesh."""
    names, stem = NETWORKS[count].split(), f"Yeo2011_{count}Networks_N1000"
    left, right = annot(root / "fsaverage5", stem)
    fs6 = loadmat(root / f"fsaverage6/1000subjects_clusters{count:03d}_ref_NNinterp_fs6.mat")
    surfaces = {
        "fsLR": read_dense(root / f"fsLR/{stem}.dlabel.nii", "dlabel")[0].ravel(),
        "fsaverage5": np.concatenate([left[0], right[0]]),
        "fsaverage6": np.concatenate([fs6["lh_labels"], fs6["rh_labels"]]).ravel(),
    }
    colours = [f"#{bytes(row[:3].tolist()).hex()}" for row in left[1][1:]]
    table = pd.DataFrame({"index": range(1, count + 1), "name": names, "network": names})
    folder = root / "MNI152NLin6Asym"
    components = colour_table(folder / f"{count}Networks_ColorLUT_freeview.txt")
    networks = np.array([0, *(names.index(name.split("_")[2]) + 1 for name in components[1:])])
    image = nib.load(folder / f"{stem}.split_components.FSL_MNI152_2mm.nii.gz")
    labels = networks[np.asarray(image.dataobj).astype(int)]
    # The components have gaps between them, just where people's borders differ.
    nearest = distance_transform_edt(labels == 0, return_distances=False, return_indices=True)
    ribbon = schaefer_volume(root, 400, 7).get_fdata() > 0
    volume = nib.Nifti1Image((labels[tuple(nearest)] * ribbon).astype(np.int16), image.affine)
    return table.assign(color=colours), volume, surfaces


def schaefer_volume(root, parcels, count):
    name = f"Schaefer2018_{parcels}Parcels_{count}Networks_order_FSLMNI152_2mm.nii.gz"
    return nib.load(root / "MNI152NLin6Asym" / name)


def schaefer(root, parcels, count, colours):
    stem = f"Schaefer2018_{parcels}Parcels_{count}Networks_order"
    names = colour_table(root / f"MNI152NLin6Asym/{stem}.txt")
    number = {name: index for index, name in names.items()}
    values, _, keys = read_dense(root / f"fsLR/{stem}.dlabel.nii", "dlabel")
    assert [name for _, name, _ in keys[1:]] == names.tolist()
    surfaces = {"fsLR": values.ravel()}
    for name in ("fsaverage5", "fsaverage6"):
        sides = [
            np.array([0, *(number[key.decode()] for key in keys[1:])])[labels]
            for labels, _, keys in annot(root / name, stem)
        ]
        surfaces[name] = np.concatenate(sides)
    networks = names.str.split("_").str[2]
    table = {
        "index": names.index,
        "name": names,
        "network": networks,
        "color": networks.map(colours),
    }
    image = schaefer_volume(root, parcels, count)
    volume = nib.Nifti1Image(np.asarray(image.dataobj).astype(np.int16), image.affine)
    return pd.DataFrame(table), volume, surfaces


def describe(name, description, reference):
    about = {
        "Name": name,
        "Description": description,
        "Authors": [reference.split(" (")[0]],
        "License": "MIT; copyright 2016 Computational Brain Imaging Group (CBIG)",
        "ReferencesAndLinks": [reference],
        "Species": "homo sapiens",
    }
    (ATLAS_FOLDER / f"atlas-{name}_description.json").write_text(json.dumps(about, indent=2) + "\n")


def main(templates, mesh_folder):
    meshes, atlases = {name: mesh(mesh_folder, name) for name in MESH_FILES}, {}
    for count in NETWORKS:
        table, *_ = atlases[f"Yeo{count}"] = yeo(templates, count)
        describe(f"Yeo{count}", f"{count} networks of the cerebral cortex.", YEO)
        for parcels in (100, 200, 400):
            name = f"Schaefer{parcels}x{count}"
            atlases[name] = schaefer(templates, parcels, count, table.set_index("name")["color"])
            describe(name, f"{parcels} parcels of the cortex, in {count} networks.", SCHAEFER)
    # fsaverage4's vertices are among fsaverage5's, but in another order.
    coarse = meshes["fsaverage4"]
    in_fs5 = coarse["corners"][np.arange(len(coarse["corners"])), coarse["weights"].argmax(axis=1)]
    for name, (table, volume, surfaces) in atlases.items():
        table.to_csv(ATLAS_FOLDER / f"atlas-{name}.tsv", sep="\t", index=False)
        volume.header.set_sform(volume.affine, "mni")
        (ATLAS_FOLDER / f"atlas-{name}.nii.gz").write_bytes(
            gzip.compress(volume.to_bytes(), mtime=0)
        )
        for space, labels in (surfaces | {"fsaverage4": surfaces["fsaverage5"][in_fs5]}).items():
            meshes[space][name] = labels.astype(np.uint16)
    for name, arrays in meshes.items():
        np.savez_compressed(ATLAS_FOLDER / f"mesh-{name}.npz", **arrays)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
