"""Moved to `reading`."""

from cord_fmri.tabular.reading import MEAN_HEADING

__all__ = ["MEAN_HEADING"]
