"""Moved to `settings`."""

from cord_fmri.inputs.settings import ClusterOptions

__all__ = ["ClusterOptions"]
