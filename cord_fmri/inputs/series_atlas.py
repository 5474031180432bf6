"""The atlas behind series that another pipeline extracted."""

from dataclasses import replace
from pathlib import Path

from cord_fmri.inputs.atlas_files import AtlasFiles, atlas_label, built_in_atlas, resolve_atlas
from cord_fmri.inputs.names import BidsFile, as_label, parse
from cord_fmri.inputs.settings import Regions
from cord_fmri.inputs.spaces import space_of

_ATLAS_FOLDERS = ("", "atlases/**/", "sourcedata/atlases/**/")
_ATLAS_EXTENSIONS = (".nii.gz", ".nii", ".dlabel.nii")


def named_atlas(series: BidsFile, root: Path, regions: Regions) -> AtlasFiles:
    """The atlas that a file's name states: the pipeline's own copy, ours, or just its label."""
    label = atlas_label(series.entities)
    if image := _shipped_image(series, root):
        return replace(resolve_atlas(replace(regions, atlas=str(image))), name=as_label(label))
    return atlas_by_label(as_label(label), regions)


def atlas_by_label(label: str, regions: Regions) -> AtlasFiles:
    """Our atlas of this label, or else one of which nothing but the label is known."""
    return replace(built_in_atlas(label, regions.radius) or AtlasFiles(label, "names"), name=label)


def _shipped_image(series: BidsFile, root: Path) -> Path | None:
    """Find XCP-D's own copy of the atlas, which it keeps for each space, as NIfTI or CIFTI."""
    paths = [path for place in _ATLAS_FOLDERS for path in root.glob(f"{place}*_dseg.*")]
    images = [
        file
        for path in paths
        if (file := parse(path))
        and file.extension in _ATLAS_EXTENSIONS
        and atlas_label(file.entities) == atlas_label(series.entities)
        and _agree(file, series)
        and file.path.exists()
    ]

    def mismatches(image: BidsFile) -> tuple[object, ...]:
        keys = ("hash", "res", "den")
        differing = [image.entities.get(key) != series.entities.get(key) for key in keys]
        return not space_of(image.entities), differing, image.path

    return min(images, key=mismatches).path if images else None


def _agree(image: BidsFile, series: BidsFile) -> bool:
    """Whether nothing in their names says that the series came from another image."""
    spaces = {space_of(file.entities).casefold() for file in (image, series)} - {""}
    scales = {file.entities.get("scale") for file in (image, series)} - {None}
    return len(spaces) < 2 and len(scales) < 2
