"""Write the Boutiques descriptor from the command's parser: `python containers/descriptor.py`."""

import argparse
import json
from pathlib import Path
from typing import Any

from cord_fmri import __version__
from cord_fmri.cli import values
from cord_fmri.cli.options import build_parser

DESCRIPTOR = Path(__file__).with_name("cord_fmri.json")
LEFT_OUT = ("help", "version", "worker")
# Boutiques mounts only inputs of the type File. These take a name or a path, so each gets two.
NAME_OR_FILE = {
    "atlas": "a coordinate table, a label image or a dlabel file; the table beside an image is "
    "not mounted with it, so give that as the atlas table",
    "template": "the *_template.npz that a group level wrote",
    "map": "a label file of networks",
}
FOLDERS_TO_MAKE = ("out_dir", "work_dir")
RANGES: dict[Any, dict[str, Any]] = {
    values.positive_int: {"integer": True, "minimum": 1},
    values.non_negative_int: {"integer": True, "minimum": 0},
    values.positive_float: {"minimum": 0, "exclusive-minimum": True},
    values.non_negative_float: {"minimum": 0},
    values.fraction: {"minimum": 0, "maximum": 1},
    values.probability: {"minimum": 0, "maximum": 1},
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
    elif isinstance(action.nargs, int):
        entry |= {"list": True, "min-list-entries": action.nargs, "max-list-entries": action.nargs}
    elif action.choices:
        entry["value-choices"] = list(action.choices)
    elif action.type in RANGES:
        entry |= {"type": "Number", **RANGES[action.type]}
    elif action.type is Path:
        entry["type"] = "File"
    if action.dest in FOLDERS_TO_MAKE:
        entry["description"] += "; it must exist, so that it can be mounted"
    if action.dest in NAME_OR_FILE:
        entry["description"] = f"a name: {action.help}. Give a file as the {action.dest} file"
    return entry


def as_file(entry: dict[str, Any]) -> dict[str, Any]:
    return entry | {
        "id": f"{entry['id']}_file",
        "name": f"{entry['name']} file",
        "description": NAME_OR_FILE[entry["id"]],
        "type": "File",
        "value-key": entry["value-key"].replace("]", "_FILE]"),
    }


def descriptor() -> dict[str, Any]:
    parser = build_parser()
    inputs = [described(action) for action in parser._actions if action.dest not in LEFT_OUT]
    inputs += [as_file(entry) for entry in inputs if entry["id"] in NAME_OR_FILE]
    alternatives = {f"one_{name}": [name, f"{name}_file"] for name in NAME_OR_FILE}
    alternatives["threshold"] = ["alpha", "n_clusters"]
    groups = [
        {"id": name, "name": name.replace("_", " "), "members": members, "mutually-exclusive": True}
        for name, members in alternatives.items()
    ]
    return {
        "name": parser.prog,
        "description": parser.description,
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join([parser.prog, *(entry["value-key"] for entry in inputs)]),
        "container-image": {"type": "docker", "image": "cord_fmri", "entrypoint": True},
        "inputs": inputs,
        "groups": groups,
        "output-files": [{"id": "results", "name": "results", "path-template": "[OUT_DIR]"}],
        "error-codes": [
            {"code": 1, "description": "A subject failed, or nothing could be done"},
            {"code": 2, "description": "Wrong usage"},
        ],
        "tags": {"domain": ["neuroinformatics", "fmri"], "application-type": "bids"},
    }


if __name__ == "__main__":
    DESCRIPTOR.write_text(json.dumps(descriptor(), indent=2) + "\n", encoding="utf-8")
