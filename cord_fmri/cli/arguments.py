"""Checking the command line of `cord_fmri`, and making settings of it."""

import argparse
import logging
import os
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from itertools import chain
from pathlib import Path
from typing import Any, cast

from cord_fmri.analysis.methods import CORD, TEMPLATE, chosen_methods
from cord_fmri.cli.options import build_parser
from cord_fmri.inputs.names import find_label, label_key, sounds_cleaned
from cord_fmri.inputs.settings import Cleaning, Hypothesis, Selection, Settings

_MEAN_CHANGE = "intercept"

_log = logging.getLogger(__name__)


def parse(
    argv: list[str] | None, parser: argparse.ArgumentParser | None = None
) -> argparse.Namespace:
    parser = parser or build_parser()
    arguments = parser.parse_args(argv)
    for conflict in chain(_conflicts(arguments), _unused(arguments), _untestable(arguments)):
        parser.error(conflict)
    return arguments


def to_settings(arguments: argparse.Namespace) -> Settings:
    from cord_fmri.inputs.atlas_files import absolute_atlas
    from cord_fmri.inputs.filters import read_filter_file

    given = {name: value for name, value in vars(arguments).items() if value is not None}
    given |= {name: _absolute(value) for name, value in given.items() if isinstance(value, Path)}
    given |= {name: absolute_atlas(given[name]) for name in ("atlas", "map") if name in given}
    desc = given.get("bold_desc", Selection.bold_desc).removeprefix("desc-")
    filter_file, space = given.get("bids_filter_file"), given.get("space")
    methods = chosen_methods(arguments.methods)
    given["model"], given["contrast"] = _model_and_contrast(arguments)
    given |= {
        "sessions": _labels(arguments.session_label, "ses"),
        "tasks": _labels(arguments.task_id, "task"),
        "space": space and space.removeprefix("space-").replace(":cohort-", "+"),
        "filters": read_filter_file(filter_file) if filter_file else (),
        "bold_desc": desc,
        "table": given.get("atlas_table"),
        "confounds": _words(arguments.confounds),
        "train_sessions": _labels(arguments.train_sessions, "ses"),
        "methods": None if methods == chosen_methods(None) else tuple(methods),
        "change": _labels(arguments.change, "ses"),
        "reference": tuple(arguments.reference or ()),
        "reports": not arguments.no_reports,
    }
    if arguments.template not in (None, "atlas", "none"):
        given["template"] = str(_absolute(Path(arguments.template)))
    if sounds_cleaned(desc) and not arguments.denoise:
        given |= _after_cleaning(desc, given["confounds"])
    given["bids_dir"] = _input_path(arguments.bids_dir)
    given["subjects"] = _labels(arguments.participant_label, "sub")
    return cast(Settings, _filled(Settings, given))


def _filled(kind: Any, given: dict[str, Any]) -> Any:
    """Make `Settings` and each of its parts from the options that are named as their fields."""
    own = {field.name: given[field.name] for field in fields(kind) if field.name in given}
    parts = {
        part.name: _filled(part.type, given) for part in fields(kind) if is_dataclass(part.type)
    }
    return kind(**own, **parts)


def _after_cleaning(desc: str, confounds: tuple[str, ...]) -> dict[str, Any]:
    """Give the defaults for cleaned images. Regressing motion out again would put noise back."""
    if not confounds and "aroma" in desc.lower():
        confounds = ("white_matter", "csf")  # ICA-AROMA leaves these to a later step
    chosen = " ".join(["--denoise none", *(["--confounds", *confounds] if confounds else [])])
    _log.warning(f"By their name desc-{desc} images are already cleaned, so this uses {chosen}.")
    return {"denoise": "none", "confounds": confounds}


def _model_and_contrast(arguments: argparse.Namespace) -> tuple[str | None, tuple[str, ...]]:
    """Take a missing --contrast from the model's only term, or --model from the contrasts."""
    contrast = tuple(dict.fromkeys(arguments.contrast or ()))
    if arguments.model:
        return arguments.model, contrast or (arguments.model.strip(),)
    if not contrast and arguments.change:
        contrast = (_MEAN_CHANGE,)
    terms = ["1" if term.lower() == _MEAN_CHANGE else term for term in contrast]
    return " + ".join(terms) or None, contrast


