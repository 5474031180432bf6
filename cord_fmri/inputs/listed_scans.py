"""Turning a subject's rows in a scan list into the scans to analyse."""

import logging
import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cord_fmri.errors import InputError, listing
from cord_fmri.files.stamps import stamp
from cord_fmri.inputs import names, sidecars, spaces
from cord_fmri.inputs.atlas_files import (
    SPHERES,
    WHAT_SUITS,
    AtlasFiles,
    atlas_label,
    built_in_atlas,
    is_path,
    resolve_atlas,
)
from cord_fmri.inputs.filters import select
from cord_fmri.inputs.kinds import is_extracted, is_image, is_surface, sounds_cleaned
from cord_fmri.inputs.names import BidsFile
from cord_fmri.inputs.scan_list import ScanRow, read_scan_list, refuse_alike_labels
from cord_fmri.inputs.scans import Scan, bids_scan, output_entities, source_of
from cord_fmri.inputs.series_atlas import atlas_by_label, named_atlas
from cord_fmri.inputs.sessions import AcqTime, by_date_or_name
from cord_fmri.tabular.matlab import is_raw_conn_file

if TYPE_CHECKING:
    from cord_fmri.inputs.plan import Plan

UNNAMED_ATLAS = "custom"
_SECONDS = re.compile(r"([0-9]*[.,]?[0-9]+(?:e[-+]?[0-9]+)?)\s*(?:s|sec)?", re.IGNORECASE)

_log = logging.getLogger(__name__)


