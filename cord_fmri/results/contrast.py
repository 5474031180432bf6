"""The results of testing one term of a group model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import pandas as pd

from cord_fmri.errors import InputError, counted, listing
from cord_fmri.results.reading import ResultFiles
from cord_fmri.results.schema import ATLAS, COHORT

if TYPE_CHECKING:
    from cord_fmri.results.group import GroupResults

SIGNIFICANT = 0.05  # a corrected p of this or less is reported as an effect
FEWEST_FOR_ICC = 5  # people with a retest; with fewer, the ICC lands anywhere from below 0 to 1
ANY = "any"  # the `level` of the rows that test all of a term's columns at once
TEST_KEYS = ["method", "measure", "cluster_name", "other_name"]
MEASURES = ["size", "area", "within", "between", "segregation"]
PAIR = "with_"  # prefix of a `GroupResults.networks` column; the other network's name follows
FIXED = (ATLAS, COHORT)  # the methods whose networks have the same regions in everybody


@dataclass(frozen=True, eq=False, repr=False)
class ContrastResults(ResultFiles):
    """One tested term of a group model, as `GroupResults.contrast` returns it."""

    group: "GroupResults"

    def __repr__(self) -> str:
        return (
            f"<ContrastResults {self.label}: {self.model}; {counted(self.record['N'], 'subject')}>"
        )

    @property
    def label(self) -> str:
        """The contrast's label, which follows "contrast-" in its files' names."""
        return self.entities["contrast"]

    @property
    def term(self) -> str:
        """The tested term, such as "diagnosis"."""
        return str(self.record["Contrast"])

    @property
    def model(self) -> str:
        """The formula that was asked for. `design` also has the columns that were added to it."""
        return " + ".join(self.record["Terms"]) or "1"

    @property
    def change(self) -> list[str]:
        """The two sessions whose difference was tested; empty without ``--change``."""
        return list(self.record["Change"])

    @property
    def visits(self) -> list[str]:
        """The labels of the sessions that were modelled, in order."""
        return list(self.record.get("Visits", self.change))

    @property
    def groups(self) -> list[str]:
        """The names of the compared groups, as in `balance["group"]`, the reference first."""
        if (sample := self.sample) is None:
            return list(self.record["Levels"].get(self.term, ()))
        return sample["level"][sample["variable"] == "people"].tolist()[:-1]

    @property
    def levels(self) -> list[str]:
        """The levels that were compared with a factor's reference; empty for a numeric term."""
        return [entry["Level"] for entry in self.record["Comparisons"] if entry["Level"]]

    @property
    def left_out(self) -> dict[str, str]:
        """The group's subjects or single sessions that are not in the model, with the reason."""
        return dict(self.record["LeftOut"])

    @property
    def tests(self) -> pd.DataFrame:
        """A row for each network measure, with `estimate`, `p_fwe` and the measure's `icc`."""
        return self.table("tests")

    @property
    def edges(self) -> pd.DataFrame:
        """A row for each edge, with `estimate`, `q`, `p_fwe`, and its `component`'s `p_nbs`."""
        return self.table("edges")

    @property
    def vertices(self) -> pd.DataFrame:
        """A map's tests of membership: a row for each tested `vertex` and `cluster_name`."""
        return self.table("vertices")

    @property
    def design(self) -> pd.DataFrame:
        """The design matrix, indexed by `participant_id`, and by any repeated `session`."""
        table = self.table("design")
        return table.set_index(table.filter(["participant_id", "session"]).columns.tolist()).astype(
            float
        )

    @property
    def means(self) -> pd.DataFrame | None:
        """Each network measure's adjusted `mean` and its interval, at each tested `level`."""
        return self._optional("means")

    @property
    def sample(self) -> pd.DataFrame | None:
        """The number of people, their covariates, motion and minutes of data, by `level`."""
        return self._optional("sample")

    @property
    def balance(self) -> pd.DataFrame:
        """Each modelled scan's `session`, `group` or `value`, `motion` and `minutes` of data."""
        return self.table("balance").set_index("participant_id")

    def values(self, test: Mapping[Any, Any] | pd.Series) -> pd.DataFrame:
        """Read each person's value of one network measure.

        Parameters
        ----------
        test : pandas.Series or dict
            A row of `tests`.

        Returns
        -------
        pandas.DataFrame
            `balance`, with the unadjusted measure, or its change, as `observed`.

        Examples
        --------
        >>> contrast = group.contrast("diagnosis")
        >>> contrast.values(contrast.tests.iloc[0]).columns[-1]
        'observed'
        """
        table = self.balance
        key = tuple("" if pd.isna(test[name]) else test[name] for name in TEST_KEYS)
        known = self._measures[key].to_dict() if key in self._measures else {}
        labels = table["session"].fillna("") if "session" in table else [""] * len(table)
        visits = [[label] * len(table) for label in self.change] or [list(labels)]
        *before, after = (
            pd.Series(map(known.get, zip(table.index, own, strict=True)), table.index, float)
            for own in visits
        )
        return table.assign(observed=after - sum(before))

    @cached_property
    def _measures(self) -> pd.DataFrame:
        networks = self.group.networks
        return pd.DataFrame() if networks is None else measures_by_scan(networks)

    def meaning(self, level: str | None = None) -> str:
        """Say what an estimate is.

        Parameters
        ----------
        level : str, optional
            One of `levels`; by default the first.

        Returns
        -------
        str
            Such as "patient minus control", or "per unit of age".

        Examples
        --------
        >>> group.contrast("diagnosis").meaning()
        'patient minus control'
        """
        for entry in self.record["Comparisons"]:
            if level in (None, entry["Level"]):
                return str(entry["Meaning"])
        raise InputError(f"{self.term} has no level {level!r} to compare: {listing(self.levels)}.")


def meanings(contrast: ContrastResults) -> str:
    """Join the meanings of all levels' estimates, such as "patient minus control"."""
    return "; ".join(entry["Meaning"] for entry in contrast.record["Comparisons"])


def measures_by_scan(networks: pd.DataFrame) -> pd.DataFrame:
    """Pivot `GroupResults.networks` to one row per scan and one column per measure (TEST_KEYS)."""
    columns: dict[tuple[Any, ...], pd.Series] = {}
    scans = networks.fillna({"session": ""}).set_index(["participant_id", "session"])
    for method, table in scans.groupby("method", sort=False):
        by_name = dict(iter(table.groupby("cluster_name", sort=False)))
        for measure in table.columns.intersection(MEASURES, sort=False):
            # A fixed network's size is the same in everybody.
            if measure != "size" or method not in FIXED:
                columns |= {(method, measure, name, ""): by_name[name][measure] for name in by_name}
        for name, other in combinations(by_name, 2):
            if (pair := PAIR + str(other)) in table:
                columns[method, "pair", name, other] = by_name[name][pair]
    labels = pd.MultiIndex.from_tuples(columns, names=TEST_KEYS)
    table = pd.DataFrame(dict(enumerate(columns.values())), scans.index.unique())
    return table.set_axis(labels, axis=1)