def _conflicts(arguments: argparse.Namespace) -> Iterator[str]:
    if arguments.worker is not None:
        yield "--worker is gone: submit to Slurm or Grid Engine with workflows/slurm/submit"
    if arguments.reports_only and (arguments.no_reports or arguments.dry_run):
        yield "--reports-only cannot go with --no-reports or --dry-run"
    if arguments.alpha is not None and arguments.n_clusters is not None:
        yield "--alpha and --n-clusters both set the threshold; give only one"
    if arguments.voxelwise and not arguments.atlas:
        yield "--voxelwise needs the region to divide: --atlas MASK.nii.gz"
    high_pass = Cleaning.high_pass if arguments.high_pass is None else arguments.high_pass
    if arguments.low_pass and arguments.low_pass <= high_pass:
        yield (
            f"--low-pass {arguments.low_pass:g} is not above --high-pass {high_pass:.3g}, so no "
            "frequency would be left; a usual band is --high-pass 0.01 --low-pass 0.1"
        )
    if _names_a_session_twice(arguments.session_label):
        yield "--session-label names a session twice, but none can be its own retest"
    sessions = _labels(arguments.session_label, "ses")
    for label in _labels(arguments.train_sessions, "ses"):
        if sessions and not find_label(label, sessions):
            yield f"--train-sessions names {label}, which --session-label leaves out"


def _unused(arguments: argparse.Namespace) -> Iterator[str]:
    """Refuse an option that none of the chosen methods would use."""
    has_template = arguments.template not in (None, "none")
    if arguments.voxelwise and has_template:
        yield "--template is for regions, and --voxelwise has none; drop one"
    if arguments.map and not arguments.atlas:
        for name in ("template", "alpha", "n_clusters"):
            if getattr(arguments, name):
                yield f"--{name.replace('_', '-')} is for regions, not for --map; add --atlas"
    if not (methods := arguments.methods):
        return
    if "none" in methods and len(set(methods)) > 1:
        yield "--methods none cannot go with a method"
    if arguments.template and not has_template and TEMPLATE in methods:
        yield f"--methods {TEMPLATE} cannot go with --template none"
    if has_template and TEMPLATE not in methods:
        yield f"--template has no effect unless --methods has {TEMPLATE}"
    if arguments.alpha is not None and CORD not in methods:
        yield f"--alpha has no effect unless --methods has {CORD}"
    if arguments.voxelwise and CORD not in methods:
        yield f"--voxelwise clusters with {CORD} alone; drop --methods"


def _untestable(arguments: argparse.Namespace) -> Iterator[str]:
    group_only = [field.name for field in fields(Hypothesis) if field.name != "random_seed"]
    given = [name for name in group_only if getattr(arguments, name)]
    if given and arguments.analysis_level != "group":
        yield f"--{given[0].replace('_', '-')} belongs to the group level, which is run afterwards"
    if arguments.model and not (arguments.contrast or re.fullmatch(r"\s*\w+\s*", arguments.model)):
        yield "--model needs --contrast, to say which of its terms to test"
    if not (arguments.model or arguments.contrast or arguments.change):
        for name in sorted({*given} - {"participants_file"}):
            yield f"--{name.replace('_', '-')} needs something to test: give --model and --contrast"
    if len(dict(arguments.reference or ())) < len(set(arguments.reference or ())):
        yield "--reference gives a column two levels"
    if _names_a_session_twice(arguments.change):
        yield "--change needs two different sessions"


def _names_a_session_twice(words: list[str] | None) -> bool:
    labels = [word.removeprefix("ses-") for word in _words(words)]
    return len(set(map(label_key, labels))) < len(labels)


def _absolute(path: Path) -> Path:
    return path.expanduser().resolve()


def _input_path(path: Path) -> Path:
    """Make BIDS_DIR absolute. A link to a scan list, or within a raw dataset, stays unresolved."""
    from cord_fmri.inputs.dataset import with_raw_dataset

    typed = Path(os.path.normpath(path.expanduser().absolute()))
    resolved = _absolute(path)
    if not resolved.is_dir():
        return _absolute(path.parent) / path.name
    in_dataset = len(with_raw_dataset(typed)) > 1 and typed.resolve() == resolved
    return typed if in_dataset else resolved


def _words(words: list[str] | None) -> tuple[str, ...]:
    """Split words that were given apart or joined by commas."""
    parts = (part.strip(" /") for word in words or () for part in word.split(","))
    return tuple(filter(None, parts))


def _labels(words: list[str] | None, key: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(label.removeprefix(f"{key}-") for label in _words(words)))
