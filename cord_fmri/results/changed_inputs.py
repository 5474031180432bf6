"""Moved to `results.provenance`."""

from cord_fmri.results.provenance import RERUN, changed_input

__all__ = ["RERUN", "changed_input"]
