"""Write the Boutiques descriptor from the command's parser: `python containers/descriptor.py`."""

import argparse
import json
from pathlib import Path
from typing import Any

from cord_fmri import __version__
from cord_fmri.cli import values
from cord_fmri.cli.arguments import build_parser

DESCRIPTOR = Path(__file__).with_name("cord_fmri.json")
# The platform that reads the descriptor does the scheduling.
LEFT_OUT = ("help", "version", "worker", "worker_args")
# Boutiques requires a File to exist beforehand.
CREATED = ("out_dir", "work_dir")
RANGES: dict[Any, dict[str, Any]] = {
    values.positive_int: {"integer": True, "minimum": 1},
    values.non_negative_int: {"integer": True, "minimum": 0},
    values.positive_float: {"minimum": 0, "exclusive-minimum": True},
    values.non_negative_float: {"minimum": 0},
    values.fraction: {"minimum": 0, "maximum": 1},
}


def described(action: argparse.Action) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "id": action.dest,
        "name": action.dest.replace("_", " "),
        "description": action.help,
        "type": "String",
        "value-key": f"[{action.dest.upper()}]",
        "optional": bool(action.option_strings),
    }
    if flags := [flag for flag in action.option_strings if flag.startswith("--")]:
        entry["command-line-flag"] = flags[0]
    if action.nargs == 0:
        entry["type"] = "Flag"
    elif action.nargs == "+":
        entry["list"] = True
    elif action.choices:
        entry["value-choices"] = list(action.choices)
    elif action.type in RANGES:
        entry |= {"type": "Number", **RANGES[action.type]}
    elif action.type is Path and action.dest not in CREATED:
        entry["type"] = "File"
    return entry


def descriptor() -> dict[str, Any]:
    parser = build_parser()
    inputs = [described(action) for action in parser._actions if action.dest not in LEFT_OUT]
    threshold = {"id": "threshold", "name": "threshold", "members": ["alpha", "n_clusters"]}
    return {
        "name": parser.prog,
        "description": parser.description,
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join([parser.prog, *(entry["value-key"] for entry in inputs)]),
        "container-image": {"type": "docker", "image": "cord_fmri", "entrypoint": True},
        "inputs": inputs,
        "groups": [threshold | {"mutually-exclusive": True}],
        "output-files": [{"id": "results", "name": "results", "path-template": "[OUT_DIR]"}],
        "error-codes": [
            {"code": 1, "description": "A subject failed, or nothing could be done"},
            {"code": 2, "description": "Wrong usage"},
        ],
        "tags": {"domain": ["neuroinformatics", "fmri"], "application-type": "bids"},
    }


if __name__ == "__main__":
    DESCRIPTOR.write_text(json.dumps(descriptor(), indent=2) + "\n", encoding="utf-8")
