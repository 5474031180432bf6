"""The networks that everybody has: their measures with reliabilities, and where they lie."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.cohort_member import Contribution
from cord_fmri.analysis.group.reliability import icc_interval
from cord_fmri.analysis.methods import METHODS, by_preference
from cord_fmri.analysis.subject.network_files import MEASURES, NetworkTables
from cord_fmri.clustering.arrays import Floats, ratio
from cord_fmri.results.contrast import FIXED, PAIR
from cord_fmri.results.label_images import LabelImage
from cord_fmri.results.writing import Writer

ICC_COLUMNS = [f"{measure}_icc{end}" for measure in MEASURES for end in ("", "_low", "_high")]


def stage_networks(
    writer: Writer, people: Sequence[Contribution], regions: pd.DataFrame, image: LabelImage | None
) -> list[str]:
    """Add the measures and maps. Returns the fitted methods that have networks in common."""
    common = by_preference([name for name in METHODS if METHODS[name].common])
    mapped, iccs = [], []
    for method in (*FIXED, *common):
        having = [person for person in people if (method, person.first) in person.networks]
        if not having:
            continue
        names = having[0].networks[method, having[0].first].names
        own = writer.named(seg=method).described(Subjects=len(having))
        if pairs := _retested(people, method):
            own.matrix("network_icc", _matrix_icc(pairs), names)
            iccs.append(_measure_iccs(pairs, method))
        if method not in FIXED:
            _stage_maps(own, having, method, names, regions, image)
            mapped.append(method)
    if (table := _measures_table(people)) is not None:
        if iccs:
            table = table.merge(pd.concat(iccs), "left", on=["method", "cluster"])
        writer.table("networks", table)
    return mapped


def _measures_table(people: Sequence[Contribution]) -> pd.DataFrame | None:
    """A row a person, session, method and network, with a column for each other network."""
    rows = []
    for person in people:
        order = list(person.visits)
        for method, label in sorted(
            person.networks, key=lambda key: (order.index(key[1]), key[0] not in FIXED)
        ):
            names, measures, matrix = person.networks[method, label]
            scan = {
                "participant_id": person.participant_id,
                "session": person.visits[label] or None,
            }
            columns = [*MEASURES, *(PAIR + name for name in names)]
            for place, values in enumerate(np.hstack([measures, matrix]).tolist()):
                network = {"method": method, "cluster": place + 1, "cluster_name": names[place]}
                rows.append(scan | network | dict(zip(columns, values, strict=True)))
    return pd.DataFrame(rows) if rows else None


def _retested(
    people: Sequence[Contribution], method: str
) -> list[tuple[NetworkTables, NetworkTables]]:
    """Parts of a session have no measures, so these are always two sessions."""
    return [pair for person in people if (pair := person.retested(person.networks, method))]


def _matrix_icc(pairs: list[tuple[NetworkTables, NetworkTables]]) -> Floats:
    values = np.array([[first.matrix, retest.matrix] for first, retest in pairs])
    return icc_interval(values[:, 0], values[:, 1])[0]


def _measure_iccs(pairs: list[tuple[NetworkTables, NetworkTables]], method: str) -> pd.DataFrame:
    values = np.array([[first.measures, retest.measures] for first, retest in pairs])
    figures = np.stack(icc_interval(values[:, 0], values[:, 1]), axis=-1)
    if method in FIXED:  # its sizes agree by construction
        figures[:, MEASURES.index("size")] = np.nan
    table = pd.DataFrame(figures.reshape(len(figures), -1), columns=ICC_COLUMNS)
    return table.assign(method=method, cluster=np.arange(len(table)) + 1)


def _stage_maps(
    writer: Writer,
    people: Sequence[Contribution],
    method: str,
    names: list[str],
    regions: pd.DataFrame,
    image: LabelImage | None,
) -> None:
    labels = np.array([person.labels[method, person.first] for person in people])
    counts = np.column_stack([np.sum(labels == network, axis=0) for network in range(len(names))])
    total = counts.sum(axis=1)
    shares = ratio(counts, total[:, None])
    writer = writer.described(LabelMap=names)
    writer.matrix("probability", shares, names, regions["name"].tolist())
    if image and image.extension == ".nii.gz":
        writer.file("probability", image.encoded_maps(shares), image.extension)
    between = 1 - ratio(np.sum(counts * (counts - 1), axis=1), total * (total - 1))
    within = _changes_within(people, method, len(regions))
    variability = {"between": between, "within": within, "difference": between - within}
    writer.table("variability", regions[["index", "name"]].assign(**variability))


def _changes_within(people: Sequence[Contribution], method: str, n_regions: int) -> Floats:
    """How often a region changes network between sessions or, if nobody has two, parts of one."""
    alike = [person for person in people if person.scope == "between-session"] or people
    pairs = [pair for person in alike if (pair := person.retested(person.labels, method))]
    first, second = np.array(pairs).reshape(-1, 2, n_regions).swapaxes(0, 1)
    compared = (first >= 0) & (second >= 0)
    return ratio(np.sum(compared & (first != second), axis=0), compared.sum(axis=0))
