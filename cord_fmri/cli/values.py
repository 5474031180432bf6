"""Argument parsing that the commands share. It imports no numerical library, to keep help quick."""

import argparse
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar

Number = TypeVar("Number", int, float)


class Parser(argparse.ArgumentParser):
    """Takes `--long_option` for `--long-option`."""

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


def _parse(
    text: str, kind: Callable[[str], Number], allowed: Callable[[Number], bool], wanted: str
) -> Number:
    try:
        value = kind(text)
        if math.isfinite(value) and allowed(value):
            return value
    except (ValueError, OverflowError):
        pass
    hint = "; write decimals with a point" if "," in text and kind is float else ""
    raise argparse.ArgumentTypeError(f"expected {wanted}, not {text!r}{hint}")


def positive_int(text: str) -> int:
    return _parse(text, int, lambda value: value > 0, "a whole number above 0")


def non_negative_int(text: str) -> int:
    return _parse(text, int, lambda value: value >= 0, "a whole number, 0 or more")


def positive_float(text: str) -> float:
    return _parse(text, float, lambda value: value > 0, "a number above 0")


def non_negative_float(text: str) -> float:
    return _parse(text, float, lambda value: value >= 0, "a number, 0 or more")


def fraction(text: str) -> float:
    return _parse(text, float, lambda value: 0 <= value <= 1, "a number from 0 to 1")


def probability(text: str) -> float:
    return _parse(text, float, lambda value: 0 < value < 1, "a number between 0 and 1")


def reference(text: str) -> tuple[str, str]:
    factor, _, level = (part.strip() for part in text.partition("="))
    if not factor or not level:
        raise argparse.ArgumentTypeError(f"expected COLUMN=LEVEL, as in arm=placebo, not {text!r}")
    return factor, level


def repetition_time(text: str) -> float:
    from cord_fmri.inputs.sidecars import LONGEST_TR, SHORTEST_TR

    wanted = f"seconds, from {SHORTEST_TR} to {LONGEST_TR:.0f}"
    return _parse(text, float, lambda value: SHORTEST_TR <= value <= LONGEST_TR, wanted)


def alpha(text: str) -> float | Literal["cv", "theory"]:
    if text.lower() == "cv":
        return "cv"
    if text.lower() == "theory":
        return "theory"
    return _parse(text, float, lambda value: value > 0, "cv, theory or a number above 0")
