"""Argument parsing that the commands share. It imports no numerical library, to keep help quick."""

import argparse
import math
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from cord_fmri.inputs.settings import LONGEST_TR, SHORTEST_TR

Number = TypeVar("Number", int, float)


class Parser(argparse.ArgumentParser):
    """An argument parser that also accepts `--long_option` for `--long-option`."""

    def parse_known_args(  # type: ignore[override]
        self, args: Iterable[str] | None = None, namespace: Any = None
    ) -> tuple[argparse.Namespace, list[str]]:
        words = list(sys.argv[1:] if args is None else args)
        for place, word in enumerate(words):
            if word == "--":
                break
            if word.startswith("--"):
                name, equals, value = word.partition("=")
                words[place] = name.replace("_", "-") + equals + value
        return super().parse_known_args(words, namespace)


def _number(
    kind: Callable[[str], Number], allowed: Callable[[Number], bool], wanted: str
) -> Callable[[str], Number]:
    """Make the type of an option that takes some numbers. `wanted` says which."""

    def parse(text: str) -> Number:
        with suppress(ValueError, OverflowError):
            if math.isfinite(value := kind(text)) and allowed(value):
                return value
        hint = "; write decimals with a point" if "," in text and kind is float else ""
        raise argparse.ArgumentTypeError(f"expected {wanted}, not {text!r}{hint}")

    return parse


positive_int = _number(int, lambda value: value > 0, "a whole number above 0")
non_negative_int = _number(int, lambda value: value >= 0, "a whole number, 0 or more")
positive_float = _number(float, lambda value: value > 0, "a number above 0")
non_negative_float = _number(float, lambda value: value >= 0, "a number, 0 or more")
fraction = _number(float, lambda value: 0 <= value <= 1, "a number from 0 to 1")
probability = _number(float, lambda value: 0 < value < 1, "a number between 0 and 1")
_SECONDS = f"seconds, from {SHORTEST_TR} to {LONGEST_TR:.0f}"
repetition_time = _number(float, lambda value: SHORTEST_TR <= value <= LONGEST_TR, _SECONDS)
_threshold = _number(float, lambda value: value > 0, "cv, theory or a number above 0")


def alpha(text: str) -> float | str:
    return text.lower() if text.lower() in ("cv", "theory") else _threshold(text)


def dummy_scans(text: str) -> int | str:
    return "auto" if text.lower() == "auto" else non_negative_int(text)


def reference(text: str) -> tuple[str, str]:
    factor, _, level = (part.strip() for part in text.partition("="))
    if not factor or not level:
        raise argparse.ArgumentTypeError(f"expected COLUMN=LEVEL, as in arm=placebo, not {text!r}")
    return factor, level


def in_any_case(names: tuple[str, ...]) -> Callable[[str], str]:
    spelled = {name.lower(): name for name in names}
    return lambda text: spelled.get(text.lower(), text)
