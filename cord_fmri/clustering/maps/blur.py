"""Moved to `prior`."""

from cord_fmri.clustering.maps.prior import Blur as Blur
