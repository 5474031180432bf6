"""The command's options, given in Python as keywords."""

import re
from dataclasses import fields
from typing import Any, NoReturn

import numpy as np

from cord_fmri.cli import values
from cord_fmri.cli.arguments import parse, to_settings
from cord_fmri.cli.options import build_parser
from cord_fmri.errors import InputError, suggestion
from cord_fmri.inputs.settings import Cleaning, Fitting, Settings


class _Parser(values.Parser):
    def error(self, message: str) -> NoReturn:
        """Raise the command's usage error, with the options spelled as keywords."""
        message = re.sub(r"--([a-z-]+)", lambda flag: flag[1].replace("-", "_"), message)
        raise InputError(f"{message.removeprefix('argument ')}.")


def read_keywords(options: dict[str, Any], **others: Any) -> Settings:
    """Read the options with the command's own parser, so that both refuse the same."""
    known = [field.name for kind in (Cleaning, Fitting) for field in fields(kind)]
    known[known.index("confounds")] = "confound_columns"
    for name in options:
        if name not in known:
            raise InputError(f"analyse has no option {name!r}. {suggestion(name, known)}")
    words = [".", ".", "participant"]
    for name, value in (options | others).items():
        flag = "--confounds" if name == "confound_columns" else f"--{name}"
        given = [] if value is None else np.atleast_1d(np.array(value, object)).tolist()
        if name == "methods" and value is not None and not given:
            given = ["none"]
        if len(given) > 1 and flag not in ("--confounds", "--train_sessions", "--methods"):
            raise InputError(f"{name} takes one value, not {value!r}.")
        words += [f"{flag}={one}" for one in given]
    return to_settings(parse(words, build_parser(_Parser)))
