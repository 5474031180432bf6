"""Reading and writing JSON files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cord_fmri.errors import InputError
from cord_fmri.files.atomic import write_bytes
from cord_fmri.files.stamps import stamp

MAX_BYTES = 16_000_000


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
    write_bytes(path, json_bytes(content))


def json_bytes(content: Mapping[str, Any]) -> bytes:
    """Indented JSON, with arrays as lists and null for numbers that are not finite."""
    text = json.dumps(dict(content), default=lambda array: array.tolist())
    return json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2).encode() + b"\n"
