"""G-models: populations whose covariance has one value for each pair of clusters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Floats, Integers, unmasked

Kind = Literal["block", "sparse", "negative"]
KINDS: tuple[Kind, ...] = ("block", "sparse", "negative")
Margins = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class GModel:
    """A population whose variables fall into clusters.

    Attributes
    ----------
    covariance : ndarray of shape (p, p)
        The covariance matrix of its p variables.
    labels : ndarray of shape (p,)
        Each variable's cluster, from 0.

    Examples
    --------
    >>> g_block([[1]], sizes=2).correlation.tolist()
    [[1.0, 0.5], [0.5, 1.0]]
    """

    covariance: Floats
    labels: Integers

    @property
    def correlation(self) -> Floats:
        """The covariance matrix, scaled to unit variances."""
        variances = np.diag(self.covariance)
        return self.covariance / np.sqrt(np.outer(variances, variances))


def g_block(C: ArrayLike, sizes: ArrayLike, noise: ArrayLike = 1.0) -> GModel:
    """The model with one covariance for each pair of clusters, plus noise on the diagonal.

    `C` need not be positive semidefinite, so long as the covariance is positive definite.

    Parameters
    ----------
    C : array_like of shape (k, k)
        The covariance of two variables, for each pair of clusters.
    sizes : int or array_like of shape (k,)
        The number of variables in each cluster.
    noise : float or array_like of shape (k,), default=1.0
        The variance that each variable has beyond `C`, by cluster.

    Returns
    -------
    GModel
        The population's `covariance`, `correlation` and `labels`.

    References
    ----------
    .. [1] Bunea, Giraud and Luo (2015). Community estimation in G-models via CORD.
       arXiv:1508.01939v1.

    Examples
    --------
    >>> g_block([[1, 0], [0, 2]], sizes=[2, 1]).covariance.tolist()
    [[2.0, 1.0, 0.0], [1.0, 2.0, 0.0], [0.0, 0.0, 3.0]]
    """
    between = np.asarray(unmasked(C), dtype=np.float64)
    k = len(between)
    if between.shape != (k, k) or not np.allclose(between, between.T):
        raise ValueError("C must be a symmetric matrix of numbers")
    counts, variances = _per_cluster(sizes, k, "sizes"), _per_cluster(noise, k, "noise")
    if (counts % 1).any():
        raise ValueError("sizes must be whole numbers")
    # The covariance's other eigenvalues are the noise variances.
    if np.linalg.eigvalsh(between + np.diag(variances / counts))[0] <= 0:
        raise ValueError("C is too negative for a covariance: add noise or make clusters smaller")
    labels = np.repeat(np.arange(k), counts.astype(np.int64))
    return GModel(between[np.ix_(labels, labels)] + np.diag(variances[labels]), labels)


def talk_model(
    kind: Kind,
    p: int = 200,
    k: int = 10,
    seed: int = 0,
    *,
    sizes: ArrayLike | None = None,
    noise: ArrayLike = 1.0,
) -> GModel:
    """A G-block model of one of the three kinds that Xi Luo's talk on CORD names.

    Parameters
    ----------
    kind : {"block", "sparse", "negative"}
        For "block", the matrix C of `g_block` repeats [[0.6, 0.8], [0.8, 2]] along its diagonal.
        For "sparse", it has 0.6 on its diagonal, and links each cluster by +-0.25 to its two
        neighbours on a ring. For "negative", it repeats [[0.3, c], [c, 1.5]], with c so large that
        C has a negative eigenvalue, half the one at which the covariance would be singular.
    p : int, default=200
        The number of variables.
    k : int, default=10
        The number of clusters.
    seed : int, default=0
        Draws the ring and the signs of the sparse model.
    sizes : int or array_like of shape (k,), optional
        The clusters' sizes, in place of equal shares of `p`.
    noise : float or array_like of shape (k,), default=1.0
        The variance that each variable has beyond C, by cluster.

    Returns
    -------
    GModel
        The population's `covariance`, `correlation` and `labels`.

    Examples
    --------
    >>> talk_model("block", p=6, k=2).labels.tolist()
    [0, 0, 0, 1, 1, 1]
    """
    if k < 2 or (sizes is None and p < k):
        raise ValueError(f"need at least 2 clusters and a variable for each, not p={p}, k={k}")
    if sizes is None:
        sizes = np.bincount(np.arange(p) % k)
    if kind == "block":
        C = _repeated(0.6, 0.8, 2.0, k)
    elif kind == "sparse":
        rng = np.random.default_rng(seed)
        ring, links = rng.permutation(k), np.zeros((k, k))
        links[ring, np.roll(ring, 1)] = rng.choice([-0.25, 0.25], k)
        C = 0.6 * np.eye(k) + links + links.T
    elif kind == "negative":
        depth = np.min(_per_cluster(noise, k, "noise") / _per_cluster(sizes, k, "sizes")) / 2
        C = _repeated(0.3, np.sqrt((0.3 + depth) * (1.5 + depth)), 1.5, k)
    else:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
    return g_block(C, sizes, noise)


def sample(model: GModel, n: int, seed: int = 0, margins: Margins | None = None) -> Floats:
    """Draw independent Gaussian rows from a model.

    Parameters
    ----------
    model : GModel
        The population.
    n : int
        The number of rows.
    seed : int, default=0
        Seeds the draws.
    margins : callable, optional
        An increasing function, such as `numpy.exp`, to apply to every value: a Gaussian copula.

    Returns
    -------
    ndarray of shape (n, p)
        Samples x variables.

    Examples
    --------
    >>> sample(talk_model("sparse"), n=50).shape
    (50, 200)
    """
    white = np.random.default_rng(seed).standard_normal((n, len(model.labels)))
    X: Floats = white @ np.linalg.cholesky(model.covariance).T
    return margins(X) if margins else X


def sample_latent(
    C: ArrayLike, sizes: ArrayLike, n: int, seed: int = 0, noise: ArrayLike = 1.0
) -> tuple[Floats, Floats]:
    """Draw rows in which each variable is its cluster's latent variable plus noise.

    Parameters
    ----------
    C : array_like of shape (k, k)
        The covariance of the latent variables; positive semidefinite.
    sizes : int or array_like of shape (k,)
        The number of variables in each cluster.
    n : int
        The number of rows.
    seed : int, default=0
        Seeds the draws.
    noise : float or array_like of shape (k,), default=1.0
        The variance that each variable has beyond `C`, by cluster.

    Returns
    -------
    X : ndarray of shape (n, p)
        The variables, with the covariance of ``g_block(C, sizes, noise)``.
    Z : ndarray of shape (n, k)
        The latent variables.

    References
    ----------
    .. [1] Bunea, Giraud and Luo (2015). Community estimation in G-models via CORD.
       arXiv:1508.01939v1.

    Examples
    --------
    >>> X, Z = sample_latent(np.eye(2), sizes=3, n=50)
    >>> X.shape, Z.shape
    ((50, 6), (50, 2))
    """
    labels = g_block(C, sizes, noise).labels
    between = np.asarray(unmasked(C), dtype=np.float64)
    if np.linalg.eigvalsh(between)[0] < -1e-10:
        raise ValueError("C is not positive semidefinite, so no latent variables have it")
    rng = np.random.default_rng(seed)
    Z = rng.multivariate_normal(np.zeros(len(between)), between, n, method="eigh")
    spread = np.sqrt(_per_cluster(noise, len(between), "noise"))[labels]
    return Z[:, labels] + spread * rng.standard_normal((n, len(labels))), Z


def _repeated(first: float, between: float, second: float, k: int) -> Floats:
    blocks = np.kron(np.eye((k + 1) // 2), [[first, between], [between, second]])
    return np.asarray(blocks[:k, :k], dtype=np.float64)


def _per_cluster(values: ArrayLike, k: int, name: str) -> Floats:
    array = np.asarray(unmasked(values), dtype=np.float64)
    if array.shape not in {(), (k,)} or not (np.isfinite(array) & (array > 0)).all():
        raise ValueError(f"{name} must be one positive number, or one for each of {k} clusters")
    return np.broadcast_to(array, k)
