"""Finding the files of `--atlas` or `--map`. None is parsed here, so planning stays quick."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from cord_fmri.errors import InputError, suggestion
from cord_fmri.files.stamps import ATLAS_FOLDER, Stamp, stamp
from cord_fmri.inputs import names
from cord_fmri.inputs.names import BidsFile, Entities, atlas_label, is_surface, parse, without
from cord_fmri.inputs.settings import MAP_TEMPLATES, Regions
from cord_fmri.inputs.spaces import ADULT_MNI, SURFACES, space_of

SPHERES = ("Power264", "Seitzman300", "Dosenbach160")
SCHAEFER = tuple(f"Schaefer{size}x{networks}" for size in (100, 200, 400) for networks in (7, 17))
BUILT_IN = (*SPHERES, *SCHAEFER)
WHAT_SUITS = (
    "CIFTI and GIFTI runs go with a built-in Schaefer atlas, a .dlabel.nii or a .label.gii file, "
    "and NIfTI runs with a built-in atlas, a NIfTI image or coordinates."
)
_IMAGE_ENDINGS = (".gii", ".nii", ".nii.gz", ".img", ".hdr", ".img.gz", ".hdr.gz")
_OTHER_IMAGE_ENDINGS = (".mgz", ".mgh", ".mnc", ".annot", ".head", ".brik", ".nrrd")
# What follows an image's name in that of its table.
_TABLE_ENDINGS = (".tsv", ".csv", ".txt", ".nii.txt", "_label.txt", ".xml", ".lut")
_SHIPPED_FOLDERS = ("atlases", "sourcedata/atlases")
_MOST_FOLDERS_UP = 4


@dataclass(frozen=True)
class AtlasFiles:
    """The files of an atlas, not yet opened.

    Attributes
    ----------
    name : str
        Its label in the outputs' names.
    kind : {"spheres", "labels", "cifti", "voxels", "names", "map"}
        "cifti" is any labels on a surface, "names" an atlas of which only the series' header is
        known, and "map" the template of `--map`.
    """

    name: str
    kind: str
    image: Stamp | None = None
    table: Stamp | None = None
    radius: float | None = None  # of all spheres, if the user chose one
    space: str | None = None  # as the file's name states it
    header: Stamp | None = None  # the .hdr of an .img, or the right half of a GIFTI pair
    # With both --map and --atlas: the atlas, whose series are extracted as the map reads each run.
    beside: "AtlasFiles | None" = field(default=None, repr=False, compare=False)

    @property
    def built_in(self) -> bool:
        return self.table is not None and self.table.path.parent == ATLAS_FOLDER

    def suits(self, surface: bool) -> bool:
        """Tell whether the atlas fits surface runs (`surface=True`) or volume runs (False)."""
        if self.image is None:
            return not surface
        return self.built_in or surface == is_surface(self.image.path)

    def spaces(self, wanted: str | None) -> tuple[str, ...] | None:
        """List the image spaces that the atlas fits, best first; None if any might."""
        if self.built_in and self.image:
            return *SURFACES, "MNI152NLin6Asym", *ADULT_MNI
        stated = space_of({"space": self.space or ""})
        if self.suits(surface=True):
            return (stated,) if stated in SURFACES and not wanted else None
        if self.image and (named := parse(self.image.path)):
            stated = space_of(named.entities) or stated
        if stated in ADULT_MNI:
            return stated, *ADULT_MNI
        if wanted and not self.built_in:
            return None  # the user vouches for their own atlas
        return (stated,) if stated else ADULT_MNI


def simplified(name: str) -> str:
    return _alphanumeric(name).lower()


def is_path(atlas: str) -> bool:
    return "/" in atlas or "." in atlas


def absolute_atlas(atlas: str) -> str:
    """Make a path absolute, but unresolved: DataLad's links lead to bare hashes."""
    return str(Path(atlas).expanduser().absolute()) if is_path(atlas) else atlas


