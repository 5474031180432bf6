"""Turning a subject's rows in a scan list into the scans to analyse."""

import logging
import re
from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from cord_fmri.errors import InputError, listing
from cord_fmri.files.stamps import stamp
from cord_fmri.inputs import atlas_files, names, scans, spaces
from cord_fmri.inputs.atlas_files import SPHERES, WHAT_SUITS, AtlasFiles, resolve_atlas
from cord_fmri.inputs.names import BidsFile, is_image, sounds_cleaned
from cord_fmri.inputs.scan_list import ScanRow, read_scan_list, refuse_alike_labels
from cord_fmri.inputs.scans import Scan
from cord_fmri.inputs.sessions import AcqTime, by_date_or_name
from cord_fmri.inputs.settings import LONGEST_TR, SHORTEST_TR

if TYPE_CHECKING:
    from cord_fmri.inputs.plan import Plan

_UNNAMED_ATLAS = "custom"
_SECONDS = re.compile(r"([0-9]*[.,]?[0-9]+(?:e[-+]?[0-9]+)?)\s*(?:s|sec)?", re.IGNORECASE)

_log = logging.getLogger(__name__)


class ListedScans:
    """A subject's scans in a scan list. Only the selection options leave one out."""

    def __init__(self, plan: "Plan") -> None:
        self.plan, scan_list = plan, read_scan_list(plan.root)
        if fault := scan_list.faults.get(plan.subject):
            raise InputError(fault)
        self.rows = {row.path: row for row in scan_list.rows[plan.subject]}
        self.files: list[BidsFile] = [*scan_list.missed.get(plan.subject, [])]  # rows with no path

    def candidates(self) -> list[BidsFile]:
        return list(self.rows.values())

    def for_atlas(self, files: list[BidsFile]) -> tuple[AtlasFiles, list[BidsFile]]:
        rows = [self.rows[file.path] for file in files]
        self._refuse_mixture(rows, "an image", lambda row: is_image(row.path))
        if is_image(files[0].path):
            return resolve_atlas(self.plan.regions), files
        return self._atlas_of_series(files), files

    def runs(self, files: list[BidsFile], atlas: AtlasFiles) -> tuple[AtlasFiles, list[BidsFile]]:
        rows = [self.rows[file.path] for file in files]
        self._refuse_mixture(rows, "a session", lambda row: row.session)
        self._refuse_mixture(rows, "confounds", lambda row: row.confounds or is_image(row.path))
        for column in ("session", "task"):
            refuse_alike_labels(rows, column, self.plan.root)
        for first, row in names.clashes(rows, lambda row: names.entities_key(row.entities)):
            raise InputError(
                f"{self.plan.root} has {names.stem(row.entities)} on both line {first.line} "
                f"and line {row.line}. Tell the scans apart in a column session, run or task."
            )
        return atlas, files

    def in_time_order(self, sessions: list[str]) -> tuple[list[str], str]:
        typed, times = {}, []
        for row in (row for row in self.rows.values() if row.session in sessions):
            text = row.cells.get("session", "")
            # 1_10 and 2_1 would lose their order with their punctuation.
            typed[row.session] = text if re.search(r"[0-9][-_/ ][0-9]", text) else row.session
            is_date = re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text)
            if text and (date := row.cells.get("acq_time", text if is_date else "")):
                times.append(AcqTime(typed[row.session], date, self.plan.root))
        subject = f"In {self.plan.root}, subject {self.plan.subject}"
        order, ordered_by = by_date_or_name(list(typed.values()), [times], subject)
        return sorted(sessions, key=lambda label: order.index(typed[label])), ordered_by

    def scan(self, file: BidsFile, atlas: AtlasFiles) -> Scan:
        row = self.rows[file.path]
        try:
            return self._scan(row, atlas)
        except InputError as error:
            raise InputError(f"{self.plan.root}, line {row.line}: {error}") from None

    def _scan(self, row: ScanRow, atlas: AtlasFiles) -> Scan:
        image, entities = is_image(row.path), scans.output_entities(row, atlas.name)
        source = scans.source_of(row.path, stamp(row.mask) if row.mask and image else None)
        seconds = self._repetition_time(row)
        if image and (space := self._space(row, atlas)):
            entities["space"] = names.as_label(space)
        if row.confounds:
            if sounds_cleaned(row.path.name):
                _log.warning(
                    f"By its name {row.path.name} is already cleaned, and regressing its confounds "
                    "out again can put noise back. With --denoise none they only censor volumes."
                )
            sidecar = row.confounds.with_suffix(".json")
            described = stamp(sidecar) if sidecar.exists() else None
            return Scan(entities, source, seconds, stamp(row.confounds), described)
        named, root = _in_derivatives(row)
        # XCP-D's or giga_connectome's file is described by what lies beside it.
        if named and root and (named.is_extracted or sounds_cleaned(row.path.name)):
            scan = scans.bids_scan(named, names.files_in(row.path.parent), root, "", seconds)
            if scan.cleaned:
                return replace(scan, entities=entities, source=source, repetition_time=seconds)
        if row.extension.lower() == ".mat":
            from cord_fmri.tabular.arrays import is_raw_conn_file  # late: it imports pandas

            return Scan(entities, source, seconds, cleaned=not is_raw_conn_file(row.path))
        return Scan(entities, source, seconds, cleaned=not image)

    def _atlas_of_series(self, files: list[BidsFile]) -> AtlasFiles:
        regions = self.plan.regions
        if wanted := regions.atlas:
            is_ours = atlas_files.built_in_atlas(wanted, regions.radius)
            if atlas_files.is_path(wanted) or is_ours or get_close_matches(wanted.title(), SPHERES):
                return resolve_atlas(regions)  # which refuses a mistyped name
            return AtlasFiles(names.as_label(wanted) or _UNNAMED_ATLAS, "names")
        found = filter(None, (names.parse(file.path) for file in files))
        labels = {names.atlas_label(file.entities) for file in found} - {""}
        if len(labels) > 1:
            raise InputError(
                f"{self.plan.root} lists series of several atlases for subject "
                f"{self.plan.subject}: {listing(sorted(labels))}. Make a list for each."
            )
        named, root = _in_derivatives(files[0])
        if named and root and named.is_extracted:
            return atlas_files.series_atlas(named, root, regions)
        return atlas_files.atlas_by_label("".join(labels) or _UNNAMED_ATLAS, regions)

    def _repetition_time(self, row: ScanRow) -> float:
        """Take the TR from the list, or else the scan's sidecar, or else --tr."""
        if text := row.cells.get("tr"):
            match = _SECONDS.fullmatch(text)
            seconds = float(match[1].replace(",", ".")) if match else 0
            if not SHORTEST_TR <= seconds <= LONGEST_TR:
                raise InputError(f"Its tr is {text[:40]!r}. Give it in seconds, such as 2.0.")
            return seconds
        named, root = _in_derivatives(row)
        if named and root:
            metadata = scans.bids_metadata(named, names.files_in(row.path.parent), root)
        else:
            sidecar = row.path.with_name(f"{names.base_name(row.path)}.json")
            metadata = scans.read_sidecar(sidecar) if sidecar.exists() else {}
        return scans.repetition_time(metadata, row.path, self.plan.selection.tr)

    def _space(self, row: ScanRow, atlas: AtlasFiles) -> str | None:
        """Give an image's space, which is checked against the atlas's if its name states it."""
        if not atlas.suits(names.is_surface(row.path)):
            raise InputError(f"{row.path.name} does not suit atlas {atlas.name}. {WHAT_SUITS}")
        wanted, named = self.plan.selection.space, names.parse(row.path)
        if named and "space" in named.entities:
            return spaces.allowed_spaces([named], wanted, atlas.spaces(wanted))[0]
        return wanted

    def _refuse_mixture(
        self, rows: list[ScanRow], what: str, has: Callable[[ScanRow], object]
    ) -> None:
        lines = {bool(has(row)): row.line for row in reversed(rows)}
        if len(lines) > 1:
            raise InputError(
                f"{self.plan.root} gives {what} on line {lines[True]} but not on line "
                f"{lines[False]}, both for subject {self.plan.subject}. Make the rows alike."
            )


def _in_derivatives(file: BidsFile) -> tuple[BidsFile | None, Path | None]:
    """Parse a listed file's BIDS name, and find its dataset's root. Either may be None."""
    named = names.parse(file.path)
    place = names.func_folder(named.entities).parts if named and "sub" in named.entities else ()
    is_in_place = place and file.path.parent.parts[-len(place) :] == place
    return named, file.path.parents[len(place)] if is_in_place else None
