"""The tables that describe networks, and their agreement with a retest's networks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cord_fmri.clustering.agreement import dice, match_clusters, overlap, roi_agreement
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.files.writing import Table
from cord_fmri.results.palette import NamedLabels, atlas_networks

PLACE_COLUMNS = ["index", "name", "x", "y", "z", "coverage"]


def nodes_table(named: NamedLabels, confidence: Floats | None, regions: Table) -> Table:
    nodes: dict[str, Any] = {column: regions[column] for column in PLACE_COLUMNS}
    nodes["cluster"] = from_one(named.labels)
    nodes["cluster_name"] = np.array([*named.names, None], dtype=object)[named.labels]
    nodes["network"] = regions["network"]
    return nodes if confidence is None else nodes | {"confidence": confidence}


def clusters_table(named: NamedLabels, regions: Table) -> Table:
    count = len(named.names)
    networks, scores = np.full(count, None), np.full(count, np.nan)
    if known := atlas_networks(regions):
        shared = overlap(named.labels, known.labels)
        rows = np.flatnonzero(shared.any(axis=1))
        best = shared[rows].argmax(axis=1)
        networks[rows] = np.array(known.names, dtype=object)[best]
        scores[rows] = dice(named.labels, known.labels)[rows, best]
    columns = {"index": np.arange(count) + 1, "name": named.names, "color": named.colours}
    return columns | {"size": named.sizes, "network": networks, "network_dice": scores}


def networks_table(named: NamedLabels, measured: Mapping[str, Floats]) -> Table:
    columns = {"cluster": np.arange(len(named.names)) + 1, "cluster_name": named.names}
    measures = {name: measured[name] for name in ("within", "between", "segregation")}
    return columns | {"size": named.sizes} | measures


def agreement_tables(
    first: NamedLabels, later: NamedLabels, regions: Table, common: bool, method: str, retest: str
) -> dict[str, Table]:
    """The "dice" and "agreement" tables, over the regions that both sessions have.

    With `common` (numbered alike in everybody), networks are paired by number, not by overlap.
    """
    numbers = np.arange(len(first.names))
    matches, scores = np.full(len(numbers), -1), np.zeros(len(numbers))
    found = first.labels.max() + 1  # the last networks may be empty
    if common:
        same = np.diagonal(dice(first.labels, later.labels))
        matches[:found], scores[: len(same)] = numbers[:found], same
    else:
        matches[:found], scores[:found] = match_clusters(first.labels, later.labels)
    compared = np.isin(numbers, first.labels[later.labels >= 0]) & (matches >= 0)
    by_cluster = {
        "cluster": numbers + 1,
        "name": first.names,
        "size": first.sizes,
        "retest_cluster": from_one(matches),
        "dice": np.where(compared, scores, np.nan),
    }
    by_region = {name: regions[name] for name in ("index", "name")}
    by_region["agreement"] = roi_agreement(first.labels, later.labels)

    def led(table: Table) -> Table:
        rows = len(table["name"])
        return {"method": [method] * rows, "retest": [retest] * rows, **table}

    return {"dice": led(by_cluster), "agreement": led(by_region)}


def from_one(labels: Integers) -> Floats:
    """Number labels as tables do: from 1, with NaN for none."""
    return np.where(labels >= 0, labels + 1, np.nan)
