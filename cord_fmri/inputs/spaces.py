"""Choosing one resampling of each run."""

from collections import defaultdict
from pathlib import Path

from cord_fmri.errors import InputError, listing, suggestion
from cord_fmri.inputs import names
from cord_fmri.inputs.names import GRID_KEYS, BidsFile, Entities

# Templates in which adult MNI coordinates hold, in order of preference.
ADULT_MNI = (
    *("MNI152NLin2009cAsym", "MNI152NLin6Asym", "MNI152NLin2009cSym", "MNI152NLin6Sym"),
    *("MNI152NLin2009aAsym", "MNI152NLin2009aSym", "MNI152NLin2009bAsym", "MNI152NLin2009bSym"),
    *("MNI152Lin", "IXI549Space", "MNI152", "MNI"),
)
SURFACES = ("fsLR", "fsaverage6", "fsaverage5", "fsaverage4")
_BIDS_SPELLINGS = {space.casefold(): space for space in (*ADULT_MNI, *SURFACES)}
_FSAVERAGE_BY_DENSITY = {"3k": "fsaverage4", "10k": "fsaverage5", "41k": "fsaverage6"}


def space_of(entities: Entities) -> str:
    """A file's space as BIDS spells it, with any cohort after a plus sign; "" if it is native."""
    space = entities.get("space", entities.get("tpl", ""))
    space = _BIDS_SPELLINGS.get(space.casefold(), space)
    if space == "fsaverage":
        space = _FSAVERAGE_BY_DENSITY.get(entities.get("den", ""), space)
    return f"{space}+{entities['cohort']}" if space and "cohort" in entities else space


def is_space(wanted: str, space: str) -> bool:
    """Tell whether a name means this space. One without a cohort means any of its cohorts."""
    return wanted.casefold() in (space.casefold(), space.casefold().partition("+")[0])


def allowed_spaces(
    files: list[BidsFile], wanted: str | None, fitting: tuple[str, ...] | None
) -> list[str]:
    """List the spaces to use, best first, of those that fit the atlas (None: any might)."""
    found = sorted({space_of(file.entities) for file in files})
    where, shown = files[0].path.parent, [space or "native" for space in found]
    if wanted and not (found := [space for space in found if is_space(wanted, space)]):
        raise InputError(f"{where} has no run in space {wanted}. {suggestion(wanted, shown)}")
    if fitting is None:
        return [space for space in (*ADULT_MNI, *SURFACES) if space in found] + found
    if spaces := [space for name in fitting for space in found if is_space(name, space)]:
        return spaces
    if not any("+" in name for name in fitting):  # so the message need not name cohorts
        shown = list(dict.fromkeys(space.partition("+")[0] for space in shown))
    needed = "an adult MNI space" if fitting[0] in ADULT_MNI else f"space {fitting[0]}"
    if "fsLR" in fitting and "MNI" in fitting:
        needed = "fsLR, fsaverage4, 5 or 6, or an adult MNI space"
    raise InputError(
        f"The atlas needs {needed}, but {where} has runs in: {listing(shown)}"
        f"{f', and --space asks for {wanted}' if wanted else ''}. Run fMRIPrep with "
        f"--output-spaces {fitting[0]}, or give an --atlas in your space and name it with --space."
    )


def one_per_run(
    files: list[BidsFile], spaces: list[str], unused: dict[Path, str]
) -> list[BidsFile]:
    """Choose each run's file in the best space that most runs have, at 2 mm if it is there."""
    versions = defaultdict(list)
    for file in files:
        if (space := space_of(file.entities)) in spaces:
            run = names.stem(names.without(file.entities, *GRID_KEYS, "hemi", "desc"))
            versions[run].append(file)
        else:
            unused[file.path] = f"its space, {space or 'native'}, is not used"
    spaces_of_runs = [{space_of(file.entities) for file in run} for run in versions.values()]

    def preference(file: BidsFile) -> tuple[object, ...]:
        space, resolution = space_of(file.entities), file.entities.get("res", "")
        return (
            -sum(space in found for found in spaces_of_runs),
            spaces.index(space),
            resolution.lstrip("0") != "2",
            names.natural_order(resolution),
            file.entities.get("den", "91k") not in ("91k", "32k"),
            file.extension not in (".nii.gz", names.CIFTI_EXTENSION),
            file.path,
        )

    chosen = []
    for copies, found in zip(versions.values(), spaces_of_runs, strict=True):
        best, *others = sorted(copies, key=preference)
        # Cohorts are brains of different ages, and an atlas fits one.
        template = space_of(best.entities).partition("+")[0]
        if len(cohorts := sorted(space for space in found if is_space(template, space))) > 1:
            raise InputError(
                f"{best.path.parent} has one run in several cohorts of {template}: "
                f"{listing(cohorts)}. Name the atlas's with --space."
            )
        chosen.append(best)
        unused |= {other.path: f"the same run is used as {best.path.name}" for other in others}
    return chosen
