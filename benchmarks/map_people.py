"""Simulated people on which the maps' constants were set, harder than the demo's.

Borders are shifted and islands added. Every vertex also has a lasting mixture of other networks'
signals and an amplitude of its own. Most noise is slow and shared with neighbours.
"""

import numpy as np
from scipy.signal import lfilter
from scipy.spatial import KDTree

from cord_fmri.clustering.maps import fit_map
from cord_fmri.clustering.maps.prior import Blur, map_prior
from cord_fmri.clustering.maps.series import condense
from cord_fmri.inputs.geometry import Surface, built_in_labels


class Population:
    def __init__(self, geometry=None):
        self.geometry = geometry = geometry or Surface("fsaverage4")
        self.template = built_in_labels("Yeo17", geometry) - 1
        self.inside = self.template >= 0
        self.prior = map_prior(self.template, geometry.neighbours)
        self.blurs = {mm: Blur(geometry.neighbours, mm) for mm in (6, 10, 16)}
        seven = built_in_labels("Yeo7", geometry)
        self.families = [np.bincount(seven[self.template == k]).argmax() - 1 for k in range(17)]

    def fit(self, series):
        return fit_map(series, self.prior, self.geometry.swapped, self.geometry.points)

    def field(self, rng, count, mm=16):
        values = self.blurs[mm](rng.standard_normal((count, self.geometry.size), dtype="f4"))
        return values / values.std()

    def displaced(self, shifts):
        """For each vertex, the one of its hemisphere nearest to where `shifts` (mm) take it."""
        apart = np.column_stack([self.geometry.points, 1e3 * self.geometry.left])
        rows = np.flatnonzero(self.inside)
        moved = apart + np.pad(np.broadcast_to(shifts, (len(apart), 3)), ((0, 0), (0, 1)))
        return rows[KDTree(apart[rows]).query(moved)[1]]

    def networks(self, seed):
        rng, points = np.random.default_rng([seed, 0]), self.geometry.points
        labels = self.template[self.displaced(4.5 * self.field(rng, 3).T)]
        for centre in rng.choice(points[self.inside], 8):
            labels[np.linalg.norm(points - centre, axis=1) < 8] = rng.integers(17)
        return np.where(self.inside, labels, -1)

    def loadings(self, seed, labels):
        own, shared = np.random.default_rng([seed, 1]), np.random.default_rng(0)
        gradient = shared.normal(size=(7, 3))
        gradient /= np.linalg.norm(gradient, axis=1, keepdims=True)
        family = np.hstack([0.55 * np.eye(7), 0.5 * gradient])[self.families]
        mixing = np.hstack([0.6 * np.eye(17), family, 0.15 * own.normal(size=(17, 4))])
        mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
        lasting = 0.09 * (self.field(shared, 31) + self.field(own, 31))
        amplitude = np.exp(0.3 * self.field(shared, 1) + 0.15 * self.field(own, 1))
        return (0.5 * (mixing[labels].T + lasting) * amplitude).astype("f4")

    def scan(self, loadings, seed, minutes=6, tr=3.0, smoothed=True, filtered=True, noise=1.0):
        """Series as the maps take them, and the seconds between their rows."""
        rng, volumes = np.random.default_rng([seed, 2]), round(minutes * 60 / tr)
        slow = rng.standard_normal((volumes, len(loadings)), dtype="f4") @ loadings
        slow += 0.7 * noise * self.field(rng, volumes, 10)
        memory = np.exp(-tr / 4)
        series = lfilter(np.float32([(1 - memory**2) ** 0.5]), np.float32([1, -memory]), slow, 0)
        series += noise * (2 / tr) ** 0.5 * rng.standard_normal(series.shape, dtype="f4")
        if smoothed:
            series = self.blurs[6](series)
        if filtered:
            hertz = np.fft.rfftfreq(volumes, tr)[:, None]
            passed = np.fft.rfft(series, axis=0) * ((hertz > 0.009) & (hertz < 0.08))
            series = np.fft.irfft(passed, volumes, axis=0)
        return condense(series * self.inside, tr)
