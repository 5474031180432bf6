"""To be deleted."""

from pathlib import Path


def staged_path(staging: Path, name: str) -> Path:
    return staging / name
