"""Moved to `results.output_folder`."""

from cord_fmri.results.output_folder import CACHE, GROUP, locked

__all__ = ["CACHE", "GROUP", "locked"]
