"""Telling from a file's name what kind of scan it holds."""

import re
from pathlib import Path

from cord_fmri.errors import InputError
from cord_fmri.inputs.names import ATLAS_KEYS, BidsFile

VOLUME_EXTENSIONS = (".nii.gz", ".nii")
CIFTI_EXTENSION = ".dtseries.nii"
GIFTI_EXTENSION = ".func.gii"
PREPROCESSED = "preproc"
# As ICA-AROMA, XCP-D, tedana and the HCP's ICA-FIX name what they have cleaned.
_CLEANED = re.compile(r"aroma|aggr|denoised|(?<!un)clean|resid|regress", re.IGNORECASE)


def is_image(path: Path) -> bool:
    """Tell whether a file holds voxels or vertices, and not the series of regions."""
    name = path.name.lower()
    is_parcellated = name.endswith(".ptseries.nii")
    return name.endswith((*VOLUME_EXTENSIONS, ".img", ".hdr", ".gii")) and not is_parcellated


def is_gifti(path: Path) -> bool:
    return path.name.lower().endswith(".gii")


def is_surface(path: Path) -> bool:
    """Tell whether an image is of vertices: GIFTI, or dense CIFTI."""
    return path.name.lower().endswith((".gii", CIFTI_EXTENSION, ".dlabel.nii", ".dscalar.nii"))


def right_hemisphere(left: Path) -> Path:
    """The other file of a GIFTI pair."""
    name, count = re.subn(r"hemi-L(?=[_.])", "hemi-R", left.name)
    if count != 1:
        raise InputError(
            f"{left} does not have hemi-L in its name. Give a GIFTI pair by its left file; the "
            "right one lies beside it, named alike but with hemi-R."
        )
    return left.with_name(name)


def image_desc(file: BidsFile) -> str | None:
    """The desc of a processed BOLD image; None for other files, and a pair's right half."""
    is_left = file.extension == GIFTI_EXTENSION and file.entities.get("hemi") == "L"
    if file.suffix == "bold" and (is_left or file.extension == CIFTI_EXTENSION):
        return file.entities.get("desc", PREPROCESSED)
    if file.suffix == "bold" and file.extension in VOLUME_EXTENSIONS:
        return file.entities.get("desc")
    return None


def is_extracted(file: BidsFile) -> bool:
    return (
        (file.suffix, file.extension) == ("timeseries", ".tsv")
        and any(key in file.entities for key in ATLAS_KEYS)
        and file.entities.get("desc") != "whitened"
    )


def sounds_cleaned(name: str) -> bool:
    """Tell whether an image's desc or name says that nuisance signals were already removed."""
    return _CLEANED.search(name) is not None
