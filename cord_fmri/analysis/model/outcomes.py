"""What a model explains: each scan's network measures, and its edges or a map's memberships."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.reliability import icc_interval
from cord_fmri.analysis.methods import POOLED
from cord_fmri.analysis.model.bootstrap import EdgeGraph
from cord_fmri.analysis.model.design import Design
from cord_fmri.analysis.model.effects import Measurements
from cord_fmri.analysis.model.nuisance import MEAN_FD, MINUTES_KEPT
from cord_fmri.analysis.model.sample import visit_order
from cord_fmri.analysis.model.sandwich import basis, without
from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError
from cord_fmri.inputs.participants import ID, SESSION
from cord_fmri.results.contrast import FEWEST_FOR_ICC, TEST_KEYS, measures_by_scan
from cord_fmri.results.group import GroupResults
from cord_fmri.results.maps import map_session


class Edges:
    """The connections between regions. `keys` names the columns of `values`."""

    output = "edges"

    def __init__(self, group: GroupResults) -> None:
        names = group.session().regions["name"].to_numpy(object)
        self.group, self.graph = group, EdgeGraph(len(names))
        self.keys = pd.DataFrame(
            {"node_a": names[self.graph.first], "node_b": names[self.graph.second]}
        )
        self.words = f"the edges of {len(names):,} regions"

    @cached_property
    def values(self) -> Measurements:
        return self.group.edges().to_numpy()


class Memberships:
    """The pairs of a vertex and a network that are tested in maps, whatever the model is."""

    output, graph = "vertices", None

    def __init__(self, group: GroupResults, n_scans: int) -> None:
        from cord_fmri.clustering.maps.measures import FEWEST_SECONDS, contested

        if (maps := group.maps) is None or np.isnan(maps.membership).all():
            raise InputError(
                f"No scan of {group.name} has a map from {FEWEST_SECONDS // 60} minutes of "
                "data or more, so there is nothing to test. The subjects' pages say why."
            )
        self.group, self.n_scans, self.tested = group, n_scans, contested(maps.membership)
        vertices, networks = np.nonzero(self.tested)
        places = dict(zip("xyz", maps.geometry.points[vertices].round(1).T, strict=True))
        names = np.array(maps.template.names, object)[networks]
        self.keys = pd.DataFrame({"vertex": vertices, **places, "cluster_name": names})
        self.words = f"{len(vertices):,} memberships of vertices"

    @cached_property
    def values(self) -> Measurements:
        """A row for each whole session; NaN for one without a map."""
        values = np.full((self.n_scans, len(self.keys)), np.nan, np.float32)
        scans = (map_session(scan) for member in self.group.members() for scan in member.sessions)
        count = 0
        for count, scan in enumerate(scans, 1):
            if not scan.problem:
                values[count - 1] = scan.membership[self.tested]
        if count != self.n_scans:
            raise InputError(
                f"Some subjects' results in {self.group.out_dir} have changed since the group "
                "level began. Run it again."
            )
        return values


@dataclass(frozen=True)
class Outcomes:
    """All tables and arrays have a row for each whole session of each person, in one order."""

    group: GroupResults

    @cached_property
    def scans(self) -> pd.DataFrame:
        """The `session`, `mean_fd` and `minutes_kept` of each, by person."""
        table = self.group.quality
        if table is None or self.group.settings["atlas_kind"] == "voxels":
            raise InputError(
                f"{self.group.name} has no regions whose connectivity could be tested. Run the "
                "participant level with an --atlas and without --voxelwise."
            )
        figures = table.set_index(ID).reindex(columns=[MEAN_FD, MINUTES_KEPT]).astype(float)
        return figures.assign(session=table[SESSION].fillna("").to_numpy(object))

    def own_labels(self) -> list[str]:
        """The sessions as each person's files name them, where the group has numbered them."""
        if not all(re.fullmatch(r"visit\d+", label) for label in self.scans[SESSION]):
            return self.scans[SESSION].tolist()
        members = self.group.members()
        return [scan.entities.get("ses", "") for member in members for scan in member.sessions]

    @cached_property
    def measures(self) -> pd.DataFrame:
        """Columns are labelled by TEST_KEYS. Pooled networks lean toward the larger group."""
        if (networks := self.group.networks) is None:
            return pd.DataFrame(
                index=self.scans.index, columns=pd.MultiIndex.from_tuples([], names=TEST_KEYS)
            )
        table = measures_by_scan(networks[networks["method"] != POOLED])
        return table.reindex(self.scans.set_index(SESSION, append=True).index)

    @cached_property
    def places(self) -> Edges | Memberships:
        is_map = self.group.settings["atlas_kind"] == "map"
        return Memberships(self.group, len(self.scans)) if is_map else Edges(self.group)

    def reliability(self, design: Design) -> pd.DataFrame:
        """Each measure's ICC of the first tested visit and the next, net of the model's terms."""
        sessions, values = self.scans[SESSION], self.measures.to_numpy(float)
        places = {scan: place for place, scan in enumerate(sessions.items())}
        first, *later = design.sample.visits or [""]
        order = [label for label in visit_order(self.scans) if label]
        later = later or order[order.index(first) + 1 :] if first else []
        # The scan 1+2 of --train-sessions has no retest in either of its parts.
        retest = next((label for label in later if label not in first.split("+")), None)
        people = design.matrix.index
        both = (design.sample.sessions == first) & people.isin(sessions.index[sessions == retest])
        rows = np.array([[places[who, first], places[who, retest]] for who in people[both]], int)
        terms, pairs = design.formula[both].to_numpy(), values[rows.reshape(-1, 2)]
        figures = np.reshape([_net_icc(pair, terms) for pair in pairs.transpose(2, 0, 1)], (-1, 3))
        return pd.DataFrame(figures, self.measures.columns, ["icc", "icc_low", "icc_high"])


def _net_icc(pair: Floats, terms: Floats) -> Floats:
    """A group difference that lasts would otherwise pass for reliability."""
    known = np.isfinite(pair).all(axis=1)
    if known.sum() < FEWEST_FOR_ICC or known.sum() < (span := basis(terms[known])).shape[1] + 3:
        return np.full(3, np.nan)
    net = without(span, pair[known]) + pair[known].mean(axis=0)
    return np.ravel(icc_interval(net[:, :1], net[:, 1:], fitted=span.shape[1]))
