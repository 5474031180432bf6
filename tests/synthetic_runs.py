"""Series like BOLD, and a way to clean them without any file."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import fftconvolve
from scipy.stats import gamma

from cord_fmri.files.stamps import Stamp, stamp
from cord_fmri.inputs.scans import Scan, Source
from cord_fmri.inputs.settings import Cleaning
from cord_fmri.signals.extraction import RawSeries
from cord_fmri.signals.runs import denoise_run, prewhiten_run

LABELS = np.arange(42) % 6


def haemodynamic(rng, tr, seconds=600, thermal=0.5, breathing=0.0):
    """Six networks with a correlation of 0.6 within each, before the noise."""
    volumes, lags = int(seconds / tr), np.arange(0, 30, tr)
    response = gamma.pdf(lags, 6) - gamma.pdf(lags, 16) / 6
    own, shared = (rng.standard_normal((volumes + len(lags) - 1, p)) for p in (len(LABELS), 6))
    neural = 0.4**0.5 * own + 0.6**0.5 * shared[:, LABELS]
    signal = fftconvolve(neural, response[:, None] / np.linalg.norm(response), "valid", axes=0)
    phase = 2 * np.pi * np.cumsum(0.3 * tr + 0.03 * tr**0.5 * rng.standard_normal(volumes))
    breath = np.sin(phase[:, None] + rng.uniform(0, 2, len(LABELS)))
    breath *= breathing * rng.uniform(0, 2, len(LABELS))
    return signal + breath + thermal * rng.standard_normal(signal.shape)


def edges(X):
    R = np.corrcoef(X[~np.isnan(X).all(axis=1)].T)
    return R[np.triu_indices_from(R, 1)]


def true_size(unrelated):
    """The effective size that the spread of null correlations implies."""
    return 1 / np.mean(edges(unrelated) ** 2)


def clean(values, tr=2.0, table=None, scan=(), **options):
    """`scan` holds further fields of the Scan, with paths for its files."""
    fields = {key: stamp(x) if isinstance(x, Path) else x for key, x in dict(scan).items()}
    source = Source(Stamp(Path("series.npy"), 0, 0, 0))
    regions = pd.DataFrame({"name": [f"r{i}" for i in range(values.shape[1])]})
    raw = RawSeries(regions, values, np.full(len(regions), np.nan), None)
    cleaning = Cleaning(**{"denoise": "none"} | options)
    run = denoise_run(Scan({"sub": "01"}, source, tr, **fields), raw, cleaning, table)
    return prewhiten_run(run, cleaning)