class ListedScans:
    """A subject's scans in a scan list. Only the selection options leave one out."""

    def __init__(self, plan: "Plan") -> None:
        self.plan, scan_list = plan, read_scan_list(plan.root)
        if fault := scan_list.faults.get(plan.subject):
            raise InputError(fault)
        self.rows = {row.path: row for row in scan_list.rows[plan.subject]}
        self.missed = scan_list.missed.get(plan.subject, [])

    def candidates(self) -> list[BidsFile]:
        return list(self.rows.values())

    def for_atlas(self, files: list[BidsFile]) -> tuple[AtlasFiles, list[BidsFile]]:
        self._refuse_mixture(files, "an image", [is_image(file.path) for file in files])
        if is_image(files[0].path):
            return resolve_atlas(self.plan.regions), files
        if self.plan.regions.map or self.plan.regions.voxelwise:
            option = "--map" if self.plan.regions.map else "--voxelwise"
            raise InputError(f"{option} needs images, but {self.plan.root} lists series.")
        return self._atlas_of_series(files), files

    def runs(self, files: list[BidsFile], atlas: AtlasFiles) -> tuple[AtlasFiles, list[BidsFile]]:
        rows = [self.rows[file.path] for file in files]
        self._refuse_mixture(files, "a session", ["ses" in row.entities for row in rows])
        if not is_image(rows[0].path):
            self._refuse_mixture(files, "confounds", [row.confounds is not None for row in rows])
        for column in ("session", "task"):
            refuse_alike_labels(rows, column, self.plan.root)
        self._refuse_repeats(rows)
        return atlas, files

    def in_time_order(self, sessions: list[str]) -> tuple[list[str], str]:
        # By the names as typed, since 1_10 and 2_1 lose their order with their punctuation.
        rows = [row for row in self.rows.values() if row.entities.get("ses", "") in sessions]
        typed = {row.entities.get("ses", ""): _typed_session(row) for row in rows}
        times = [
            AcqTime(typed[row.entities["ses"]], text, self.plan.root)
            for row in rows
            if "ses" in row.entities and (text := _date(row))
        ]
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
        image, entities = is_image(row.path), output_entities(row, atlas.name)
        source = source_of(row.path, stamp(row.mask) if row.mask and image else None)
        seconds = self._repetition_time(row)
        if image and (space := self._space(row, atlas)):
            entities["space"] = names.as_label(space)
        if not row.confounds:
            # XCP-D's or giga_connectome's file is described by what lies beside it.
            found = _in_derivatives(row)
            if found and (is_extracted(found.file) or sounds_cleaned(row.path.name)):
                scan = bids_scan(*found, UNNAMED_ATLAS, seconds)
                if scan.cleaned:
                    return replace(scan, entities=entities, source=source, repetition_time=seconds)
            return Scan(
                entities, source, seconds, cleaned=not (image or is_raw_conn_file(row.path))
            )
        if sounds_cleaned(row.path.name):
            _log.warning(
                f"By its name {row.path.name} is already cleaned, and regressing its confounds "
                "out again can put noise back. With --denoise none they only censor volumes."
            )
        sidecar = row.confounds.with_suffix(".json")
        described = stamp(sidecar) if sidecar.exists() else None
        return Scan(entities, source, seconds, stamp(row.confounds), described)

    def lost(self, used: list[BidsFile]) -> set[str]:
        """The selected scans whose rows have no path."""
        kind = names.analysis_entities(used[0].entities)
        rows = [row for row in self.missed if names.analysis_entities(row.entities) == kind]
        selected = select([*used, *rows], self.plan.selection, {})
        return {names.stem(row.entities) for row in selected if row in rows}

    def _atlas_of_series(self, files: list[BidsFile]) -> AtlasFiles:
        regions = self.plan.regions
        if wanted := regions.atlas:
            mistyped = get_close_matches(wanted.title(), SPHERES)
            if is_path(wanted) or built_in_atlas(wanted, regions.radius) or mistyped:
                return resolve_atlas(regions)
            return AtlasFiles(names.as_label(wanted) or UNNAMED_ATLAS, "names")
        named = [found for file in files if (found := names.parse(file.path))]
        labels = {atlas_label(file.entities) for file in named} - {""}
        if len(labels) > 1:
            raise InputError(
                f"{self.plan.root} lists series of several atlases for subject "
                f"{self.plan.subject}: {listing(sorted(labels))}. Make a list for each."
            )
        in_place = _in_derivatives(files[0]) if labels else None
        if in_place and is_extracted(in_place.file):
            return named_atlas(in_place.file, in_place.root, regions)
        return atlas_by_label(names.as_label("".join(labels)) or UNNAMED_ATLAS, regions)

    def _repetition_time(self, row: ScanRow) -> float:
        """Take the TR from the list, or else the scan's sidecar, or else --tr."""
        if text := row.cells.get("tr"):
            match = _SECONDS.fullmatch(text)
            seconds = float(match[1].replace(",", ".")) if match else 0
            if not sidecars.SHORTEST_TR <= seconds <= sidecars.LONGEST_TR:
                raise InputError(f"Its tr is {text[:40]!r}. Give it in seconds, such as 2.0.")
            return seconds
        sidecar = row.path.with_name(
            re.sub(r"(\.([dp]tseries|func))?\.\w+(\.gz)?$", "", row.path.name) + ".json"
        )
        if found := _in_derivatives(row):
            metadata = sidecars.with_timing(*found)
        else:
            metadata = sidecars.read_sidecar(sidecar) if sidecar.exists() else {}
        if not (sidecars.states_timing(metadata) or self.plan.selection.tr):
            raise InputError(
                f"Nothing gives the repetition time of {row.path.name}. "
                "Give it in seconds, in a column tr or with --tr."
            )
        return sidecars.repetition_time(metadata, row.path, self.plan.selection.tr)

    def _space(self, row: ScanRow, atlas: AtlasFiles) -> str | None:
        """The image's space, which is checked against the atlas's where its name states it."""
        if not atlas.suits(is_surface(row.path)):
            raise InputError(f"{row.path.name} does not suit atlas {atlas.name}. {WHAT_SUITS}")
        wanted, named = self.plan.selection.space, names.parse(row.path)
        if named and "space" in named.entities:
            return spaces.allowed_spaces([named], wanted, spaces.fitting_spaces(atlas, wanted))[0]
        return wanted

    def _refuse_mixture(self, files: list[BidsFile], what: str, present: list[bool]) -> None:
        if len(set(present)) > 1:
            lines = [self.rows[files[present.index(flag)].path].line for flag in (True, False)]
            raise InputError(
                f"{self.plan.root} gives {what} on line {lines[0]} but not on line {lines[1]}, "
                f"both for subject {self.plan.subject}. Make a subject's rows alike."
            )

    def _refuse_repeats(self, rows: list[ScanRow]) -> None:
        first_rows: dict[object, ScanRow] = {}
        for row in rows:
            if (first := first_rows.setdefault(names.entities_key(row.entities), row)) is not row:
                raise InputError(
                    f"{self.plan.root} has {names.stem(row.entities)} on both line {first.line} "
                    f"and line {row.line}. Tell the scans apart in a column session, run or task."
                )


def _typed_session(row: ScanRow) -> str:
    text = row.cells.get("session", "")
    return text if re.search(r"[0-9][-_/ ][0-9]", text) else row.entities.get("ses", "")


def _date(row: ScanRow) -> str | None:
    """A scan's acq_time, or its session if that is named by a date such as 2020-01-31."""
    named = re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", row.cells["session"])
    return row.cells.get("acq_time") or (named[0] if named else None)


class _InDerivatives(NamedTuple):
    """A listed file that also lies where BIDS would have it."""

    file: BidsFile
    neighbours: list[BidsFile]
    root: Path


def _in_derivatives(file: BidsFile) -> _InDerivatives | None:
    named = names.parse(file.path)
    if named and "sub" in named.entities:
        place = names.func_folder(named.entities).parts
        if file.path.parent.parts[-len(place) :] == place:
            root = file.path.parents[len(place)]
            return _InDerivatives(named, names.files_in(file.path.parent), root)
    return None
