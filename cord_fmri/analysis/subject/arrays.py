"""A published session's matrices, labels and measures, as the group level needs them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cord_fmri.analysis.subject.fitting import fixed_networks
from cord_fmri.analysis.subject.network_files import MEASURES, NetworkTables
from cord_fmri.analysis.subject.observations import halves
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.edges import edges
from cord_fmri.clustering.matrices.missing import submatrix, usable
from cord_fmri.clustering.template.networks import profiles
from cord_fmri.results.schema import ATLAS
from cord_fmri.results.session import SessionResults


@dataclass(frozen=True)
class SessionArrays:
    """Matrices are over all regions, with NaN for the unusable."""

    session: SessionResults

    @cached_property
    def pearson(self) -> Floats:
        return self.session.pearson()

    @property
    def edges(self) -> NDArray[np.float32]:
        return edges(self.pearson).astype(np.float32)

    @cached_property
    def halves(self) -> Floats:
        """The Pearson matrices of a whole session's two halves."""
        kept = usable(self.pearson)
        return halves(self.session.timeseries().to_numpy()[:, kept], kept)

    @cached_property
    def half_profiles(self) -> Floats:
        return np.array([profiles(submatrix(R, usable(R))) for R in self.halves])

    def labels(self, method: str) -> Integers:
        return self.session.labels(method)

    def splits(self, method: str) -> list[tuple[Integers, Floats]] | None:
        """The labels and matrices on which a method's networks were measured, if they are kept."""
        if method == ATLAS and (fixed := fixed_networks(self.session.regions)):
            return [(np.where(usable(self.pearson), fixed.labels, -1), self.pearson)]
        if not self.session.has("half_labels", seg=method):
            return None
        labels = self.session.array("half_labels", seg=method).astype(np.int64)
        return [(labels[0], self.halves[1]), (labels[1], self.halves[0])]

    def network_names(self, method: str) -> list[str]:
        return self.session.table("networks", seg=method)["cluster_name"].tolist()

    def networks(self, method: str) -> NetworkTables | None:
        """The subject's own measures. None unless the networks are the same in everybody."""
        if not self.session.has("networks", seg=method):
            return None
        measures = self.session.table("networks", seg=method)[list(MEASURES)].to_numpy(float)
        matrix = self.session.array("network_matrix", seg=method)
        return NetworkTables(self.network_names(method), measures, matrix)
