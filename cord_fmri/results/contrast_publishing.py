"""Moved to `results.group_publishing`."""

from cord_fmri.results.group_publishing import (
    contrast_label,
    is_published,
    publish_contrast,
    retire_contrast,
)

__all__ = ["contrast_label", "is_published", "publish_contrast", "retire_contrast"]
