"""Names of files: their BIDS entities, their labels, and the kind of scan that they state."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from cord_fmri.errors import InputError
from cord_fmri.files.stamps import remembered

_Item = TypeVar("_Item")
Entities = Mapping[str, str]

# The specification's order; "?" holds the place of entities that it does not know.
_ORDER = (
    *("sub", "tpl", "ses", "cohort", "sample", "task", "tracksys", "acq", "nuc", "voi", "ce"),
    *("trc", "stain", "rec", "dir", "run", "mod", "echo", "flip", "inv", "mt", "part", "proc"),
    *("hemi", "?", "space", "split", "recording", "chunk", "atlas", "scale", "res", "den"),
    *("label", "stat", "seg", "desc", "contrast"),
)
# Labels are read leniently: giga_connectome writes desc-denoiseScrubbing.5+gsr.
_FILE_NAME = re.compile(r"((?:[a-zA-Z0-9]+-[^_/]+_)*)([a-zA-Z0-9]+)(\.[a-zA-Z0-9.]+)")

# What tells apart the runs of one session, and the resamplings of one run.
RUN_KEYS = ("run", "dir")
GRID_KEYS = ("space", "cohort", "res", "den")
ATLAS_KEYS = ("atlas", "seg")
VOLUME_EXTENSIONS = (".nii.gz", ".nii")
CIFTI_EXTENSION = ".dtseries.nii"
PREPROCESSED = "preproc"


@dataclass(frozen=True)
class BidsFile:
    path: Path
    entities: Entities
    suffix: str
    extension: str

    @property
    def session(self) -> str:
        return self.entities.get("ses", "")

    @property
    def desc(self) -> str:
        return self.entities.get("desc", "")

    @property
    def analysis(self) -> object:
        """A key that the files of one task and acquisition share, whatever their run and kind."""
        return entities_key(analysis_entities(acquisition(self.entities)))

    @property
    def image_desc(self) -> str:
        """The desc of a processed BOLD image; "" for other files, and a pair's right half."""
        is_left = self.extension == ".func.gii" and self.entities.get("hemi") == "L"
        if self.suffix == "bold" and (is_left or self.extension == CIFTI_EXTENSION):
            return self.desc or PREPROCESSED
        return self.desc if self.suffix == "bold" and self.extension in VOLUME_EXTENSIONS else ""

    @property
    def is_extracted(self) -> bool:
        """Tell whether it holds the series of an atlas's regions, as XCP-D writes them."""
        is_table = (self.suffix, self.extension) == ("timeseries", ".tsv")
        return is_table and bool(atlas_label(self.entities)) and self.desc != "whitened"


def parse(path: Path) -> BidsFile | None:
    """Read a name's parts, or return None for one that is not BIDS, such as `._sub-01_bold.nii`."""
    if not (match := _FILE_NAME.fullmatch(path.name)):
        return None
    pairs = [part.split("-", 1) for part in match[1].split("_")[:-1]]
    entities = {key.lower(): label for key, label in pairs}
    if len(entities) < len(pairs):
        return None
    return BidsFile(path, entities, match[2].lower(), match[3].lower())


def files_in(folder: Path) -> list[BidsFile]:
    if not folder.is_dir():
        return []
    return [file for path in sorted(folder.iterdir()) if (file := parse(path))]


def files_like(folder: Path, pattern: str) -> list[BidsFile]:
    """Find files by a pattern. Every subject asks this of the top folder, so it is listed once."""
    return _finder(pattern)(folder) if folder.is_dir() else []


@cache
def _finder(pattern: str) -> Callable[[Path], list[BidsFile]]:
    return remembered(lambda folder: list(filter(None, map(parse, sorted(folder.glob(pattern))))))


def stem(entities: Entities) -> str:
    """Join entities in BIDS order: `sub-01_task-rest`."""
    keys = sorted(entities, key=lambda key: (_ORDER.index(key if key in _ORDER else "?"), key))
    return "_".join(f"{key}-{entities[key]}" for key in keys)


def without(entities: Entities, *keys: str) -> dict[str, str]:
    return {key: label for key, label in entities.items() if key not in keys}


def acquisition(entities: Entities) -> dict[str, str]:
    """Keep the entities that all files made from one scan share."""
    return without(entities, *GRID_KEYS, *ATLAS_KEYS, "hemi", "stat", "desc")


