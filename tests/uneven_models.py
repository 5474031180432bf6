"""Populations that are not exact G-models."""

import numpy as np

POWER_SIZES = (28, 30, 5, 14, 13, 58, 5, 9, 31, 25, 18, 13, 4, 11)


def uneven(n, seed, sizes=POWER_SIZES):
    """Networks of unequal size whose members each have their own strength."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    shared = rng.uniform(0.4, 0.6, len(labels))
    signals, noise = rng.normal(size=(n, len(sizes))), rng.normal(size=(n, len(labels)))
    return signals[:, labels] * np.sqrt(shared) + noise * np.sqrt(1 - shared), labels


def gradient(p, person=None):
    """Correlations that fade with distance in a cube; each person's places differ a little."""
    places = np.random.default_rng(0).random((p, 3))
    if person is not None:
        places += np.random.default_rng([1, person]).normal(0, 0.07, (p, 3))
    distances = np.linalg.norm(places - places[:, None], axis=2)
    return 0.85 * np.exp(-4 * distances) + 0.15 * np.eye(p)


def draw(R, n, seed):
    return np.random.default_rng(seed).standard_normal((n, len(R))) @ np.linalg.cholesky(R).T


def error(estimate, truth):
    return np.nansum((estimate - truth) ** 2)
