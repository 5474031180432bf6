"""BIDS sidecars: their inheritance, and the repetition time."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cord_fmri.errors import InputError
from cord_fmri.files.json_files import read_json
from cord_fmri.inputs.names import BidsFile, acquisition, parse

# Outside these bounds a repetition time is in some other unit than seconds.
SHORTEST_TR, LONGEST_TR = 0.01, 60.0


def read_sidecar(path: Path) -> dict[str, Any]:
    """A sidecar's metadata, with names in lower case."""
    return {name.lower(): value for name, value in read_json(path).items()}


def inherited(file: BidsFile, root: Path) -> dict[str, Any]:
    """The file's metadata, with names in lower case. Nearer and more specific sidecars win."""
    metadata: dict[str, Any] = {}
    for level in reversed(file.path.relative_to(root).parents):
        sidecars = [
            sidecar
            for path in (root / level).glob("*.json")
            if (sidecar := parse(path))
            and sidecar.suffix == file.suffix
            and sidecar.entities.items() <= file.entities.items()
        ]
        for sidecar in sorted(sidecars, key=lambda found: (len(found.entities), found.path)):
            metadata |= read_sidecar(sidecar.path)
    return metadata


def with_timing(file: BidsFile, neighbours: Sequence[BidsFile], root: Path) -> dict[str, Any]:
    """The file's metadata, with the timing of another image of its scan if it states none.

    fMRIPrep up to 20.1 states none for a dtseries or for ICA-AROMA's image, and XCP-D may state it
    for the denoised image alone.
    """
    metadata = inherited(file, root)
    for other in neighbours:
        if states_timing(metadata):
            break
        if other.suffix == "bold" and acquisition(other.entities) == acquisition(file.entities):
            metadata = inherited(other, root) | metadata
    return metadata


def states_timing(metadata: Mapping[str, Any]) -> bool:
    return metadata.get("repetitiontime", metadata.get("samplingfrequency")) not in (None, "TR")


def repetition_time(metadata: Mapping[str, Any], path: Path, default: float | None) -> float:
    """The TR in seconds. `default` is --tr, which never overrules a sidecar."""
    if not states_timing(metadata):
        if default:
            return default
        raise InputError(
            f"No sidecar gives the repetition time of {path}, and image headers are too often "
            'wrong to use. Add "RepetitionTime", in seconds, to its JSON sidecar, or give --tr.'
        )
    stated = metadata.get("repetitiontime", metadata.get("samplingfrequency"))
    try:
        number = float(str(stated))
        seconds = number if "repetitiontime" in metadata else 1 / number
    except (ValueError, ArithmeticError):
        seconds = math.nan
    if not SHORTEST_TR <= seconds <= LONGEST_TR:
        raise InputError(
            f"The sidecar of {path} gives {stated!r:.40} for its timing. Set RepetitionTime to "
            f"a number of seconds from {SHORTEST_TR} to {LONGEST_TR:.0f}, such as 2.0."
        )
    return seconds
