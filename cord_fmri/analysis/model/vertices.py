"""A contrast on maps, vertex by vertex: where do people differ in a network's membership?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cord_fmri.analysis.model.bootstrap import Resampling
from cord_fmri.analysis.model.design import Design
from cord_fmri.analysis.model.effects import Measurements
from cord_fmri.analysis.model.inference import outcome_tests
from cord_fmri.clustering.arrays import Flags
from cord_fmri.clustering.maps.measures import FEWEST_SECONDS, contested
from cord_fmri.errors import InputError
from cord_fmri.results.group import GroupResults
from cord_fmri.results.group_maps import GroupMaps
from cord_fmri.results.maps import map_session


@dataclass(frozen=True)
class Memberships:
    """The outcomes are pairs of a vertex and a network, chosen without regard to the model."""

    group: GroupResults
    n_scans: int

    @cached_property
    def maps(self) -> GroupMaps:
        if (maps := self.group.maps) is None or np.isnan(maps.membership).all():
            raise InputError(
                f"No scan of {self.group.name} has a map from {FEWEST_SECONDS // 60} minutes of "
                "data or more, so there is nothing to test. The subjects' pages say why."
            )
        return maps

    @cached_property
    def tested(self) -> Flags:
        return contested(self.maps.membership)

    @cached_property
    def values(self) -> Measurements:
        """A row for each whole session; NaN for one without a map."""
        values = np.full((self.n_scans, self.tested.sum()), np.nan, np.float32)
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

    def tests(self, design: Design, resampling: Resampling) -> pd.DataFrame:
        """Test all networks at all vertices as one family."""
        vertices, networks = np.nonzero(self.tested)
        keys = pd.DataFrame(self.maps.geometry.points[vertices].round(1), columns=[*"xyz"])
        keys.insert(0, "vertex", vertices)
        keys["cluster_name"] = np.array(self.maps.template.names, object)[networks]
        return outcome_tests(design, design.modelled(self.values), keys, resampling)
