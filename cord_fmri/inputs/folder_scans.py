"""Finding the scans to analyse in a subject's BIDS folder, and saying why others are not used."""

import logging
import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from cord_fmri.errors import InputError, counted, listing, suggestion
from cord_fmri.files.stamps import stamp
from cord_fmri.inputs import atlas_files, dataset, names, spaces
from cord_fmri.inputs.atlas_files import WHAT_SUITS, AtlasFiles, resolve_atlas, simplified
from cord_fmri.inputs.filters import select
from cord_fmri.inputs.names import PREPROCESSED, BidsFile, atlas_label
from cord_fmri.inputs.scans import JOINS_RUNS, Scan, bids_scan
from cord_fmri.inputs.sessions import in_time_order

if TYPE_CHECKING:
    from cord_fmri.inputs.plan import Plan

_log = logging.getLogger(__name__)


class FolderScans:
    """A subject's scans in derivatives. Files that are passed over go into the plan's `unused`."""

    def __init__(self, plan: "Plan") -> None:
        self.plan, self.folder = plan, plan.root / f"sub-{plan.subject}"
        self.files, self.misplaced = dataset.functional_files(plan.root, plan.subject)
        self._pass_over(self.misplaced, lambda _: "its name and its folder disagree")
        if paths := [file.path.relative_to(plan.root) for file in self.misplaced]:
            _log.warning(
                f"Not using {counted(len(paths), 'file')} whose name and folder disagree: "
                f"{listing(paths, 3)}. sub-X_ses-Y_... belongs in sub-X/ses-Y/func."
            )

    def candidates(self) -> list[BidsFile]:
        """List the images with the wanted desc, or else the extracted series."""
        wanted, offered = self.plan.selection.bold_desc, {file.image_desc for file in self.files}
        if self.plan.regions.map and wanted == PREPROCESSED and wanted not in offered:
            wanted = "denoised" if "denoised" in offered else wanted  # as XCP-D names its images
        descs = {desc for desc in offered if desc and names.same_label(wanted, desc)}
        found = [file for file in self.files if file.image_desc in descs]
        series = [file for file in self.files if file.is_extracted]
        if wanted != PREPROCESSED:
            offered |= {file.desc for file in series}
            series = [file for file in series if names.same_label(wanted, file.desc)]
            if not (found or series):
                raise InputError(
                    f"{self.folder} has no scan with desc-{wanted}, which --bold-desc asks for. "
                    + suggestion(wanted, offered - {""})
                )
        if not (found or series):
            raise dataset.nothing_usable(self.folder, self.files)
        for file in self.files:
            is_companion = file.extension.endswith(".json") or file.entities.get("hemi") == "R"
            if file.suffix == "bold" and not is_companion and file.image_desc not in descs:
                self.plan.unused[file.path] = f"it is not a series of images with desc-{wanted}"
        return found or series

    def for_atlas(self, files: list[BidsFile]) -> tuple[AtlasFiles, list[BidsFile]]:
        return self._series(files) if files[0].is_extracted else self._images(files)

    def runs(self, files: list[BidsFile], atlas: AtlasFiles) -> tuple[AtlasFiles, list[BidsFile]]:
        """Choose one file for each run of an analysis, and the atlas in their space."""
        self._refuse_hidden_sessions(files)
        space, extracted = self.plan.selection.space, files[0].is_extracted
        allowed = spaces.allowed_spaces(files, space, None if extracted else atlas.spaces(space))
        files = spaces.one_per_run(files, allowed, self.plan.unused)
        if extracted or names.sounds_cleaned(files[0].desc):
            files = self._pass_over(files, lambda file: _joins_runs(file, files) and JOINS_RUNS)
        if extracted and atlas.kind == "names":
            atlas = atlas_files.series_atlas(files[0], self.plan.root, self.plan.regions)
        return atlas, files

    def in_time_order(self, sessions: list[str]) -> tuple[list[str], str]:
        tops = (self.plan.root, self.plan.settings.bids_dir)
        datasets = dict.fromkeys(found for top in tops for found in dataset.with_raw_dataset(top))
        return in_time_order(sessions, [top / self.folder.name for top in datasets])

    def scan(self, file: BidsFile, atlas: AtlasFiles) -> Scan:
        return bids_scan(file, self.files, self.plan.root, atlas.name, self.plan.selection.tr)

    def _pass_over(
        self, files: list[BidsFile], fault: Callable[[BidsFile], str | bool]
    ) -> list[BidsFile]:
        """Add each file for which `fault` gives a reason to `plan.unused`, and return the rest."""
        self.plan.unused |= {file.path: str(reason) for file in files if (reason := fault(file))}
        return [file for file in files if file.path not in self.plan.unused]

    def _images(self, files: list[BidsFile]) -> tuple[AtlasFiles, list[BidsFile]]:
        atlas = resolve_atlas(self.plan.regions)
        needed = "den-91k CIFTI, GIFTI or NIfTI" if atlas.suits(surface=True) else "NIfTI"
        needed = needed if atlas.suits(surface=False) else "CIFTI or GIFTI"
        combined = [_without_echo(file) for file in files if "echo" not in file.entities]

        def fault(file: BidsFile) -> str:
            if not atlas.suits(names.is_surface(file.path)):
                return f"the atlas needs {needed} runs"
            if atlas.built_in and file.entities.get("den") in ("170k", "59k", "164k"):
                return "the atlas is not built in for a mesh so fine"
            if file.entities.get("part", "mag") != "mag":
                return "it is not a magnitude image"
            is_native_echo = "echo" in file.entities and "space" not in file.entities
            is_spare = is_native_echo and _without_echo(file) in combined
            return "it is a single echo, and the combined run is used" if is_spare else ""

        if not (kept := self._pass_over(files, fault)):
            raise InputError(
                f"{files[0].path.parent} has no {needed} run for atlas {atlas.name}. {WHAT_SUITS}"
            )
        return atlas, kept

    def _series(self, files: list[BidsFile]) -> tuple[AtlasFiles, list[BidsFile]]:
        name, where = self.plan.regions.atlas or "", files[0].path.parent
        supplied = resolve_atlas(self.plan.regions) if atlas_files.is_path(name) else None
        labels = matching = sorted({atlas_label(file.entities) for file in files})
        wanted = supplied.name if supplied else name
        if wanted and not (supplied and len(labels) == 1):
            matching = [label for label in labels if simplified(label) == simplified(wanted)]
        if len(matching) != 1:
            problem = f"no series of atlas {wanted}" if wanted else "series of several atlases"
            raise InputError(
                f"{where} has {problem}. {suggestion(wanted, labels)} Name one with --atlas."
            )
        (label,) = matching
        kept = self._pass_over(
            files, lambda file: atlas_label(file.entities) != label and f"atlas {label} is used"
        )
        if len(cleanings := sorted({file.desc for file in kept})) > 1:
            raise InputError(
                f"{where} has series cleaned in several ways: {listing(cleanings)}. "
                f"Pick one, as with --bold-desc {cleanings[-1]}."
            )
        return replace(supplied or AtlasFiles(label, "names"), name=names.as_label(label)), kept

    def _refuse_hidden_sessions(self, used: list[BidsFile]) -> None:
        """Refuse a misplaced scan whose session has no other, or a retest might be clustered."""
        subject, present = self.plan.subject, {names.label_key(file.session) for file in used}
        for file in self.misplaced:
            if not (file.image_desc or file.is_extracted) or file.analysis != used[0].analysis:
                continue
            # The file's session is its folder's, or its name's unless that has another subject.
            top = file.path.relative_to(self.folder).parts[0]
            labels = re.findall(r"(?i)^ses(?:sion)?[-_ ]?(.+)", top)
            if file.session and names.same_label(file.entities.get("sub", ""), subject):
                labels.append(file.session)
            for label in labels:
                moved = replace(file, entities={**file.entities, "sub": subject, "ses": label})
                is_absent = names.label_key(label) not in present
                if is_absent and moved in select([*used, moved], self.plan.selection, {}):
                    raise InputError(
                        f"{file.path} does not lie where its name says, and without it ses-{label} "
                        "has no scan. Rename or move it, so that sub-X_ses-Y_... lies in "
                        "sub-X/ses-Y/func, or name the other sessions with --session-label."
                    )


def _joins_runs(file: BidsFile, files: list[BidsFile]) -> bool:
    """Tell whether XCP-D's --combine-runs made this file, which it names without run and dir.

    Beside a single run, or runs numbered from 2, the name is ambiguous: `signals.copies` decides.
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


def _without_echo(file: BidsFile) -> dict[str, str]:
    return names.without(names.analysis_entities(file.entities), "echo", "part")
