"""Network measures that mean the same in every scan of a cohort, whichever regions each lacks."""

from collections.abc import Mapping

import numpy as np

from cord_fmri.analysis.group.cohort_sums import CohortSums
from cord_fmri.analysis.methods import TEMPLATE
from cord_fmri.analysis.subject.arrays import SessionArrays
from cord_fmri.analysis.subject.fitting import fixed_networks
from cord_fmri.analysis.subject.measures import Coverage, network_measures
from cord_fmri.analysis.subject.network_files import MEASURES, NetworkTables
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.results.schema import ATLAS, COHORT


class SharedMeasures:
    """The fixed networks are the atlas's or, if it has none, those of the cohort's mean."""

    def __init__(self, sums: CohortSums) -> None:
        having = np.sum([visit.having for visit in sums.visits.values()], axis=0)
        lacking = 1 - having / sum(visit.n_subjects for visit in sums.visits.values())
        self._coverage, self._cohort = Coverage(lacking, sums.first.means()[0]), sums.networks

    def of(self, sessions: Mapping[str, SessionArrays]) -> dict[tuple[str, str], NetworkTables]:
        """Measure one person's whole sessions. Returns what replaces or adds to their own."""
        coverage, found = self._coverage, {}
        has_gaps = np.any((coverage.lacking > 0) & (coverage.lacking < 1))
        for label, own in sessions.items():
            atlas = fixed_networks(own.session.regions)
            if (fixed := atlas or self._cohort).names:
                labels = coverage.shared(fixed.labels)
                tables = self._measured(fixed.names, labels, [(labels, own.pearson)])
                found[ATLAS if atlas else COHORT, label] = tables
            if has_gaps and (splits := own.splits(TEMPLATE)):
                gaps = np.isnan(own.pearson.diagonal())
                splits = [(coverage.placed(labels, gaps), matrix) for labels, matrix in splits]
                whole = coverage.placed(own.labels(TEMPLATE), gaps)
                found[TEMPLATE, label] = self._measured(own.network_names(TEMPLATE), whole, splits)
        return found

    def _measured(
        self, names: list[str], labels: Integers, splits: list[tuple[Integers, Floats]]
    ) -> NetworkTables:
        filled = [(own, self._coverage.filled(matrix)) for own, matrix in splits]
        columns = vars(network_measures(filled, len(names)))
        columns = columns | {"size": np.bincount(labels[labels >= 0], minlength=len(names))}
        measures = np.column_stack([columns[name] for name in MEASURES])
        return NetworkTables(names, measures, columns["matrix"])
