"""A cohort's maps of the whole cortex, and a contrast's."""

from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.inputs.geometry import Geometry, geometry_from
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.reading import ResultFiles

VARIABILITY = ["between", "within", "difference"]


@dataclass(frozen=True, eq=False, repr=False)
class GroupMaps(ResultFiles):
    """The group level of `--map`, as found in `GroupResults.maps`.

    Arrays and tables have a row for each vertex of the `geometry`, and NaN where nobody has it.
    """

    @cached_property
    def geometry(self) -> Geometry:
        """The vertices, left then right, or the cortex's voxels, with their `points` in mm."""
        return geometry_from(self._arrays)

    @property
    def template(self) -> NamedLabels:
        """The template that the subjects were fitted with: `labels`, `names` and `colours`."""
        return self._named(self._arrays["template"])

    @property
    def commonest(self) -> NamedLabels:
        """Each vertex's commonest network, with `labels`, `names` and `colours`."""
        shares = np.nan_to_num(self._arrays["probability"])
        return self._named(np.where(shares.any(axis=1), shares.argmax(axis=1), -1))

    @property
    def probability(self) -> pd.DataFrame:
        """The share of people whose first session has each vertex in each network."""
        return pd.DataFrame(self._arrays["probability"], columns=self.template.names, copy=True)

    @property
    def variability(self) -> pd.DataFrame:
        """The chance that a vertex's network differs `between` two people, and `within` one."""
        return pd.DataFrame(self._arrays["variability"], columns=VARIABILITY, copy=True)

    @property
    def membership(self) -> NDArray[np.float32]:
        """The mean of the people's `membership` shares, as vertices by networks."""
        return self._arrays["membership"].copy()

    @property
    def image(self) -> Path:
        """The file of `probability`, to give to `--map`; of a GIFTI pair, the left one."""
        return self.out_dir / str(self.record["Image"])

    def placed(self, tests: pd.DataFrame, column: str = "t") -> pd.DataFrame:
        """Lay one column of a contrast's tests out on the cortex.

        Parameters
        ----------
        tests : pandas.DataFrame
            Rows of `ContrastResults.vertices`, all of one `level`.
        column : str, default "t"
            Such as "estimate" or "p_fwe".

        Returns
        -------
        pandas.DataFrame of shape (n_vertices, n_networks)
            NaN where `tests` has no row.

        Examples
        --------
        >>> maps.placed(contrast.vertices, "estimate").shape  # doctest: +SKIP
        (5124, 17)
        """
        table = tests.pivot(index="vertex", columns="cluster_name", values=column)
        return table.reindex(index=range(self.geometry.size), columns=self.template.names)

    @cached_property
    def _arrays(self) -> dict[str, NDArray[Any]]:
        return dict(np.load(BytesIO(self._content("arrays"))))

    def _named(self, labels: NDArray[Any]) -> NamedLabels:
        networks = pd.DataFrame(self.record["Networks"])
        return NamedLabels(labels.astype(np.int64), [*networks["name"]], [*networks["color"]])
