"""Networks in an interactive viewer."""

import re
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap

from cord_fmri.report.drawing.choice import AnyResults, is_voxelwise, pick
from cord_fmri.report.drawing.glass import required_centres
from cord_fmri.report.plots.docstrings import with_shared_parts


@with_shared_parts
def view_networks(
    results: AnyResults, method: str | None = None, session: str | int | None = None
) -> Any:
    """Show regions in a brain that turns, or slices through voxels, in nilearn's viewer.

    Returns
    -------
    nilearn view
        A notebook shows it, and its ``save_as_html`` writes a page that opens offline.

    Examples
    --------
    >>> view_networks(results).save_as_html(tmp_path / "networks.html")
    """
    from nilearn import plotting

    scan, method = pick(results, method, session)
    networks = scan.named_labels(method)
    if is_voxelwise(results):
        scale = {"vmin": 0, "vmax": len(networks.names), "symmetric_cmap": False, "colorbar": False}
        view = plotting.view_img(
            scan.image(method),
            cmap=ListedColormap(["white", *networks.colours]),
            resampling_interpolation="nearest",
            **scale,
        )
    else:
        points = required_centres(scan)
        shown = (networks.labels >= 0) & np.isfinite(points).all(axis=1)
        colours = [networks.colours[label] for label in networks.labels[shown]]
        view = plotting.view_markers(points[shown], colours, marker_size=8)
    view.html = re.sub(r'<link rel="icon"[^>]*>', "", view.html)  # it would be fetched from the web
    return view
