"""Moved to `files.stamps`."""

from cord_fmri.files.stamps import LIBRARIES, code_stamp, library_versions

__all__ = ["LIBRARIES", "code_stamp", "library_versions"]
