"""Finding the files of `--atlas` or `--map`. None is parsed here, so planning stays quick."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from cord_fmri.errors import InputError, suggestion
from cord_fmri.files.stamps import ATLAS_FOLDER, Stamp, stamp
from cord_fmri.inputs.kinds import is_gifti, is_surface, right_hemisphere
from cord_fmri.inputs.names import ATLAS_KEYS, GRID_KEYS, Entities, parse, without
from cord_fmri.inputs.settings import MAP_TEMPLATES, Regions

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
# Entities that say which copy of an atlas a file is, not which atlas.
_COPY_KEYS = (*GRID_KEYS, "tpl", "sub")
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
    # For a map, an atlas whose series are taken from the same reading of each image.
    beside: "AtlasFiles | None" = field(default=None, repr=False, compare=False)

    @property
    def built_in(self) -> bool:
        return self.table is not None and self.table.path.parent == ATLAS_FOLDER

    def suits(self, surface: bool) -> bool:
        """Tell whether runs on a surface, or else in a volume, can be used."""
        if self.image is None:
            return not surface
        return self.built_in or surface == is_surface(self.image.path)


def atlas_label(entities: Entities) -> str:
    return "".join(entities[key] for key in ATLAS_KEYS if key in entities)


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


def _find_template(wanted: str, table: Path | None) -> AtlasFiles:
    if wanted in MAP_TEMPLATES:
        return _built_in_image(wanted, "map")
    template = _find_atlas(Regions(wanted, table))
    if template.image is None:
        raise InputError(
            f"--map {wanted} is not an image. Give {' or '.join(MAP_TEMPLATES)}, or a .dlabel.nii, "
            ".label.gii or NIfTI file with a label for each network."
        )
    sidecar = template.image.path.with_name(_base(template.image.path) + ".json")
    if "_probseg." in sidecar.name:  # a cohort's probabilities, whose sidecar names the networks
        name = atlas_label(named.entities) if (named := parse(sidecar)) else ""
        template = replace(template, name=_alphanumeric(name) or "cohort", table=stamp(sidecar))
    return replace(template, kind="map")


def _built_in_image(name: str, kind: str) -> AtlasFiles:
    image, table = (stamp(ATLAS_FOLDER / f"atlas-{name}{ending}") for ending in (".nii.gz", ".tsv"))
    return AtlasFiles(name, kind, image, table, space="MNI152NLin6Asym")


def _base(path: Path) -> str:
    return re.sub(r"(?i)(\.(d?label|dscalar|shape|func))?\.\w+(\.gz)?$", "", path.name)


def _find_atlas(regions: Regions) -> AtlasFiles:
    wanted = regions.atlas or SPHERES[0]
    if regions.voxelwise and (
        is_surface(Path(wanted)) or not wanted.lower().endswith(_IMAGE_ENDINGS)
    ):
        raise InputError("--voxelwise needs the region to divide: give --atlas MASK.nii.gz.")
    if not is_path(wanted):
        if not (found := built_in_atlas(wanted, regions.radius)):
            raise InputError(
                f"No atlas is called {wanted!r}. {suggestion(wanted, BUILT_IN)} "
                "For any other, give the path of a label image or a coordinate table."
            )
        return found
    path = Path(wanted)
    source = stamp(path)
    named = parse(path)
    entities = named.entities if named else {}
    base = _base(path)
    if is_gifti(path):  # the left file stands for both hemispheres
        entities = without(entities, "hemi")
    whole = (base.replace("hemi-L", "") if is_gifti(path) else base).removeprefix("atlas-")
    name = _alphanumeric(_full_label(entities) or whole) or "custom"
    space = entities.get("space", entities.get("tpl"))
    ending = path.name[len(base) :].lower()
    if ending.removesuffix(".gz") in _OTHER_IMAGE_ENDINGS:
        raise InputError(
            f"{path} is in a format that is not read. Convert it to NIfTI, CIFTI or GIFTI."
        )
    if not ending.endswith(_IMAGE_ENDINGS):
        return AtlasFiles(name, "spheres", None, source, regions.radius, space)
    header = None
    if is_gifti(path):
        header = stamp(right_hemisphere(path))
    elif ".nii" not in ending:
        source, header = (stamp(_of_pair(path, base, part)) for part in (".img", ".hdr"))
    if regions.voxelwise:
        return AtlasFiles(name, "voxels", source, space=space, header=header)
    table = regions.table or _table_beside(path, base) or _inherited_table(path, entities)
    kind = "cifti" if is_surface(path) else "labels"
    return AtlasFiles(name, kind, source, stamp(table) if table else None, None, space, header)


def built_in_atlas(wanted: str, radius: float | None) -> AtlasFiles | None:
    for name in SCHAEFER:
        if simplified(wanted) == name.lower():
            return _built_in_image(name, "labels")
    for name in SPHERES:
        if simplified(wanted) in (name.lower(), name.lower().rstrip("0123456789")):
            table = stamp(ATLAS_FOLDER / f"atlas-{name}.tsv")
            return AtlasFiles(name, "spheres", None, table, radius)
    return None


def _alphanumeric(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "", text)


def _full_label(entities: Entities) -> str:
    """Join the entities that tell an atlas from its relatives, as in MISTScale64."""
    others = without(entities, *ATLAS_KEYS, "desc", *_COPY_KEYS)
    details = "".join(key.capitalize() + others[key] for key in sorted(others))
    label = atlas_label(entities)
    return label + entities.get("desc", "") + details if label else ""


def _of_pair(path: Path, base: str, part: str) -> Path:
    ending = path.name[len(base) :]
    return path.with_name(base + (part.upper() if ending[:4].isupper() else part) + ending[4:])


def _table_beside(image: Path, base: str) -> Path | None:
    # Schaefer's tables serve every resolution, and lack that part of the images' names.
    names = (base, re.sub(r"_FSLMNI152_\dmm$", "", base))
    tables = (image.with_name(name + ending) for name in names for ending in _TABLE_ENDINGS)
    return next((table for table in tables if table.exists() or table.is_symlink()), None)


def _inherited_table(image: Path, entities: Entities) -> Path | None:
    """Find the nearest `dseg.tsv` whose entities the image has too, as BIDS prescribes."""
    folders = image.absolute().parents[: _MOST_FOLDERS_UP + 1]
    dataset = next((top for top in folders if (top / "dataset_description.json").exists()), None)
    if dataset:
        folders = folders[: folders.index(dataset) + 1]
    for folder in folders:
        tables = [
            file
            for path in sorted(folder.glob("*dseg.tsv"))
            if (file := parse(path)) and file.entities.items() <= entities.items()
            # Outside a dataset, only a table that names the atlas is surely its own.
            if atlas_label(file.entities) or (dataset and "dseg." in image.name)
        ]
        if tables:
            return max(tables, key=lambda file: len(file.entities)).path
    return None
