"""Moved to `sessions`."""

from cord_fmri.inputs.sessions import training_labels

__all__ = ["training_labels"]
