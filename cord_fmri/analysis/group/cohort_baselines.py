"""The usual clusterings at the pooled number of networks, which outlast a change of template.

Their scores depend on the subject and that number alone, so they are cached, as plain numbers.
"""

from dataclasses import astuple

import numpy as np

from cord_fmri.analysis.group.cohort import Member, Study
from cord_fmri.clustering.arrays import Floats
from cord_fmri.clustering.scoring import Baselines
from cord_fmri.clustering.scoring.retest import Score
from cord_fmri.files.array_cache import keep_arrays, read_arrays
from cord_fmri.files.code_stamp import code_stamp
from cord_fmri.files.stamps import digest


class CachedBaselines(Baselines):
    """Those of a member's clustered session against the retest with this place, from 0."""

    def __init__(self, R1: Floats, R2: Floats, study: Study, member: Member, retest: int) -> None:
        super().__init__(R1, R2, seed=study.settings["random_seed"])
        self._path = study.cache_file(member, f"baselines{retest}")
        self._version = member.version, code_stamp("analysis.group.cohort_baselines")

    def partitions(self, n_clusters: int) -> dict[str, Score]:
        key, kept = digest(self._version, n_clusters), read_arrays(self._path)
        if kept.get("key") == key:
            rows = zip(kept["methods"].tolist(), kept["values"].tolist(), strict=True)
            return {method: Score(*values) for method, values in rows}
        scores = super().partitions(n_clusters)
        values = np.array([astuple(score) for score in scores.values()], float)
        keep_arrays(self._path, {"key": key, "methods": list(scores), "values": values})
        return scores
