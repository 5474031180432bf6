"""How each network and each region came back in a retest."""

import numpy as np
import pandas as pd

from cord_fmri.clustering.agreement import dice, match_clusters, roi_agreement
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.results.palette import NamedLabels


def agreement_tables(
    first: NamedLabels, later: NamedLabels, regions: pd.DataFrame, common: bool, **context: str
) -> dict[str, pd.DataFrame]:
    """The "dice" and "agreement" tables, led by `context`, over the regions that both have.

    Networks that are `common` to everybody are paired by their numbers.
    """
    count = len(first.names)
    pairing = _namesakes if common else match_clusters
    matches, scores = pairing(first.labels, later.labels)
    clusters = np.arange(len(matches))
    compared = np.isin(clusters, first.labels[later.labels >= 0]) & (matches >= 0)
    by_cluster = {
        "cluster": np.arange(count) + 1,
        "name": first.names,
        "size": first.sizes,
        "retest_cluster": pd.Series(matches + 1, dtype="Int64")
        .where(matches >= 0)
        .reindex(range(count)),
        "dice": pd.Series(scores).where(compared).reindex(range(count)),
    }
    by_region = {
        "index": regions["index"],
        "name": regions["name"],
        "agreement": roi_agreement(first.labels, later.labels),
    }
    return {
        "dice": pd.DataFrame(context | by_cluster),
        "agreement": pd.DataFrame(context | by_region),
    }


def _namesakes(labels: Integers, later: Integers) -> tuple[Integers, Floats]:
    """Pair networks that have the same numbers in both sessions, in `match_clusters`'s terms."""
    same = np.diagonal(dice(labels, later))
    return np.arange(labels.max() + 1), np.pad(same, (0, labels.max() + 1 - len(same)))
