"""Moved to `names`."""

from cord_fmri.inputs.names import is_gifti, is_surface

__all__ = ["is_gifti", "is_surface"]
