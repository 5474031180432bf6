"""The reasons for refusing a contrast: too few people, or an effect that has another name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from cord_fmri.analysis.model.effects import LEAST_DF
from cord_fmri.analysis.model.nuisance import Nuisance
from cord_fmri.analysis.model.sandwich import Model, basis, tested_sandwich, without
from cord_fmri.clustering.arrays import Floats
from cord_fmri.errors import InputError, counted, listing

LEAST_IN_GROUP = 3
MOST_EXPLAINED = 0.9  # of a contrast by a nuisance: a variance inflation factor of ten
_ALL_EXPLAINED = 1 - 1e-8
_UNBALANCED_P = 0.05


def refuse_small_groups(name: str, groups: pd.Series) -> None:
    for level in groups.cat.categories:
        if len(people := groups.index[groups == level].unique()) < LEAST_IN_GROUP:
            raise InputError(
                f"{name} is {level!r} only for {listing(people)}, and a group needs "
                f"{LEAST_IN_GROUP} people. Correct it, or leave them out with --where."
            )


def refuse_small_design(model: Model, names: Sequence[str], tested: Sequence[str]) -> None:
    for name in tested:
        sandwich = tested_sandwich(model, [names.index(name)])
        if (df := sandwich.df if sandwich else 0) < LEAST_DF:
            people, clusters = model.people.max() + 1, model.clusters.max() + 1
            related = f" of {clusters} families" if clusters < people else ""
            within = ", which varies by visit and is estimated within people," * model.within
            raise InputError(
                f"Too few people decide {name}{within} to test it: {counted(people, 'subject')}"
                f"{related} give it {np.floor(10 * df) / 10} degrees of freedom, and with under "
                f"{LEAST_DF} false findings are too likely. Add people to the smallest group, take "
                "terms out of --model, or take the log of a covariate that has extreme values."
            )


@dataclass(frozen=True)
class Rivals:
    """Checks of the tested columns against what else could explain their effect."""

    contrast: str
    tested: pd.DataFrame
    centred: Callable[[Floats], Floats]  # within people, if the test is

    def refuse_nuisance(self, nuisance: Nuisance, groups: pd.Series | None) -> None:
        if nuisance.columns.empty:
            return
        if groups is not None:
            reference, *levels = groups.cat.categories
            for level in levels:
                if ranges := _separate_ranges(nuisance.values, groups, (reference, level)):
                    raise self._refusal(nuisance.words, f"the groups do not overlap ({ranges})")
        self.refuse_if_explained(nuisance.words, nuisance.columns)

    def refuse_together(
        self, terms: Mapping[str, list[str]], formula: pd.DataFrame, matrix: pd.DataFrame
    ) -> None:
        """Refuse a term that the formula's others, or all columns of `matrix`, explain."""
        others = {name: matrix[own] for name, own in terms.items() if name != self.contrast}
        others["the model's other terms together"] = formula.drop(columns=self.tested.columns)
        for name, columns in others.items():
            self.refuse_if_explained(name, columns, _ALL_EXPLAINED)
        added = matrix.drop(columns=formula.columns)
        self.refuse_if_explained(f"{listing(added)} together", added, given=formula)

    def go_with(self, columns: pd.DataFrame) -> bool:
        """Whether some tested column is balanced over `columns` worse than chance would have it."""
        for name in self.tested.columns:
            (before, spare), (after, left) = self._unexplained(name, columns, None)
            if spare > left and before > after:
                ratio = (before - after) / (spare - left) / (after / left)
                if fdtrc(spare - left, left, ratio) < _UNBALANCED_P:
                    return True
        return False

    def refuse_if_explained(
        self,
        rival: str,
        columns: pd.DataFrame,
        most: float = MOST_EXPLAINED,
        given: pd.DataFrame | None = None,
    ) -> None:
        """Refuse a term that these columns explain, by their adjusted partial R squared."""
        for name in self.tested.columns:
            before, after = (total / df for total, df in self._unexplained(name, columns, given))
            if after <= (1 - most) * before + 1e-16 * np.mean(self.tested[name] ** 2):
                share = 1 - after / before if after < before else 1
                raise self._refusal(rival, f"that explains {share:.0%} of {name}")

    def _unexplained(
        self, name: str, columns: pd.DataFrame, given: pd.DataFrame | None
    ) -> list[tuple[float, int]]:
        """A column's sum of squares and its df, before and after `columns` have explained it."""
        given = self.tested.assign(intercept=1.0) if given is None else given
        tested, before, extra = (
            self.centred(table.to_numpy(float)).round(12)
            for table in (self.tested[[name]], given.drop(columns=name), columns)
        )
        return [
            (float(np.sum(without(known, tested) ** 2)), max(len(tested) - known.shape[1], 1))
            for known in (basis(before), basis(np.hstack([before, extra])))
        ]

    def _refusal(self, rival: str, reason: str) -> InputError:
        return InputError(
            f"--contrast {self.contrast} cannot be told apart from {rival}: {reason}, so any "
            "effect could be either's. Compare people who are alike in this, chosen with --where."
        )


def _separate_ranges(values: pd.Series, groups: pd.Series, levels: tuple[str, str]) -> str | None:
    first, second = (values[groups == level].dropna() for level in levels)
    overlap = first.max() >= second.min() and second.max() >= first.min()
    if overlap or min(len(first), len(second)) < LEAST_IN_GROUP:
        return None
    return f"{values.name} is " + " and ".join(
        f"{known.min():.3g} to {known.max():.3g} for {level}"
        for known, level in zip((first, second), levels, strict=True)
    )
