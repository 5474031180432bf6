"""Moved to `results.subject`."""

from cord_fmri.results.subject import check_same_settings

__all__ = ["check_same_settings"]
