"""The tables of AFNI's 3dROIstats, which name a file and a sub-brick before each row."""

import re
from pathlib import Path

from cord_fmri.errors import InputError, listing

MEAN_HEADING = re.compile(r"(?:NZ)?Mean_(.+)")
# How the plain table starts, or that of -1Dformat, or that of -1DRformat.
_START = re.compile(r"#?File\tSub-brick|name\t\t\t(NZ)?Mean_")


def roistats_means(lines: list[str], path: Path) -> list[str]:
    """Rewrite the lines as a plain table of the means. Any other table's come back as they are."""
    top = next((place for place, line in enumerate(lines[:20]) if _START.match(line)), None)
    if top is None:
        return lines
    top += "_" not in lines[top] and top + 1 < len(lines)  # -1Dformat's names are on the next line
    names = [name.strip() for name in lines[top].split("\t")]
    means = [place for place, name in enumerate(names) if name.startswith("Mean_")]
    means = means or [place for place, name in enumerate(names) if MEAN_HEADING.fullmatch(name)]
    if not means:
        raise InputError(f"{path} has no means, only {listing(names[2:], 3)}. Drop -nomeanout.")
    plain = [""] * top
    for number, line in enumerate(lines[top:], top + 1):
        cells = line.split("\t")
        if number > top + 1 and (line.startswith("#") or not line.strip()):
            plain.append("")
        elif len(cells) > means[-1] and not "".join(cells[len(names) :]).strip():
            # -numROI leaves the cells of an absent region blank.
            plain.append("\t".join(cells[place].strip() or "n/a" for place in means))
        else:
            raise InputError(
                f"{path}, line {number}, does not have a cell under each of 3dROIstats' headings. "
                "Run 3dROIstats again."
            )
    return plain
