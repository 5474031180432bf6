"""Thresholds on the CORD distance."""

import math


def theory_alpha(p: int, n: float) -> float:
    """The threshold 2 sqrt(log p / n) for p variables and n independent samples."""
    return 2 * math.sqrt(math.log(p) / n)
