"""The retest score for more variables than a dense matrix could hold, a strip of rows at a time."""

import numpy as np

from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.correlation import correlator
from cord_fmri.clustering.validation import as_codes, as_samples, refuse_correlation_matrix

_STRIP_VALUES = 2**22


def squared_losses(X1: Floats, labels: Integers, X2: Floats, method: str) -> dict[str, float]:
    """How well three estimates from one table predict the correlation matrix of another.

    Blocks are averaged over all the columns of `X1`. Losses are over the columns that both have.

    Parameters
    ----------
    X1 : ndarray of shape (n_samples, n_variables)
        The table that was clustered.
    labels : ndarray of shape (n_variables,)
        Each variable's cluster, from 0 with no number left out.
    X2 : ndarray of shape (n_retest_samples, n_variables)
        The retest. A variable that it lacks is a column of NaN; no other value may be missing.
    method : {"kendall", "pearson"}
        The correlation; see `correlation`.

    Returns
    -------
    dict
        The squared Frobenius loss of the block average ("CORD"), of the matrix of `X1` ("raw") and
        of the identity matrix ("identity").

    Examples
    --------
    >>> X1, X2 = np.random.default_rng(0).normal(size=(2, 50, 20))
    >>> losses = squared_losses(X1, np.arange(20) // 10, X2, "pearson")
    >>> losses["CORD"] < losses["raw"]
    True
    """
    X1, labels, X2 = _checked(X1, labels, X2)
    order = np.argsort(labels, kind="stable")
    labels, shared = labels[order], np.isfinite(X2[0, order])
    first = correlator(X1[:, order], method)
    second = correlator(np.nan_to_num(X2[:, order]), method)  # a constant correlates with nothing
    sizes, shared_sizes = np.bincount(labels), np.bincount(labels, shared)
    ends, p = np.cumsum(sizes), len(labels)
    step = max(1, _STRIP_VALUES // p)
    raw = identity = blocks = 0.0
    carried = np.zeros((2, len(sizes)))  # the sums so far of a cluster that spans strips
    for top in range(0, p, step):
        rows = slice(top, min(top + step, p))
        strips = np.array([source.tile(rows, slice(0, p)) for source in (first, second)])
        strips[:, np.arange(strips.shape[1]), np.arange(top, rows.stop)] = 0
        raw += shared[rows] @ (strips[0] - strips[1]) ** 2 @ shared
        identity += np.vdot(strips[1], strips[1])
        clusters, starts = np.unique(labels[rows], return_index=True)
        sums = np.add.reduceat(np.add.reduceat(strips, starts, axis=1), ends - sizes, axis=2)
        sums[:, 0] += carried
        whole = ends[clusters] <= rows.stop
        carried = sums[:, -1] * ~whole[-1]
        means = sums[0, whole] / np.maximum(_entries(sizes, clusters[whole]), 1)
        counted = _entries(shared_sizes, clusters[whole])
        # |means - R2|^2 = |means|^2 - 2 <means, R2> + |R2|^2
        blocks += np.sum(means * (counted * means - 2 * sums[1, whole]))
    return {
        "CORD": max(float(blocks + identity), 0),
        "raw": float(raw),
        "identity": float(identity),
    }


def _checked(X1: Floats, labels: Integers, X2: Floats) -> tuple[Floats, Integers, Floats]:
    X1, X2 = as_samples(X1), as_samples(X2, may_lack=True)
    for samples in (X1, X2):
        refuse_correlation_matrix(samples)
    p = X1.shape[1]
    if X2.shape[1] != p:
        raise ValueError(
            f"X1 has {p} columns and X2 has {X2.shape[1]}. Give X2 the same columns, with NaN "
            "throughout those that it lacks."
        )
    if np.isfinite(X2[0]).sum() < 2:
        raise ValueError("The two tables have fewer than 2 usable variables in common.")
    codes = as_codes(labels, p)
    if not np.array_equal(codes, labels):
        raise ValueError("The labels must count from 0, with no number left out.")
    return X1, codes, X2


def _entries(sizes: Integers | Floats, clusters: Integers) -> Floats:
    """The off-diagonal entries in each block of these clusters' rows."""
    entries = np.outer(sizes[clusters], sizes).astype(float)
    entries[np.arange(len(clusters)), clusters] -= sizes[clusters]
    return entries
