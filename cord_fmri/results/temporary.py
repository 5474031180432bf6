"""Moved to `results.subject`."""

from cord_fmri.results.subject import temporary_results

__all__ = ["temporary_results"]
