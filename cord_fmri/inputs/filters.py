"""Keeping the files that the selection options ask for."""

from pathlib import Path

from cord_fmri.errors import InputError, suggestion
from cord_fmri.files.json_files import read_json
from cord_fmri.inputs.names import BidsFile, find_label
from cord_fmri.inputs.settings import Selection

# pybids' long names of entities, whose short ones are their first three letters.
_LONG_NAMES = ("subject", "session", "acquisition", "reconstruction", "direction", "resolution")
_SHORT_NAMES = {name: name[:3] for name in (*_LONG_NAMES, "density", "segmentation")}
_SHORT_NAMES |= {"ceagent": "ce", "description": "desc"}
_NOT_ENTITIES = ("datatype", "suffix", "extension")


class NoMatchError(InputError):
    """The error raised when the selection options leave a subject no scan."""


def read_filter_file(path: Path) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """Read the "bold" query of an fMRIPrep filter file, or a file that is just such a query."""
    content = {name.lower(): value for name, value in read_json(path).items()}
    top_level = {name: value for name, value in content.items() if not isinstance(value, dict)}
    query = content.get("bold", top_level)
    if not isinstance(query, dict) or not query:
        raise InputError(
            f'{path} has no filter for BOLD runs. Write one as {{"bold": {{"run": [1, 2]}}}}.'
        )
    filters = []
    for name, value in query.items():
        key = _SHORT_NAMES.get(name.lower(), name.lower())
        labels = value if isinstance(value, list) else [value]
        if not all(label is None or type(label) in (str, int) for label in labels):
            raise InputError(
                f'{path} gives {value!r:.40} for "{name}". Give a label, a list of labels, '
                'null for files without this entity, or "*" for files with it.'
            )
        if key not in _NOT_ENTITIES:
            texts = ["" if label is None else str(label) for label in labels]
            # To fMRIPrep these are the echoes to combine, and the result has no echo entity.
            if key == "echo":
                texts.append("")
            filters.append((key, tuple(text.removeprefix(f"{key}-") for text in texts)))
    return tuple(filters)


def select(files: list[BidsFile], selection: Selection, unused: dict[Path, str]) -> list[BidsFile]:
    """Keep the selected files. The others are added to `unused`, with the reason."""
    subject = f"sub-{files[0].entities['sub']}"
    rules = [("--task-id", "task", selection.tasks), ("--session-label", "ses", selection.sessions)]
    rules += [("--bids-filter-file", key, labels) for key, labels in selection.filters]
    for option, key, wanted in rules:
        if not wanted:
            continue
        known = [file.entities[key] for file in files if key in file.entities]
        allowed = {find_label(label, known) if label else "" for label in wanted}
        if "*" in wanted:
            allowed |= set(known)
        dropped = [file for file in files if file.entities.get(key, "") not in allowed]
        if len(dropped) == len(files):
            what = f"{key}-{wanted[0]}" if wanted[0] else f"no {key}"
            raise NoMatchError(
                f"{subject} has no run with {what}, which {option} asks for. "
                + suggestion(wanted[0], known)
            )
        unused |= {file.path: f"its {key} is left out by {option}" for file in dropped}
        files = [file for file in files if file.entities.get(key, "") in allowed]
    return files