def resolve_atlas(regions: Regions) -> AtlasFiles:
    """Find the template, if a map is asked for, and else the atlas."""
    atlas = _find_template(regions.map, regions.table) if regions.map else _find_atlas(regions)
    refuse_unused_table(atlas, regions)
    return atlas


def refuse_unused_table(atlas: AtlasFiles, regions: Regions) -> None:
    if regions.table and atlas.image and atlas.built_in:
        raise InputError(f"{atlas.name} is built in, with its own table. Drop --atlas-table.")
    if regions.table and not atlas.image:
        raise InputError(
            f"--atlas-table {regions.table} names an image's labels, but atlas {atlas.name} has "
            "no label image. Give that image, or a table of coordinates, as --atlas; or drop "
            "--atlas-table."
        )


def built_in_atlas(wanted: str, radius: float | None) -> AtlasFiles | None:
    spellings = {name.lower().rstrip("0123456789"): name for name in SPHERES}
    name = (spellings | {name.lower(): name for name in BUILT_IN}).get(simplified(wanted))
    if name in SPHERES:
        return AtlasFiles(name, "spheres", None, stamp(ATLAS_FOLDER / f"atlas-{name}.tsv"), radius)
    return _built_in_image(name, "labels") if name else None


def atlas_by_label(label: str, regions: Regions) -> AtlasFiles:
    """Find our atlas of this label, or else make one of which only the label is known."""
    name = names.as_label(label)
    return replace(built_in_atlas(name, regions.radius) or AtlasFiles(name, "names"), name=name)


def series_atlas(series: BidsFile, root: Path, regions: Regions) -> AtlasFiles:
    """Find the atlas of a pipeline's series. XCP-D keeps a copy of it for each space."""
    label = atlas_label(series.entities)

    def fits(image: BidsFile) -> bool:
        spaces = {space_of(file.entities).casefold() for file in (image, series)} - {""}
        scales = {file.entities.get("scale") for file in (image, series)} - {None}
        is_image = image.extension in (*names.VOLUME_EXTENSIONS, ".dlabel.nii")
        is_same = atlas_label(image.entities) == label and len(spaces) < 2 and len(scales) < 2
        return is_image and is_same and image.path.exists()

    def mismatches(image: BidsFile) -> tuple[object, ...]:
        keys = ("hash", "res", "den")
        differing = [image.entities.get(key) != series.entities.get(key) for key in keys]
        return not space_of(image.entities), differing, image.path

    nested = (path for top in _SHIPPED_FOLDERS for path in (root / top).rglob("*_dseg.*"))
    found = [*names.files_like(root, "*_dseg.*"), *filter(None, map(parse, nested))]
    if image := min(filter(fits, found), key=mismatches, default=None):
        atlas = resolve_atlas(replace(regions, atlas=str(image.path)))
        return replace(atlas, name=names.as_label(label))
    return atlas_by_label(label, regions)


def _built_in_image(name: str, kind: str) -> AtlasFiles:
    image, table = (stamp(ATLAS_FOLDER / f"atlas-{name}{ending}") for ending in (".nii.gz", ".tsv"))
    return AtlasFiles(name, kind, image, table, space="MNI152NLin6Asym")


def _find_template(wanted: str, table: Path | None) -> AtlasFiles:
    if wanted in MAP_TEMPLATES:
        return _built_in_image(wanted, "map")
    template = _find_atlas(Regions(wanted, table))
    if template.image is None:
        raise InputError(
            f"--map {wanted} is not an image. Give {' or '.join(MAP_TEMPLATES)}, or a .dlabel.nii, "
            ".label.gii or NIfTI file with a label for each network."
        )
    sidecar = template.image.path.with_name(f"{names.base_name(template.image.path)}.json")
    if "_probseg." in sidecar.name:  # a cohort's probabilities, whose sidecar names the networks
        name = atlas_label(named.entities) if (named := parse(sidecar)) else ""
        template = replace(template, name=_alphanumeric(name) or "cohort", table=stamp(sidecar))
    return replace(template, kind="map")


