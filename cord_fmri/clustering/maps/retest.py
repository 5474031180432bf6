"""Moved to `measures`."""

from cord_fmri.clustering.maps.measures import FAR_MM as FAR_MM
from cord_fmri.clustering.maps.measures import SCORES as SCORES
