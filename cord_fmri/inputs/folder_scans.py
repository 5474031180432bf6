"""Finding the scans to analyse in a subject's BIDS folder, and saying why others are not used."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cord_fmri.errors import InputError, listing, suggestion
from cord_fmri.files.stamps import stamp
from cord_fmri.inputs import dataset, names, placement, spaces
from cord_fmri.inputs.atlas_files import (
    WHAT_SUITS,
    AtlasFiles,
    atlas_label,
    is_path,
    resolve_atlas,
    simplified,
)
from cord_fmri.inputs.filters import select
from cord_fmri.inputs.kinds import (
    PREPROCESSED,
    image_desc,
    is_extracted,
    is_surface,
    sounds_cleaned,
)
from cord_fmri.inputs.names import BidsFile, acquisition
from cord_fmri.inputs.no_scans import nothing_usable
from cord_fmri.inputs.scans import JOINS_RUNS, Scan, bids_scan
from cord_fmri.inputs.series_atlas import named_atlas
from cord_fmri.inputs.sessions import in_time_order

if TYPE_CHECKING:
    from cord_fmri.inputs.plan import Plan

_log = logging.getLogger(__name__)


class FolderScans:
    """A subject's scans in derivatives. Files that are passed over go into `unused`."""

    def __init__(self, plan: "Plan", unused: dict[Path, str]) -> None:
        self.plan, self.unused = plan, unused
        self.folder = plan.root / f"sub-{plan.subject}"
        self.files, self.misplaced = placement.functional_files(self.folder)
        placement.pass_over(self.misplaced, self.folder, unused)

    def candidates(self) -> list[BidsFile]:
        """The images with the wanted desc, or else the extracted series."""
        wanted = self.plan.selection.bold_desc
        offered = {image_desc(file) for file in self.files}
        if self.plan.regions.map and wanted == PREPROCESSED and wanted not in offered:
            wanted = "denoised" if "denoised" in offered else wanted  # as XCP-D names its images
        found = [file for file in self.files if names.find_label(wanted, [image_desc(file) or ""])]
        series = [file for file in self.files if is_extracted(file)]
        if wanted != PREPROCESSED:
            descs = offered | {_desc(file) for file in series}
            series = [file for file in series if names.same_label(wanted, _desc(file))]
            if not (found or series):
                raise InputError(
                    f"{self.folder} has no scan with desc-{wanted}, which --bold-desc asks for. "
                    + suggestion(wanted, filter(None, descs))
                )
        if not (found or series):
            raise nothing_usable(self.folder, self.files)
        for file in self.files:
            is_companion = file.extension.endswith(".json") or file.entities.get("hemi") == "R"
            if file.suffix == "bold" and not is_companion and file not in found:
                self.unused[file.path] = f"it is not a series of images with desc-{wanted}"
        return found or series

    def for_atlas(self, files: list[BidsFile]) -> tuple[AtlasFiles, list[BidsFile]]:
        return self._series(files) if is_extracted(files[0]) else self._images(files)

    def runs(self, files: list[BidsFile], atlas: AtlasFiles) -> tuple[AtlasFiles, list[BidsFile]]:
        """Choose one file for each run of an analysis, and the atlas in their space."""
        placement.refuse_hidden_sessions(self.misplaced, files, self.folder, self.plan.selection)
        space, extracted = self.plan.selection.space, is_extracted(files[0])
        fitting = None if extracted else spaces.fitting_spaces(atlas, space)
        files = spaces.one_per_run(files, spaces.allowed_spaces(files, space, fitting), self.unused)
        if extracted or sounds_cleaned(_desc(files[0])):
            joined = [file for file in files if _joins_runs(file, files)]
            self.unused |= {file.path: JOINS_RUNS for file in joined}
            files = [file for file in files if file not in joined]
        if extracted and atlas.kind == "names":
            atlas = named_atlas(files[0], self.plan.root, self.plan.regions)
        return atlas, files

    def in_time_order(self, sessions: list[str]) -> tuple[list[str], str]:
        tops = (self.plan.root, self.plan.bids_dir)
        datasets = dict.fromkeys(found for top in tops for found in dataset.with_raw_dataset(top))
        return in_time_order(sessions, [top / self.folder.name for top in datasets])

    def scan(self, file: BidsFile, atlas: AtlasFiles) -> Scan:
        return bids_scan(file, self.files, self.plan.root, atlas.name, self.plan.selection.tr)

    def lost(self, used: list[BidsFile]) -> set[str]:
        """The selected runs that left other files, but none that can be used."""
        seen = [acquisition(file.entities) for file in used]
        kind = names.analysis_entities(seen[0])
        traces = [
            file
            for file in self.files
            if file.suffix in ("bold", "timeseries", "regressors")
            and names.analysis_entities(acquisition(file.entities)) == kind
            # A sidecar that runs inherit, or a table that joins them, is not a run.
            and not any(acquisition(file.entities).items() <= run.items() for run in seen)
        ]
        selected = select([*used, *traces], self.plan.selection, {})
        return {names.stem(acquisition(file.entities)) for file in selected if file in traces}

    def _images(self, files: list[BidsFile]) -> tuple[AtlasFiles, list[BidsFile]]:
        atlas = resolve_atlas(self.plan.regions)
        needed = "den-91k CIFTI, GIFTI or NIfTI" if atlas.suits(surface=True) else "NIfTI"
        needed = needed if atlas.suits(surface=False) else "CIFTI or GIFTI"
        combined = [_entities_without_echo(file) for file in files if "echo" not in file.entities]
        for file in files:
            if not atlas.suits(is_surface(file.path)):
                self.unused[file.path] = f"the atlas needs {needed} runs"
            elif atlas.built_in and file.entities.get("den") in ("170k", "59k", "164k"):
                self.unused[file.path] = "the atlas is not built in for a mesh so fine"
            elif file.entities.get("part", "mag") != "mag":
                self.unused[file.path] = "it is not a magnitude image"
            elif _is_native_echo(file) and _entities_without_echo(file) in combined:
                self.unused[file.path] = "it is a single echo, and the combined run is used"
        if not (kept := [file for file in files if file.path not in self.unused]):
            raise InputError(
                f"{files[0].path.parent} has no {needed} run for atlas {atlas.name}. {WHAT_SUITS}"
            )
        return atlas, kept

    def _series(self, files: list[BidsFile]) -> tuple[AtlasFiles, list[BidsFile]]:
        regions, where = self.plan.regions, files[0].path.parent
        if regions.map or regions.voxelwise:
            option = "--map" if regions.map else "--voxelwise"
            raise InputError(f"{option} needs images, but {where} has series. Drop it.")
        supplied = resolve_atlas(regions) if regions.atlas and is_path(regions.atlas) else None
        label = _choose_atlas(files, supplied, regions.atlas)
        for file in files:
            if atlas_label(file.entities) != label:
                self.unused[file.path] = f"atlas {label} is used"
        kept = [file for file in files if file.path not in self.unused]
        cleanings = sorted(set(map(_desc, kept)))
        if len(cleanings) > 1:
            raise InputError(
                f"{where} has series cleaned in several ways: {listing(cleanings)}. "
                f"Pick one, as with --bold-desc {cleanings[-1]}."
            )
        return replace(supplied or AtlasFiles(label, "names"), name=names.as_label(label)), kept