def analysis_entities(entities: Entities) -> dict[str, str]:
    """The entities that all files of one analysis share, apart from their subject."""
    return without(entities, "sub", "ses", *RUN_KEYS, *GRID_KEYS, "stat", "seg", "desc")


def atlas_label(entities: Entities) -> str:
    return "".join(entities[key] for key in ATLAS_KEYS if key in entities)


def adds_run(part: Entities, whole: Entities) -> bool:
    """Tell whether two names differ only in a run or dir that the first alone has."""
    is_alike = without(part, *RUN_KEYS) == without(whole, *RUN_KEYS)
    return is_alike and whole.items() < part.items()


def func_folder(entities: Entities) -> Path:
    if "sub" not in entities:
        return Path("group")
    levels = [f"{key}-{entities[key]}" for key in ("sub", "ses") if key in entities]
    return Path(*levels, "func")


def session_title(label: str | None) -> str:
    """A session's name in messages and tables. In BIDS it may have no label."""
    return f"ses-{label}" if label else "the session"


def natural_order(label: str) -> tuple[tuple[str | int, ...], str]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]+)", label.casefold())
    return tuple(int(part) if place % 2 else part for place, part in enumerate(parts)), label


def same_label(wanted: str, label: str) -> bool:
    """Tell whether a typed label means this one: 1 means 01, and REST means rest."""
    return label_key(wanted) == label_key(label)


def find_label(wanted: str, labels: Collection[str]) -> str | None:
    """The label that a typed one means, if it can mean only one."""
    if wanted in labels:
        return wanted
    meant = label_key(wanted)
    alike = {label for label in labels if label_key(label) == meant}
    return alike.pop() if len(alike) == 1 else None


def as_label(text: str) -> str:
    """Text as it may stand in a BIDS file name: NYU_01 is NYU01, 7.0 is 7, and 1.5 is 1p5."""
    text = re.sub(r"^([0-9]+)[.,]0+$", r"\1", text)
    text = re.sub(r"(?<=[0-9])[.,](?=[0-9])", "p", text)
    return re.sub(r"[^A-Za-z0-9+]", "", unicodedata.normalize("NFKD", text))


def label_key(label: str) -> tuple[str | int, ...]:
    """A key shared by labels that differ only in letter case, punctuation or leading zeros."""
    return natural_order(label if label.isalnum() else as_label(label))[0]


def entities_key(entities: Entities) -> frozenset[tuple[str, tuple[str | int, ...]]]:
    return frozenset((key, label_key(label)) for key, label in entities.items())


def column_name(heading: str) -> str:
    """A heading as BIDS spells it: `Acq Time` is `acq_time`."""
    return re.sub(r"[\s-]+", "_", heading.lower())


def bare(heading: str) -> str:
    """A heading's letters and digits alone, in lower case."""
    return re.sub(r"[\W_]", "", heading.lower())


def session_heading(headings: Iterable[str]) -> str | None:
    """Find the heading of a table's sessions: `session_id`, or else one such as `Visit`."""
    pattern = r"(session|ses|visit|timepoint|time|wave|event)(id|label|name)?"
    found = {name: bare(name) for name in headings if re.fullmatch(pattern, bare(name))}
    ranks = {name: (text == "sessionid", text.startswith("ses")) for name, text in found.items()}
    return max(ranks, key=ranks.__getitem__, default=None)


def session_key(label: str) -> str:
    """Spell a session's label so that ses-01, 1 and 1.0 are equal."""
    return "".join(map(str, label_key(re.sub(r"(?i)^ses[-_]", "", label))))


def clashes(
    items: Iterable[_Item], key: Callable[[_Item], object]
) -> Iterator[tuple[_Item, _Item]]:
    """Pair the first item of each key with every later one that has the same key."""
    firsts: dict[object, _Item] = {}
    for item in items:
        if (first := firsts.setdefault(key(item), item)) is not item:
            yield first, item


def base_name(path: Path) -> str:
    """A file's name without its extension, which may be as long as `.dlabel.nii`."""
    return re.sub(r"(?i)(\.(d?label|dscalar|[dp]tseries|shape|func))?\.\w+(\.gz)?$", "", path.name)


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


def sounds_cleaned(name: str) -> bool:
    """Tell whether a name is that of what ICA-AROMA, XCP-D, tedana or ICA-FIX has cleaned."""
    return bool(re.search(r"(?i)aroma|aggr|denoised|(?<!un)clean|resid|regress", name))
