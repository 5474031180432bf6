"""What the stable, template and pooled fits return."""

from dataclasses import dataclass, field
from typing import Any

from cord_fmri.clustering.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Clustering:
    """Labels for some variables, and an estimate of their correlation matrix.

    Attributes
    ----------
    labels : ndarray of shape (n_variables,)
        Each variable's cluster, from 0; -1 for a variable that has none.
    estimate : ndarray of shape (n_variables, n_variables)
        The method's estimate of the correlation matrix; NaN for a variable without data.
    matrix : ndarray of shape (n_variables, n_variables), or None
        The sample matrix that the estimate was made from.
    confidence : ndarray of shape (n_variables,), or None
        The chance that each variable keeps its cluster in another scan.
    weight : float
        How far the estimate is shrunk from `matrix`, from 0 to 1.
    details : dict
        What the method chose on the way, such as its threshold.
    """

    labels: Integers
    estimate: Floats
    matrix: Floats | None = None
    confidence: Floats | None = None
    weight: float = 0.0
    details: dict[str, Any] = field(default_factory=dict)
