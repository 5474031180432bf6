"""Networks on glass brains."""

import numpy as np
from matplotlib.axes import Axes

from cord_fmri.report.drawing.choice import AnyResults, is_map, pick
from cord_fmri.report.drawing.glass import Glass, View
from cord_fmri.report.drawing.markers import UNNAMED_STYLES, key_entries, network_styles
from cord_fmri.report.drawing.style import (
    GREY,
    Style,
    canvas,
    key_below,
    networks_by_size,
    plain,
    title,
)
from cord_fmri.report.plots.docstrings import with_shared_parts
from cord_fmri.report.plots.maps import plot_map
from cord_fmri.report.text.words import tally
from cord_fmri.results.session import SessionResults

SPAN = (420, 320)

_THREE_VIEWS = (
    View("side", (-1, 1), (82, 234), hemisphere=-1),
    View("side", (1, 1), (112, 72), hemisphere=1),
    View("top", (1.45, 1.45), (306, 182)),
)


@with_shared_parts
def plot_networks(
    results: AnyResults,
    method: str | None = None,
    session: str | int | None = None,
    *,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot a session's networks on glass brains, from the left, the right and above.

    A network has the same colour and shape in every session.

    Examples
    --------
    >>> ax = plot_networks(results, "stable", session=2)
    """
    if is_map(results):
        return plot_map(results, session, legend=legend, ax=ax)
    scan, method = pick(results, method, session)
    ax = canvas(ax, 6, 5.8 if legend else 4.5)
    styles = network_styles(results, method)
    used = draw_networks(ax, scan, method, styles)
    if legend:
        key_below(ax, key_entries(styles, used), 2)
    return ax


def draw_networks(
    ax: Axes, session: SessionResults, method: str, styles: dict[str, Style]
) -> set[str]:
    """Draw the networks in these styles, and return the entries that the key needs."""
    networks, glass = session.named_labels(method), Glass(ax, session, _THREE_VIEWS)
    labels = networks.labels
    alone = (labels >= 0) & (networks.sizes[labels] == 1)
    named = [label for label in networks_by_size(networks) if networks.names[label] in styles]
    others = ((labels >= 0) & ~alone & ~np.isin(labels, named), alone, labels < 0)
    layers = [
        *zip(UNNAMED_STYLES, others, UNNAMED_STYLES.values(), strict=True),
        *(
            (networks.names[label], labels == label, styles[networks.names[label]])
            for label in named
        ),
    ]
    shrink = min(1, (300 / len(labels)) ** 0.4)
    for _, chosen, style in layers:
        glass.mark(glass.places(chosen), **style | {"ms": shrink * style["ms"]})
    for letter, x, y in (("L", 4, 305), ("R", 4, 143), ("L", 215, 285), ("R", 390, 285)):
        ax.text(x, y, letter, color=GREY, fontsize="small")
    ax.set(xlim=(0, SPAN[0]), ylim=(0, SPAN[1]))
    title(ax, f"{plain(session.label)}: {tally(method, networks.sizes)}")
    return {name for name, chosen, _ in layers if chosen.any()}
