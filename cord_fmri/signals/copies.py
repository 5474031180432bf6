"""Recognising one scan that is present twice: copied, rescaled, or joined to other runs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from cord_fmri.errors import InputError
from cord_fmri.inputs.names import adds_run
from cord_fmri.inputs.scans import JOINS_RUNS
from cord_fmri.signals.checks import agreement
from cord_fmri.signals.runs import Run

# A copy agrees this well from one volume to the next, even if it was cleaned in another way.
SAME_SCAN = 0.9
# XCP-D z-scores each voxel of the runs that it joins, which changes the regions' means more. Two
# real acquisitions stay below this too (benchmarks/bench_checks.py).
WITHIN_JOINED = 0.6
_REGIONS_TO_TELL = 10  # fewer, in a short filtered run, can agree that well by chance


def without_copies(runs: Sequence[Run]) -> list[Run]:
    """Skip a file that by its name and numbers joins others, and refuse any other copy.

    A copy would count twice in its session, or score a perfect retest.
    """
    joined = [
        not run.skipped and any(_joins(run, part) for part in runs if not part.skipped)
        for run in runs
    ]
    runs = [replace(r, skipped=JOINS_RUNS) if j else r for r, j in zip(runs, joined, strict=True)]
    for first, second in combinations([run for run in runs if not run.skipped], 2):
        shorter, longer = sorted((first.raw.values, second.raw.values), key=len)
        could_join = len(longer) > 1.5 * len(shorter) and shorter.shape[1] >= _REGIONS_TO_TELL
        if agreement(shorter, longer) > (WITHIN_JOINED if could_join else SAME_SCAN):
            raise InputError(
                f"{first.path} and {second.path} hold the same scan. Remove the copy, or leave it "
                "out with --bids-filter-file or --session-label."
            )
    return runs


def _joins(run: Run, part: Run) -> bool:
    is_named_so = adds_run(part.scan.entities, run.scan.entities)
    return is_named_so and agreement(part.raw.values, run.raw.values) > WITHIN_JOINED
