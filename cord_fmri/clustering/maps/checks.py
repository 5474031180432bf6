"""Whether a scan holds the template's networks where the template has them.

Agreement between repeated maps cannot tell: smooth noise agrees with itself by the prior alone.
"""

import numpy as np
from scipy.sparse.csgraph import dijkstra, reverse_cuthill_mckee
from scipy.spatial import KDTree

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.maps.prior import MapPrior
from cord_fmri.clustering.maps.series import UnitSeries, indicators, sample_of

# In simulations smooth noise stays near 0, and the poorest usable scans reach 0.2.
LEAST_RESEMBLANCE = 0.15
# Eleven sound real scans gained at most 0 from a mirrored template, and -0.03 from a shifted one.
SWAPPED_GAIN, SHIFTED_GAIN = 0.03, 0.05
NEAR_MM = 15  # as far as smoothing carries a signal
# The search for a shift: it reaches 30 mm, and a sample of the vertices keeps it quick.
STEPS, STEP_MM, SAMPLED_VERTICES = 3, 10, 1500


def find_problem(
    unit: UnitSeries, prior: MapPrior, swapped: Integers | None, places: Floats | None
) -> tuple[float, str | None]:
    """The scan's resemblance to the template, and any reason to give it no map."""
    if not unit.covered.any():
        return 0.0, "The scan has no signal in the cortex. Check its space and its mask."
    resemblance = _resemblance(unit, prior, places)
    # Faults go by their gain beyond the limit. On noise, a template of rounder networks gains some.
    faults = {0.0 if resemblance >= LEAST_RESEMBLANCE else 0.25: ""}
    if swapped is not None:
        better = _gain(unit, prior.labels, np.where(swapped >= 0, prior.labels[swapped], -1))
        faults[better - SWAPPED_GAIN] = (
            f"The hemispheres seem to be swapped: the template fits {better:.0%} better with left "
            "and right exchanged. Check the files' names, or the image's orientation."
        )
    if places is not None:
        better, shift = _best_shift(unit, prior, places)
        faults[better - SHIFTED_GAIN] = (
            f"The scan seems to be misregistered: the template fits {better:.0%} better when moved "
            f"by {np.linalg.norm(shift):.0f} mm. Check its registration and its space."
        )
    if fault := faults[max(faults)]:
        return resemblance, fault
    if resemblance < LEAST_RESEMBLANCE:
        return resemblance, (
            f"The scan does not show the template's networks (resemblance {resemblance:.2f}; a "
            f"map needs {LEAST_RESEMBLANCE}). It is noise, or in another space. Check its "
            "preprocessing."
        )
    return resemblance, None


def _resemblance(unit: UnitSeries, prior: MapPrior, places: Floats | None) -> float:
    """Cohen's kappa between the template and the networks that the scan alone would choose.

    Each network is cut in two, mostly between the hemispheres, and a vertex chooses among the
    halves on the far side. Those near a cut or the midline, which smoothing crosses, do not count.
    """
    graph = prior.neighbours
    order = reverse_cuthill_mckee(graph, True) if places is None else places[:, 0].argsort()
    members = indicators(prior.labels, prior.n_networks) * unit.covered
    ranks = np.empty_like(members)
    ranks[:, order] = members[:, order].cumsum(axis=1)
    first = (members * (2 * ranks <= members.sum(axis=1, keepdims=True))).any(axis=0)
    to_first, to_second = (unit.correlations(unit.sums(members * h)) for h in (first, ~first))
    chosen = prior.blur(np.where(first, to_second, to_first)).argmax(axis=0)
    starts, ends = graph.nonzero()
    cut = starts[(first[starts] != first[ends]) & (prior.labels[starts] == prior.labels[ends])]
    judged = unit.covered & np.isinf(dijkstra(graph, indices=cut, min_only=True, limit=NEAR_MM))
    if places is not None:
        judged &= np.abs(places[:, 0]) > NEAR_MM
    judged = judged if judged.any() else unit.covered
    chosen, expected = chosen[judged], prior.labels[judged]
    chance = (np.bincount(chosen, minlength=prior.n_networks) / len(chosen))[expected].mean()
    return float((np.mean(chosen == expected) - chance) / (1 - chance)) if chance < 1 else 0.0


def _best_shift(unit: UnitSeries, prior: MapPrior, places: Floats) -> tuple[float, Floats]:
    """The greatest gain from moving the template, along the best of each step's six directions."""
    sample, inside = sample_of(unit.covered, SAMPLED_VERTICES), prior.labels >= 0
    some = UnitSeries(unit.values[:, sample], unit.covered[sample])
    cortex = KDTree(places[inside], balanced_tree=False)
    path = [(-np.inf, np.zeros(3))]
    for _ in range(STEPS):
        shifts = path[-1][1] + STEP_MM * np.vstack([np.eye(3), -np.eye(3)])
        shifts = shifts[shifts.any(axis=1)]
        moved = prior.labels[inside][cortex.query(places[sample] + shifts[:, None])[1]]
        gains = [_gain(some, prior.labels[sample], labels) for labels in moved]
        path.append((max(gains), shifts[np.argmax(gains)]))
    return max(path, key=lambda step: step[0])


def _gain(unit: UnitSeries, labels: Integers, others: Integers) -> float:
    """How much more of the variance the networks' means explain under other labels."""
    explained = []
    for partition in (labels, others):
        members = indicators(partition, partition.max() + 1) * (unit.covered & (others >= 0))
        squares = np.square(unit.sums(members)).sum(axis=1)
        explained.append(float(squares @ (1 / np.maximum(members.sum(axis=1), 1))))
    return explained[1] / explained[0] - 1 if explained[0] else 0.0
