"""The networks that everybody has: their measures with reliabilities, and where they lie."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.contribution import Contribution
from cord_fmri.analysis.group.reliability import icc_interval
from cord_fmri.analysis.methods import METHODS, by_preference
from cord_fmri.clustering.arrays import Floats, Integers, ratio
from cord_fmri.results.contrast import FIXED, PAIR
from cord_fmri.results.group_maps import VARIABILITY
from cord_fmri.results.label_images import LabelImage
from cord_fmri.results.writing import Writer

_COMMON = by_preference([name for name in METHODS if METHODS[name].common])


class NetworkCounts:
    """How often each region or vertex is in each network, and how often it changes network."""

    def __init__(self, size: int, n_networks: int) -> None:
        self._counts = np.zeros((size, n_networks))
        self._retested, self._changed = np.zeros((2, size))

    def add(self, labels: Integers) -> None:
        self._counts[labels >= 0, labels[labels >= 0]] += 1

    def add_retest(self, first: Integers, retest: Integers) -> None:
        both = (first >= 0) & (retest >= 0)
        self._retested += both
        self._changed += both & (first != retest)

    def probability(self) -> Floats:
        return ratio(self._counts, self._counts.sum(axis=1, keepdims=True))

    def variability(self) -> Floats:
        """The chance of another network in a stranger, in a retest, and their difference."""
        counts, total = self._counts, self._counts.sum(axis=1)
        between = 1 - ratio(np.sum(counts * (counts - 1), axis=1), total * (total - 1))
        within = ratio(self._changed, self._retested)
        return np.column_stack([between, within, between - within])


def widest_scope(people: Sequence[Contribution]) -> list[Contribution]:
    """Keep the people with two sessions, if any: parts of one agree more than sessions do."""
    return [person for person in people if person.scope == "between-session"] or list(people)


def add_measures(writer: Writer, people: Sequence[Contribution], measures: list[str]) -> None:
    """Add a table with a row a scan, method and network, and each method's matrix of ICCs."""
    scans = [(person, label) for person in people for label in person.visits]
    tables, iccs = [], []
    for method in (*FIXED, *_COMMON):
        found = [person.networks.get((method, label)) for person, label in scans]
        if not (known := {scan: own for scan, own in enumerate(found) if own}):
            continue
        names = next(iter(known.values())).names
        rows = pd.MultiIndex.from_product([known, np.arange(len(names)) + 1])
        keys = {"cluster": rows.get_level_values(1), "cluster_name": names * len(known)}
        values = np.vstack([own.values for own in known.values()])
        columns = dict(zip([*measures, *(PAIR + name for name in names)], values.T, strict=True))
        tables.append(pd.DataFrame({"method": method} | keys | columns, rows.get_level_values(0)))
        iccs += _add_iccs(writer, people, method, measures)
    if not tables:
        return
    who = [(person.participant_id, person.visits[label] or None) for person, label in scans]
    table = pd.concat(tables).sort_index(kind="stable")
    table = pd.DataFrame(who, columns=["participant_id", "session"]).join(table, how="right")
    if iccs:
        table = table.merge(pd.concat(iccs), "left", on=["method", "cluster"])
    writer.table("networks", table)


def add_places(
    writer: Writer, people: Sequence[Contribution], regions: pd.DataFrame, image: LabelImage | None
) -> list[str]:
    """Add where each fitted method's common networks lie and vary. Returns those methods."""
    methods = [method for method in _COMMON if _having(people, method)]
    for method in methods:
        having = _having(people, method)
        names = having[0].networks[method, having[0].first].names
        counts = NetworkCounts(len(regions), len(names))
        for person in having:
            counts.add(person.labels[method, person.first])
        for person in widest_scope(having):
            if pair := person.retested(person.labels, method):
                counts.add_retest(*pair)
        own = writer.named(seg=method).described(Subjects=len(having), LabelMap=names)
        own.matrix("probability", counts.probability(), names, regions["name"].tolist())
        if image and image.extension == ".nii.gz":
            own.file("probability", image.encoded_maps(counts.probability()), image.extension)
        variability = dict(zip(VARIABILITY, counts.variability().T, strict=True))
        own.table("variability", regions[["index", "name"]].assign(**variability))
    return methods


def _having(people: Sequence[Contribution], method: str) -> list[Contribution]:
    return [person for person in people if (method, person.first) in person.networks]


def _add_iccs(
    writer: Writer, people: Sequence[Contribution], method: str, measures: list[str]
) -> list[pd.DataFrame]:
    """Add the ICCs of pairs of networks. Returns a table of the measures', if there is a retest."""
    pairs = [pair for person in people if (pair := person.retested(person.networks, method))]
    if not pairs:
        return []
    names, values = pairs[0][0].names, np.array([[own.values for own in pair] for pair in pairs])
    figures = icc_interval(values[:, 0], values[:, 1])
    own = writer.named(seg=method).described(Subjects=len(_having(people, method)))
    own.matrix("network_icc", figures[0][:, len(measures) :], names)
    table = pd.DataFrame({"method": method, "cluster": np.arange(len(names)) + 1})
    for place, measure in enumerate(measures):
        is_fixed = measure == "size" and method in FIXED  # and so agrees by construction
        for end, figure in zip(("", "_low", "_high"), figures, strict=True):
            table[f"{measure}_icc{end}"] = np.nan if is_fixed else figure[:, place]
    return [table]
