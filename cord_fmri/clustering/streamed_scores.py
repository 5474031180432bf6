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
    starts, p = np.cumsum(sizes) - sizes, len(labels)
    step = max(1, _STRIP_VALUES // p)
    raw = identity = blocks = 0.0  # over the entries above the diagonal
    carried = np.zeros((2, len(sizes)))  # the sums so far of a cluster that spans strips
    for top in range(0, p, step):
        rows, later = slice(top, min(top + step, p)), slice(labels[top], None)
        strips = np.array([source.tile(rows, slice(top, p)) for source in (first, second)])
        strips[:, :, :step] = np.triu(strips[:, :, :step], 1)
        raw += shared[rows] @ (strips[0] - strips[1]) ** 2 @ shared[top:]
        identity += np.vdot(strips[1], strips[1])
        cuts = np.maximum(starts[later] - top, 0)
        sums = np.add.reduceat(np.add.reduceat(strips, cuts[cuts < step], axis=1), cuts, axis=2)
        sums[:, 0] += carried[:, later]
        n_whole = int(np.sum(starts[later] + sizes[later] <= rows.stop))
        carried[:, later] = sums[:, n_whole:].sum(axis=1)
        means = sums[0, :n_whole] / np.maximum(_entries(sizes[later], n_whole), 1)
        # |means - R2|^2 = |means|^2 - 2 <means, R2> + |R2|^2
        counted = _entries(shared_sizes[later], n_whole)
        blocks += np.sum(means * (counted * means - 2 * sums[1, :n_whole]))
    halves = {"CORD": max(blocks + identity, 0), "raw": raw, "identity": identity}
    return {name: 2 * float(half) for name, half in halves.items()}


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


def _entries(sizes: Integers | Floats, n_rows: int) -> Floats:
    """The entries in each block of the first clusters' rows; within a cluster, of one triangle."""
    entries = np.outer(sizes[:n_rows], sizes).astype(float)
    np.fill_diagonal(entries, sizes[:n_rows] * (sizes[:n_rows] - 1) / 2)
    return entries
