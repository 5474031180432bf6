"""Moved to `partitions`."""

from cord_fmri.clustering.partitions import membership as membership
