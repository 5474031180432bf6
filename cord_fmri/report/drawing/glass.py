"""Glass brains at chosen places on one pair of axes, whose unit is the millimetre."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.transforms import Affine2D, AffineDeltaTransform
from numpy.typing import ArrayLike

from cord_fmri.analysis.naming.lobes import MNI_BOX, in_mni
from cord_fmri.clustering.arrays import Flags, Floats
from cord_fmri.errors import InputError
from cord_fmri.report.drawing.anatomy import outlines
from cord_fmri.results.session import SessionResults


@dataclass(frozen=True)
class View:
    drawing: str  # "side" or "top"
    scale: tuple[float, float]
    origin: tuple[float, float]
    hemisphere: int = 0  # -1 shows only the left, and 1 only the right

    def project(self, points: Floats) -> Floats:
        shown = points[points[:, 0] * self.hemisphere >= 0] if self.hemisphere else points
        return shown[:, [1, 2] if self.drawing == "side" else [0, 1]] * self.scale + self.origin


class Glass:
    """Views of a session's regions, repeated at each of `corners`."""

    def __init__(
        self,
        ax: Axes,
        session: SessionResults,
        views: tuple[View, ...],
        corners: ArrayLike = ((0, 0),),
    ) -> None:
        self.ax, self.views, self.corners = ax, views, np.asarray(corners, dtype=float)
        self.points = required_centres(session)
        placed = self.points[np.isfinite(self.points).all(axis=1)]
        ax.set(aspect="equal", autoscale_on=False)
        ax.set_axis_off()
        if in_mni(session.entities, placed):
            self._draw_outlines()
        else:
            low, high = placed.min(axis=0), placed.max(axis=0)
            scale = 0.8 / max(((high - low) / np.ptp(MNI_BOX, axis=0)).max(), 1e-9)
            self.points = (self.points - (low + high) / 2) * scale + MNI_BOX.mean(axis=0)

    def places(self, chosen: Flags, corner: int = 0) -> Floats:
        shown = np.vstack([view.project(self.points[chosen]) for view in self.views])
        return np.asarray(shown + self.corners[corner])

    def mark(self, places: Floats, **style: Any) -> None:
        if len(places):
            self.ax.plot(*places.T, linestyle="none", clip_on=False, in_layout=False, **style)

    def _draw_outlines(self) -> None:
        for view in self.views:
            scale = Affine2D().scale(*view.scale)
            for curve, colour, width in zip(
                outlines()[view.drawing], ("#d4d4d4", "#8a8a8a"), (0.45, 0.6), strict=True
            ):
                copies = PathCollection(
                    [curve.transformed(scale)],
                    offsets=self.corners + view.origin,
                    offset_transform=self.ax.transData,
                    transform=AffineDeltaTransform(self.ax.transData),  # type: ignore[arg-type]
                    facecolors="none",
                    edgecolors=colour,
                    linewidths=width,
                    clip_on=False,
                    in_layout=False,
                )
                self.ax.add_collection(copies, autolim=False)


def centres(session: SessionResults) -> Floats:
    return session.regions[["x", "y", "z"]].to_numpy(float)


def required_centres(session: SessionResults) -> Floats:
    if not has_places(session):
        raise InputError(
            "These regions have no coordinates, so they cannot be drawn on a brain. "
            "Run the analysis with an --atlas that has them."
        )
    return centres(session)


def has_places(session: SessionResults) -> bool:
    return bool(np.isfinite(centres(session)).all(axis=1).any())