def _joins_runs(file: BidsFile, files: list[BidsFile]) -> bool:
    """Whether XCP-D's --combine-runs made this file, which it names without run and dir.

    Beside a single run, or runs numbered from 2, the name leaves a doubt that the numbers settle.
    """
    parts = [other for other in files if names.adds_run(other.entities, file.entities)]
    if len(parts) < 2 or not any(names.same_label("1", p.entities.get("run", "1")) for p in parts):
        return False
    if stamp(file.path).size < max(stamp(part.path).size for part in parts) * 1.1:
        _log.warning(
            f"{file.path.name} is not used: by its name it joins the session's other runs, though "
            "it is hardly larger than one. If it is a run of its own, give it a run number."
        )
    return True


def _choose_atlas(files: list[BidsFile], supplied: AtlasFiles | None, name: str | None) -> str:
    labels = sorted({atlas_label(file.entities) for file in files})
    if supplied and len(labels) == 1:
        return labels[0]
    wanted = supplied.name if supplied else name
    matching = [label for label in labels if not wanted or simplified(label) == simplified(wanted)]
    if len(matching) != 1:
        problem = f"no series of atlas {wanted}" if wanted else "series of several atlases"
        raise InputError(
            f"{files[0].path.parent} has {problem}. {suggestion(wanted or '', labels)} "
            "Name one with --atlas."
        )
    return matching[0]


def _desc(file: BidsFile) -> str:
    return file.entities.get("desc", "")


def _entities_without_echo(file: BidsFile) -> dict[str, str]:
    return names.without(names.analysis_entities(file.entities), "echo", "part")


def _is_native_echo(file: BidsFile) -> bool:
    return "echo" in file.entities and "space" not in file.entities
