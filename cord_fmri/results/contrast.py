"""The results of testing one term of a group model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from cord_fmri.errors import InputError, counted, listing
from cord_fmri.inputs.names import parse, stem, without
from cord_fmri.results.reading import ResultFiles, Snapshot
from cord_fmri.results.records import group_record
from cord_fmri.results.schema import TEXT_COLUMNS

if TYPE_CHECKING:
    from cord_fmri.results.group import GroupResults

SIGNIFICANT = 0.05  # a corrected p of this or less is reported as an effect
FEWEST_FOR_ICC = 5  # people with a retest; with fewer it is anywhere from far below 0 to 1


@dataclass(frozen=True, eq=False, repr=False)
class ContrastResults(ResultFiles):
    """One tested term of a group model, as `GroupResults.contrast` returns it."""

    record: dict[str, Any]
    group: "GroupResults"

    def __repr__(self) -> str:
        return (
            f"<ContrastResults {self.label}: {self.model}; {counted(self.record['N'], 'subject')}>"
        )

    @property
    def label(self) -> str:
        """What follows "contrast-" in the files' names."""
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
        """The two sessions whose difference was tested; empty for the first session."""
        return list(self.record["Change"])

    @property
    def levels(self) -> list[str]:
        """The levels that were compared with a factor's first; empty for a number."""
        return [entry["Level"] for entry in self.record["Comparisons"] if entry["Level"]]

    @property
    def left_out(self) -> dict[str, str]:
        """The group's subjects who are not in the model, with the reason."""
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
    def design(self) -> pd.DataFrame:
        """The design matrix, indexed by `participant_id`."""
        return self.table("design").set_index("participant_id").astype(float)

    @property
    def balance(self) -> pd.DataFrame:
        """Each person's `group` or `value`, `motion`, `minutes` of data and `block`."""
        return self.table("balance").set_index("participant_id")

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

    def _text_columns(self) -> frozenset[str]:
        return TEXT_COLUMNS | {"level", "reference", "group"}


def meanings(contrast: ContrastResults) -> str:
    """What the estimates are, for all levels at once."""
    return "; ".join(entry["Meaning"] for entry in contrast.record["Comparisons"])


def significant(tests: pd.DataFrame) -> pd.DataFrame:
    """The rows that survive family-wise correction, the strongest first."""
    return tests[tests["p_fwe"] <= SIGNIFICANT].sort_values(["p_fwe", "p"])


def all_contrasts(group: "GroupResults") -> list[ContrastResults]:
    """The contrasts that were tested on the group's present results."""
    found = []
    for path in sorted((group.out_dir / "group").glob("*contrast-*_tests.json")):
        if (file := parse(path)) and stem(without(file.entities, "contrast")) == group.name:
            snapshot = Snapshot(group.out_dir)
            snapshot.record(group_record(group.out_dir, group.name))
            found.append(ContrastResults(snapshot, file.entities, snapshot.record(path), group))
    group.snapshot.check()
    return [results for results in found if results.record["Cohort"] == group.record["Cohort"]]
