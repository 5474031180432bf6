"""Networks on the cortical surface."""

from dataclasses import replace

from matplotlib.axes import Axes

from cord_fmri.analysis.naming.lobes import in_mni
from cord_fmri.errors import InputError
from cord_fmri.inputs.cifti import read_dlabel
from cord_fmri.inputs.geometry import gathered, geometry_of, standard_mesh
from cord_fmri.report.drawing.choice import AnyResults, is_map, pick
from cord_fmri.report.drawing.cortex import painted_networks, show
from cord_fmri.report.drawing.glass import centres
from cord_fmri.report.drawing.markers import colour_entries
from cord_fmri.report.drawing.style import canvas, key_below, plain, title
from cord_fmri.report.plots.docstrings import with_shared_parts
from cord_fmri.report.plots.maps import plot_map
from cord_fmri.report.text.words import tally
from cord_fmri.results.label_images import read_label_image
from cord_fmri.results.session import SessionResults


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
    networks, path = scan.named_labels(method), scan.image(method)
    if path is None or not has_surface(scan, method):
        raise InputError(
            f"{scan.label} has no label image on a standard surface or in adult MNI space to draw. "
            "Open a .dlabel.nii file in Workbench."
        )
    image = read_label_image(path)
    geometry = geometry_of(image.grid, image.rows > 0, path)
    by_vertex = replace(networks, labels=gathered(image.rows, geometry.places) - 1)
    ax = canvas(ax, 7, 6.3 if legend else 5)
    show(ax, painted_networks(geometry, by_vertex, 2))
    title(ax, f"{plain(scan.label)}: {tally(method, networks.sizes)}")
    if legend:
        key_below(ax, colour_entries(networks), 2)
    return ax


def has_surface(session: SessionResults, method: str) -> bool:
    if (path := session.image(method)) is None:
        return False
    if ".dlabel" not in path.name:
        return in_mni(session.entities, centres(session))
    try:
        standard_mesh(read_dlabel(path)[1], path)
    except InputError:
        return False
    return True
