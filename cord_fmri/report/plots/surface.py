"""Networks on the cortical surface."""

from dataclasses import replace

from matplotlib.axes import Axes

from cord_fmri.analysis.naming.lobes import in_mni
from cord_fmri.errors import InputError
from cord_fmri.inputs.geometry import Geometry, gathered, geometry_of
from cord_fmri.inputs.images import Grid
from cord_fmri.report.drawing.choice import AnyResults, is_map, pick
from cord_fmri.report.drawing.cortex import painted_networks, show
from cord_fmri.report.drawing.glass import centres
from cord_fmri.report.drawing.markers import colour_entries
from cord_fmri.report.drawing.style import canvas, key_below, plain, title
from cord_fmri.report.plots.docstrings import with_shared_parts
from cord_fmri.report.plots.maps import plot_map
from cord_fmri.report.text.words import tally
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.session import SessionResults, stored_image


@with_shared_parts
def plot_surface(
    results: AnyResults,
    method: str | None = None,
    session: str | int | None = None,
    *,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot a session's networks on the inflated cortex, from outside and from the midline.

    It suits an atlas that is a label image, on a standard surface or in MNI space; spheres make
    patches. Cortex with no network is grey, and the cerebellum and subcortex are not shown.

    Examples
    --------
    >>> ax = plot_surface(results)
    """
    if is_map(results):
        return plot_map(results, session, legend=legend, ax=ax)
    scan, method = pick(results, method, session)
    if (placed := on_surface(scan, method)) is None:
        raise InputError(
            f"{scan.label} has no label image on a standard surface or in adult MNI space to draw. "
            "Open a .dlabel.nii file in Workbench."
        )
    ax = canvas(ax, 7, 6.3 if legend else 5)
    show(ax, painted_networks(*placed, 2))
    networks = scan.named_labels(method)
    title(ax, f"{plain(scan.label)}: {tally(method, networks.sizes)}")
    if legend:
        key_below(ax, colour_entries(networks), 2)
    return ax


def on_surface(session: SessionResults, method: str) -> tuple[Geometry, NamedLabels] | None:
    """The networks vertex by vertex; None unless they lie on a standard mesh or in MNI space."""
    networks = session.named_labels(method)
    if image := stored_image(session, "clusters", seg=method):
        numbers = image.rows
    elif image := session.region_image:  # pooled networks have no image of their own
        numbers = image.clusters(networks.labels)
    else:
        return None
    if isinstance(image.grid, Grid) and not in_mni(session.entities, centres(session)):
        return None
    try:
        geometry = geometry_of(image.grid, numbers > 0, session.label)
    except InputError:  # another mesh
        return None
    return geometry, replace(networks, labels=gathered(numbers, geometry.places) - 1)
