"""G-models: populations whose covariance has one value for each pair of clusters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cord_fmri.clustering.arrays import Floats, Integers

Kind = Literal["block", "sparse", "negative"]
KINDS: tuple[Kind, ...] = ("block", "sparse", "negative")
Margins = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class GModel:
    """A population covariance (p, p) and the cluster of each variable (p,)."""

    covariance: Floats
    labels: Integers

    @property
    def correlation(self) -> Floats:
        variances = np.diag(self.covariance)
        return self.covariance / np.sqrt(np.outer(variances, variances))


def g_block(C: ArrayLike, sizes: ArrayLike, noise: ArrayLike = 1.0) -> GModel:
    """The model with covariance `C[k, l]` between clusters k and l, plus noise on the diagonal.

    `sizes` and the variance `noise` are one number or one a cluster. `C` need not be positive
    semidefinite, so long as the covariance is positive definite.
    """
    between = np.asarray(C, dtype=np.float64)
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
    """A G-block model of `p` variables in `k` clusters, equal in size unless `sizes` is given.

    block: `C` repeats [[0.6, 0.8], [0.8, 2]] along its diagonal.
    sparse: `C` has 0.6 on its diagonal, and links each cluster by +-0.25 to its two neighbours
    on a ring. `seed` draws the ring and the signs.
    negative: `C` repeats [[0.3, c], [c, 1.5]], with `c` so large that `C` has a negative
    eigenvalue, half the size of the one at which the covariance would be singular.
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
    """Draw `n` independent Gaussian rows, (n, p).

    An increasing function as `margins`, such as `numpy.exp`, gives a Gaussian copula instead.
    """
    white = np.random.default_rng(seed).standard_normal((n, len(model.labels)))
    X: Floats = white @ np.linalg.cholesky(model.covariance).T
    return margins(X) if margins else X


def sample_latent(
    C: ArrayLike, sizes: ArrayLike, n: int, seed: int = 0, noise: ArrayLike = 1.0
) -> tuple[Floats, Floats]:
    """Draw the G-latent model `X[:, j] = Z[:, cluster of j] + noise`; return X (n, p), Z (n, k).

    X has the covariance of `g_block(C, sizes, noise)`, and Z has `C`.
    """
    labels = g_block(C, sizes, noise).labels
    between = np.asarray(C, dtype=np.float64)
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
    array = np.asarray(values, dtype=np.float64)
    if array.shape not in {(), (k,)} or not (np.isfinite(array) & (array > 0)).all():
        raise ValueError(f"{name} must be one positive number, or one for each of {k} clusters")
    return np.broadcast_to(array, k)
