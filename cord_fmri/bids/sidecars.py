"""JSON files: reading, writing, and the inheritance of sidecars."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cord_fmri.atomic import write_text
from cord_fmri.bids.names import BidsFile, parse
from cord_fmri.errors import InputError
from cord_fmri.stamps import stamp

MAX_BYTES = 16_000_000
# Outside these bounds a repetition time is in some other unit than seconds.
SHORTEST_TR, LONGEST_TR = 0.01, 60.0


def read_json(path: Path) -> dict[str, Any]:
    if (size := stamp(path).size) > MAX_BYTES:
        raise InputError(
            f"{path} has {size / 1e6:.0f} MB, past the limit of {MAX_BYTES / 1e6:.0f} MB for a "
            "JSON file. Check that it is the right file."
        )
    try:
        # Only names and numbers are used, so a stray accent in another encoding does no harm.
        stored = path.read_bytes()
        content = json.loads(stored.decode(json.detect_encoding(stored), "replace"))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid JSON ({error}). Correct it, or fetch it "
            "with `datalad get` if it is a placeholder."
        ) from None
    if not isinstance(content, dict):
        raise InputError(f'{path} must hold names and values, as in {{"Name": 1}}. Correct it.')
    return content


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(_plain(content), indent=2, allow_nan=False) + "\n")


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
        for sidecar in sorted(sidecars, key=lambda one: (len(one.entities), one.path)):
            metadata |= {name.lower(): value for name, value in read_json(sidecar.path).items()}
    return metadata


def repetition_time(metadata: Mapping[str, Any], path: Path) -> float:
    stated = metadata.get("repetitiontime", metadata.get("samplingfrequency"))
    if stated is None or stated == "TR":
        raise InputError(
            f"No sidecar gives the repetition time of {path}, and image headers are too often "
            'wrong to use. Add "RepetitionTime", in seconds, to its JSON sidecar.'
        )
    try:
        seconds = float(str(stated)) ** (1 if "repetitiontime" in metadata else -1)
    except (ValueError, ArithmeticError):
        seconds = math.nan
    if not SHORTEST_TR <= seconds <= LONGEST_TR:
        raise InputError(
            f"The sidecar of {path} gives {stated!r:.40} for its timing. Set RepetitionTime to "
            f"a number of seconds from {SHORTEST_TR} to {LONGEST_TR:.0f}, such as 2.0."
        )
    return seconds


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
