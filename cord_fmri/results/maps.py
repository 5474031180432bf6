"""One session's map of the whole cortex."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.errors import InputError
from cord_fmri.inputs.geometry import Geometry, geometry_from
from cord_fmri.results.label_images import IMAGE_EXTENSIONS
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.schema import ATLAS
from cord_fmri.results.session import SessionResults


@dataclass(frozen=True, eq=False, repr=False)
class MapSessionResults(SessionResults):
    """A session of `--map`, as found in `Results.sessions`.

    `labels`, `named_labels`, `clusters`, `networks` and `image` are as for regions. Arrays have a
    row for each vertex of the `geometry`. A map has no series or matrices of regions.
    """

    @property
    def problem(self) -> str | None:
        """Why the scan got no map; None if it got one."""
        return self.record["Problem"] and str(self.record["Problem"])

    @property
    def resemblance(self) -> float:
        """The scan's resemblance to the template: 0 by chance, 1 at most."""
        return float(self.record["Resemblance"] or 0)

    @property
    def weight(self) -> float:
        """The weight that the fit gave the data against the template."""
        return float(self.record["Weight"])

    @cached_property
    def geometry(self) -> Geometry:
        """The vertices, left then right, or the cortex's voxels, with their `points` in mm."""
        return geometry_from({key: self._array(key) for key in self.record["Geometry"]})

    @property
    def template(self) -> NamedLabels:
        """The fixed template on the same vertices, with `labels`, `names` and `colours`."""
        table = self.table("clusters", seg=ATLAS)
        labels = self._array("template").astype(np.int64)
        return NamedLabels(labels, table["name"].tolist(), table["color"].tolist())

    @property
    def confidence(self) -> NDArray[np.float32]:
        """Each vertex's chance of the same network in another such scan; 0 where unlabelled."""
        self._known(None)
        return self._array("confidence").astype(np.float32)

    @property
    def membership(self) -> NDArray[np.float32]:
        """Each vertex's share in each network, which group tests use. NaN where unlabelled."""
        self.networks()
        return self._array("membership").astype(np.float32)

    def connectivity(self) -> pd.DataFrame:
        """Read the mean correlation of each two networks, in data not used to assign vertices.

        Returns
        -------
        pandas.DataFrame of shape (n_networks, n_networks)
            The diagonal is within each network.

        Examples
        --------
        >>> map_results.first.connectivity().shape
        (17, 17)
        """
        return self.table("network_matrix", seg=self._known(None))

    def correlation(self, whitened: bool = False) -> pd.DataFrame:
        """Raise `InputError`, since a map has no matrix of regions. Use `connectivity`."""
        raise InputError("A map has no regions. Use connectivity(), or add --atlas.")

    def image(self, method: str | None = None) -> Path | None:
        """Give the map's file, in the input's format.

        Parameters
        ----------
        method : str, optional
            A map's only method is "template".

        Returns
        -------
        pathlib.Path or None
            Of a GIFTI pair, the left file. None for part of a session, unless `--outputs all`.

        Examples
        --------
        >>> map_results.first.image().name
        'sub-01_ses-1_task-rest_hemi-L_space-fsaverage4_atlas-Yeo17_seg-template_dseg.label.gii'
        """
        seg = self._known(method)
        for extension in (".label.gii", *IMAGE_EXTENSIONS):
            side = {} if extension in IMAGE_EXTENSIONS else {"hemi": "L"}
            if self.snapshot.is_file(self._name("clusters", extension, {"seg": seg, **side})):
                self._content("clusters", extension, seg=seg, **side)  # refuses a changed file
                return self.path("clusters", extension, seg=seg, **side)
        return None

    def _array(self, key: str) -> NDArray[Any]:
        return self.array("map", stat=key)

    def _known(self, method: str | None) -> str:
        if self.problem:
            raise InputError(f"{self.label} has no map. {self.problem}")
        return super()._known(method)


def map_session(session: SessionResults) -> MapSessionResults:
    if not isinstance(session, MapSessionResults):
        raise InputError(f"{session!r} is an analysis of regions. A map is made by --map.")
    return session
