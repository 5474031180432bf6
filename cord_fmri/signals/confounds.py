"""The regressors that a denoising strategy, or the user, asks of a confounds table."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Flags, Floats
from cord_fmri.errors import InputError, listing, suggestion
from cord_fmri.files.json_files import read_json
from cord_fmri.inputs.names import bare, column_name
from cord_fmri.inputs.settings import STRATEGIES
from cord_fmri.signals.checks import displacements
from cord_fmri.signals.motion import MOTION_COLUMNS, motion_headings, settled_motion
from cord_fmri.tabular.layout import Columns, refuse_repeated_columns
from cord_fmri.tabular.reading import numbers

TISSUE = ("white_matter", "csf")
FD_COLUMN = "framewise_displacement"
COMPONENTS_PER_TISSUE = 5
COMBINED_COMPONENTS = 6
# fMRIPrep finds CompCor components after a filter of this cutoff in Hz, so they cannot remove
# slower noise: its cosines have to be removed with them.
COMPCOR_HIGH_PASS = 1 / 128
_COSINE = re.compile(r"cosine_?\d+")
_CHANGE = re.compile(f"derivative1|dvars|rmsd|{FD_COLUMN}")


def _expanded(*names: str) -> list[str]:
    endings = ("", "_derivative1", "_power2", "_derivative1_power2")
    return [name + ending for name in names for ending in endings]


_STRATEGY_COLUMNS = {
    "simple": [*_expanded(*MOTION_COLUMNS), *TISSUE],
    "simple+gsr": [*_expanded(*MOTION_COLUMNS), *TISSUE, "global_signal"],
    "36P": _expanded(*MOTION_COLUMNS, *TISSUE, "global_signal"),
    "acompcor": [name + ending for name in MOTION_COLUMNS for ending in ("", "_derivative1")],
    "motion": list(MOTION_COLUMNS),
    "none": [],
}


class _UnavailableError(Exception):
    """A column that the table lacks and that cannot be derived."""


def lacks_cosines(names: Collection[str]) -> bool:
    """Whether there are CompCor components without the drifts that fMRIPrep took out of them."""
    return any("comp_cor" in name for name in names) and not any(map(_COSINE.fullmatch, names))


class Confounds:
    """A run's confounds under fMRIPrep's names. `source` names the table in messages.

    Columns become numbers when they are asked for, so that one which is not used cannot fail it.
    """

    def __init__(
        self, table: pd.DataFrame | Columns, source: str, sidecar: Path | None = None
    ) -> None:
        names = [column_name(str(heading).strip()) for heading in table]
        refuse_repeated_columns(names, source)
        self.table: dict[str, Any] = dict(zip(names, dict(table).values(), strict=True))
        self.source, self.sidecar, self.remark = source, sidecar, ""
        self.rows = max(map(len, self.table.values()), default=0)
        self._numbers: dict[str, Floats] = {}
        headings = motion_headings(self.table, source)
        # Units matter only for displacement, so fMRIPrep's own table needs no conversion.
        if headings and not (FD_COLUMN in names and MOTION_COLUMNS[0] in names):
            given = numbers(self.table, headings, source)
            motion, self.remark = settled_motion(given, headings, source)
            self._numbers = dict(zip(MOTION_COLUMNS, motion.T, strict=True))
        self.names = list(dict.fromkeys([*names, *self._numbers]))

    def regressors(self, strategy: str, patterns: Sequence[str] = ()) -> dict[str, Floats]:
        """The strategy's columns, then those that the user's names or patterns match."""
        try:
            found = self._columns(self._names_in(strategy))
        except _UnavailableError as cause:
            working = [other for other in STRATEGIES if self._allows(other)]
            raise InputError(
                f"{self.source} {cause}, which --denoise {strategy} needs. "
                f"These strategies would work: {listing(working)}."
                + (" With --denoise none, --confounds alone are removed." if patterns else "")
            ) from None
        for pattern in patterns:
            found |= self._matching(pattern)
        return found

    def displacement(self) -> Floats | None:
        """Framewise displacement in mm (Power et al. 2012), or None without motion estimates."""
        if {FD_COLUMN, *MOTION_COLUMNS}.isdisjoint(self.names):
            return None
        try:
            return self._column(FD_COLUMN)
        except _UnavailableError as cause:
            with suppress(_UnavailableError):
                return self._displacement_from_motion()
            raise InputError(
                f"{self.source} {cause}, which motion censoring needs. "
                "Correct the table, or turn censoring off with --fd-thresh 0."
            ) from None

    def unsteady(self) -> Flags:
        names = [name for name in self.names if bare(name).startswith("nonsteadystate")]
        self._convert(names)
        flags = [self._numbers[name] > 0 for name in names]
        return np.asarray(np.any([np.zeros(self.rows, dtype=bool), *flags], axis=0))

    def _allows(self, strategy: str) -> bool:
        try:
            self._columns(self._names_in(strategy))
        except (_UnavailableError, InputError):
            return False
        return True

    def _names_in(self, strategy: str) -> list[str]:
        return _STRATEGY_COLUMNS[strategy] + (self._components() if strategy == "acompcor" else [])

    def _matching(self, pattern: str) -> dict[str, Floats]:
        # A hyphen between brackets is a range; elsewhere it is spelled as in the headings.
        pieces = re.split(r"(\[.*?\])", pattern.lower())
        wanted = "".join(piece if piece[:1] == "[" else column_name(piece) for piece in pieces)
        matches = [name for name in self.names if name == wanted or fnmatchcase(name, wanted)]
        try:
            return self._columns(matches or [wanted])
        except _UnavailableError as cause:
            if matches:
                raise InputError(
                    f"{self.source} {cause}, which --confounds {pattern} asks for. "
                    "Correct the column, or leave it out."
                ) from None
            raise InputError(
                f"--confounds {pattern} matches no column of {self.source}. "
                + suggestion(wanted.strip("*"), self.names)
            ) from None

    def _columns(self, names: list[str]) -> dict[str, Floats]:
        if lacks_cosines(names):
            names = [*names, *filter(_COSINE.fullmatch, self.names)]
        self._convert(names)
        return {name: self._column(name) for name in names}

    def _convert(self, names: Sequence[str]) -> None:
        """Parse the named columns as numbers, together, so that they get the same decimal mark."""
        new = [name for name in names if name in self.names and name not in self._numbers]
        if new:
            self._numbers |= dict(zip(new, numbers(self.table, new, self.source).T, strict=True))

    def _column(self, name: str) -> Floats:
        if name not in self.names:
            return self._derived(name)
        self._convert([name])
        values = self._numbers[name].copy()
        if np.isnan(values[0]) and _CHANGE.search(name):
            values[0] = 0  # nothing comes before the first volume
        missing = np.isnan(values)
        if missing.any():
            raise _UnavailableError(
                f"has n/a in {missing.sum()} of {len(values)} rows (first in data row "
                f"{missing.argmax() + 1}) of column {name}"
            )
        if np.abs(values).max() > 1e30:
            raise _UnavailableError(f"has impossibly large values in column {name}")
        return values

    def _derived(self, name: str) -> Floats:
        if name.endswith("_power2"):
            return self._column(name.removesuffix("_power2")) ** 2
        if name.endswith("_derivative1"):
            base = self._column(name.removesuffix("_derivative1"))
            return np.diff(base, prepend=base[0])
        if name == FD_COLUMN:
            return self._displacement_from_motion()
        raise _UnavailableError(f"has no column {name}")

    def _displacement_from_motion(self) -> Floats:
        motion = np.column_stack(list(self._columns(list(MOTION_COLUMNS)).values()))
        return np.asarray(np.add(*displacements(motion)))

    def _components(self) -> list[str]:
        """Name five components each of white matter and CSF; else six of their joint mask."""
        described = read_json(self.sidecar) if self.sidecar else {}
        masks = {
            name.lower(): str(about.get("Mask")).lower()
            for name, about in described.items()
            if isinstance(about, dict)
        }
        # The prefix gives the mask, as in w_comp_cor_00. If all are a_, only the sidecar tells.
        by_prefix = {"w": "wm", "c": "csf", "a": "combined"}
        found: dict[str, list[str]] = {mask: [] for mask in by_prefix.values()}
        for name in sorted(self.names, key=lambda name: (len(name), name)):
            if name[1:].startswith("_comp_cor_") and name[0] in by_prefix:
                found.get(masks.get(name, by_prefix[name[0]]), []).append(name)
        if found["wm"] and found["csf"]:
            return found["wm"][:COMPONENTS_PER_TISSUE] + found["csf"][:COMPONENTS_PER_TISSUE]
        return found["combined"][:COMBINED_COMPONENTS] or ["a_comp_cor_00"]
