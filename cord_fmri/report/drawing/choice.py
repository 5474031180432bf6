"""Which session and method a figure shows."""

from cord_fmri.errors import InputError, suggestion
from cord_fmri.inputs.names import find_label
from cord_fmri.results.group import GroupResults
from cord_fmri.results.session import SessionResults
from cord_fmri.results.subject import Results

AnyResults = Results | GroupResults


def sessions_and_parts(results: AnyResults) -> list[SessionResults]:
    return results.samples if isinstance(results, Results) else results.sessions


def pick(
    results: AnyResults, method: str | None, session: str | int | None
) -> tuple[SessionResults, str]:
    """Choose a session and a method: by default the first, and its recommended one."""
    refuse_map(results)
    chosen = results.session(session)
    if method is None:
        return chosen, chosen.recommended
    # A method that the session lacks is refused, with the reason, as soon as it is read.
    return chosen, find_label(method, chosen.methods) or method


def pick_retest(results: Results, session: str | int | None) -> SessionResults:
    refuse_map(results)
    if not results.retests:
        raise InputError(f"sub-{results.subject} has no retest, so nothing was scored.")
    chosen = results.retests[0] if session is None else results.session(session)
    if chosen not in results.retests:
        labels = [retest.label for retest in results.retests]
        raise InputError(f"{chosen.label} is not a retest. {suggestion('', labels)}")
    return chosen


def is_voxelwise(results: AnyResults) -> bool:
    return bool(results.settings["atlas_kind"] == "voxels")


def is_map(results: AnyResults) -> bool:
    return bool(results.settings["atlas_kind"] == "map")


def has_series(results: AnyResults) -> bool:
    return not (is_voxelwise(results) or is_map(results))


def refuse_map(results: AnyResults) -> None:
    if is_map(results):
        raise InputError(f"{results.name} is a map, and this plot is of regions. See plot_map.")


def unit(results: AnyResults) -> str:
    return "voxel" if is_voxelwise(results) else "region"
