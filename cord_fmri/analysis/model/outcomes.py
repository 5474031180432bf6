"""What a model explains: each scan's network measures and edges, from the group's results."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.reliability import icc_interval
from cord_fmri.analysis.methods import POOLED
from cord_fmri.analysis.model.design import Design
from cord_fmri.analysis.model.effects import Measurements
from cord_fmri.analysis.model.nuisance import MEAN_FD, MINUTES_KEPT
from cord_fmri.analysis.model.sample import visit_order
from cord_fmri.analysis.model.sandwich import basis, without
from cord_fmri.analysis.model.vertices import Memberships
from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError
from cord_fmri.inputs.participants import ID, SESSION
from cord_fmri.results.contrast import FEWEST_FOR_ICC, TEST_KEYS, measures_by_scan
from cord_fmri.results.group import GroupResults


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
    def edges(self) -> Measurements:
        return self.group.edges().to_numpy()

    @cached_property
    def memberships(self) -> Memberships | None:
        """What maps have in place of edges."""
        is_map = self.group.settings["atlas_kind"] == "map"
        return Memberships(self.group, len(self.scans)) if is_map else None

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
