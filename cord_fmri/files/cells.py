"""Moved to `files.text`."""

from cord_fmri.files.text import cell_text, read_columns, unescaped

__all__ = ["cell_text", "read_columns", "unescaped"]
