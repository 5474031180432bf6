"""The old home of three names of `mean_scores`."""

from cord_fmri.analysis.group.mean_scores import SCORE_KINDS, comparable_with, fixed_rival

__all__ = ["SCORE_KINDS", "comparable_with", "fixed_rival"]