def _find_atlas(regions: Regions) -> AtlasFiles:
    wanted = regions.atlas or SPHERES[0]
    path, is_image = Path(wanted), wanted.lower().endswith(_IMAGE_ENDINGS)
    if regions.voxelwise and (is_surface(path) or not is_image):
        raise InputError("--voxelwise needs the region to divide: give --atlas MASK.nii.gz.")
    if not is_path(wanted):
        if not (found := built_in_atlas(wanted, regions.radius)):
            raise InputError(
                f"No atlas is called {wanted!r}. {suggestion(wanted, BUILT_IN)} "
                "For any other, give the path of a label image or a coordinate table."
            )
        return found
    source, header, base = stamp(path), None, names.base_name(path)
    entities, ending = named.entities if (named := parse(path)) else {}, path.name[len(base) :]
    if ending.lower().removesuffix(".gz") in _OTHER_IMAGE_ENDINGS:
        raise InputError(
            f"{path} is in a format that is not read. Convert it to NIfTI, CIFTI or GIFTI."
        )
    plain = base.removeprefix("atlas-")
    if names.is_gifti(path):  # the left file stands for both hemispheres
        entities, plain = without(entities, "hemi"), plain.replace("hemi-L", "")
        header = stamp(names.right_hemisphere(path))
    elif is_image and ".nii" not in ending.lower():
        pair = (".IMG", ".HDR") if ending[:4].isupper() else (".img", ".hdr")
        source, header = (stamp(path.with_name(base + part + ending[4:])) for part in pair)
    name = _alphanumeric(_full_label(entities) or plain) or "custom"
    space = entities.get("space", entities.get("tpl"))
    if not is_image:
        return AtlasFiles(name, "spheres", None, source, regions.radius, space)
    if regions.voxelwise:
        return AtlasFiles(name, "voxels", source, space=space, header=header)
    table = regions.table or _table_beside(path, base) or _inherited_table(path, entities)
    kind = "cifti" if is_surface(path) else "labels"
    return AtlasFiles(name, kind, source, stamp(table) if table else None, None, space, header)


def _alphanumeric(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "", text)


def _full_label(entities: Entities) -> str:
    """Join the entities that tell an atlas from its relatives, as in MISTScale64."""
    others = without(entities, *names.ATLAS_KEYS, *names.GRID_KEYS, "desc", "tpl", "sub")
    details = "".join(key.capitalize() + others[key] for key in sorted(others))
    label = atlas_label(entities)
    return label + entities.get("desc", "") + details if label else ""


def _table_beside(image: Path, base: str) -> Path | None:
    # Schaefer's tables serve every resolution, and lack that part of the images' names.
    bases = (base, re.sub(r"_FSLMNI152_\dmm$", "", base))
    tables = (image.with_name(name + ending) for name in bases for ending in _TABLE_ENDINGS)
    return next(filter(os.path.lexists, tables), None)


def _inherited_table(image: Path, entities: Entities) -> Path | None:
    """Find the nearest `dseg.tsv` whose entities the image has too, as BIDS prescribes."""
    folders = image.absolute().parents[: _MOST_FOLDERS_UP + 1]
    dataset = next((top for top in folders if (top / "dataset_description.json").exists()), None)
    for folder in folders[: folders.index(dataset) + 1] if dataset else folders:
        tables = [
            file
            for file in names.files_like(folder, "*dseg.tsv")
            if file.entities.items() <= entities.items()
            # Outside a dataset, only a table that names the atlas is surely its own.
            and (atlas_label(file.entities) or (dataset and "dseg." in image.name))
        ]
        if tables:
            return max(tables, key=lambda file: len(file.entities)).path
    return None
