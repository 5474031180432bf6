"""Moved to partition.py."""

from cord_fmri.clustering.cord.partition import ThresholdPath as ThresholdPath
