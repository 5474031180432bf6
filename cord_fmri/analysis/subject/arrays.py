"""Each session's matrices, labels and measures, as one file of plain arrays for the group level.

Nothing in such a file can run, wherever it came from. Format 1 has none, so its tables are read.
"""

import io
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cord_fmri.analysis.subject.network_files import NetworkTables
from cord_fmri.analysis.subject.observations import Observations, halves
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.edges import edges, from_edges
from cord_fmri.clustering.matrices.missing import submatrix, usable
from cord_fmri.clustering.template.networks import profiles
from cord_fmri.files.stamps import checksum
from cord_fmri.results.label_images import LabelImage, read_label_image
from cord_fmri.results.session import SessionResults, region_image_path
from cord_fmri.results.subject import Results

_REGION_TEXT, _REGION_NUMBERS = ["name", "network", "color"], ["x", "y", "z", "coverage"]
_last_image: dict[str, LabelImage] = {}  # by its file's checksum


def arrays_bytes(
    data: Observations, regions: pd.DataFrame, networks: dict[str, NetworkTables], whole: bool
) -> bytes:
    """The .npz file of a whole session, or of part of one."""
    arrays: dict[str, Any] = {
        "pearson": _packed(data.matrix("denoised")),
        "stable": _packed(data.found["stable"].estimate),
        "profiles": data.profiles.astype(np.float32),
        "region_index": regions["index"].to_numpy(np.int64),
        "region_text": regions[_REGION_TEXT].to_numpy(object, na_value="").astype(str),
        "region_numbers": regions[_REGION_NUMBERS].to_numpy(float),
        **{f"{method}_labels": fit.labels for method, fit in data.found.items()},
    }
    if whole:
        arrays["whitened"] = _packed(data.matrix("whitened"))
        arrays["halves"] = [_packed(R) for R in data.halves]
        arrays["half_profiles"] = np.array(data.half_profiles, np.float32)
    for method, tables in networks.items():
        arrays |= {f"{method}_{name}": values for name, values in tables._asdict().items()}
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


@dataclass(frozen=True)
class SessionArrays:
    """A session's arrays, worked out from its tables. Matrices are over all regions."""

    session: SessionResults

    @property
    def n_effective(self) -> float:
        """Of the denoised series."""
        quality = self.session.quality
        return float(quality.get("n_effective_denoised", quality["n_effective"]))

    @cached_property
    def pearson(self) -> Floats:
        return self.session.correlation().to_numpy(float)

    @property
    def edges(self) -> NDArray[np.float32]:
        """Those of Pearson's matrix."""
        return edges(self.pearson).astype(np.float32)

    @cached_property
    def halves(self) -> Floats:
        kept = usable(self.pearson)
        return halves(self.session.timeseries().to_numpy()[:, kept], kept)

    @cached_property
    def regions(self) -> pd.DataFrame:
        return self.session.regions

    def stable(self) -> Floats:
        return self.session.estimate("stable").to_numpy(float)

    def whitened(self) -> Floats:
        return self.session.correlation(whitened=True).to_numpy(float)

    def profiles(self) -> Floats:
        return profiles(submatrix(self.pearson, usable(self.pearson)))

    @cached_property
    def half_profiles(self) -> Floats:
        return np.array([profiles(submatrix(R, usable(R))) for R in self.halves])

    def region_names(self) -> list[str]:
        return list(self.regions["name"])

    def region_image(self) -> LabelImage | None:
        """Many sessions have the very same image, which is then unpacked once."""
        if (path := region_image_path(self.session)) is None:
            return None
        if (key := checksum(path)) not in _last_image:
            _last_image.clear()
            _last_image[key] = read_label_image(path)
        return _last_image[key]

    def labels(self, method: str) -> Integers:
        return self.session.labels(method)

    def networks(self, method: str) -> NetworkTables | None:
        """None unless the method's networks are the same in everybody; in format 1 none are."""
        return None


@dataclass(frozen=True)
class _StoredArrays(SessionArrays):
    """The same from its file, of which only what is asked for is unpacked."""

    stored: np.lib.npyio.NpzFile

    @cached_property
    def pearson(self) -> Floats:
        return _unpacked(self.stored["pearson"])

    @property
    def edges(self) -> NDArray[np.float32]:
        packed = self.stored["pearson"]
        return np.asarray(packed[_size(packed) :])

    @cached_property
    def halves(self) -> Floats:
        return np.array([_unpacked(packed) for packed in self.stored["halves"]])

    @cached_property
    def regions(self) -> pd.DataFrame:
        text = self.stored["region_text"].T.tolist()
        columns: dict[str, Any] = {"index": self.stored["region_index"]}
        for name, cells in zip(_REGION_TEXT, text, strict=True):
            columns[name] = [cell or None for cell in cells]
        return pd.DataFrame(
            columns | dict(zip(_REGION_NUMBERS, self.stored["region_numbers"].T, strict=True))
        )

    def stable(self) -> Floats:
        return _unpacked(self.stored["stable"])

    def whitened(self) -> Floats:
        return _unpacked(self.stored["whitened"])

    def profiles(self) -> Floats:
        return np.asarray(self.stored["profiles"], float)

    @cached_property
    def half_profiles(self) -> Floats:
        return np.asarray(self.stored["half_profiles"], float)

    def region_names(self) -> list[str]:
        return list(self.stored["region_text"][:, 0].tolist())

    def labels(self, method: str) -> Integers:
        return np.asarray(self.stored[f"{method}_labels"])

    def networks(self, method: str) -> NetworkTables | None:
        if f"{method}_names" not in self.stored:
            return None
        names, measures, matrix = (
            self.stored[f"{method}_{field}"] for field in NetworkTables._fields
        )
        return NetworkTables(names.tolist(), measures, matrix)


def session_arrays(session: SessionResults) -> SessionArrays:
    try:
        return _StoredArrays(session, np.load(session.path("arrays"), allow_pickle=False))
    except FileNotFoundError:
        return SessionArrays(session)
    finally:
        session.snapshot.check()


def subject_arrays(results: Results) -> list[SessionArrays]:
    """The arrays of each of `results.samples`."""
    return [session_arrays(session) for session in results.samples]


def _packed(R: Floats) -> NDArray[np.float32]:
    """The diagonal, then the edges, in the precision of the tables."""
    return np.concatenate([np.diagonal(R), edges(R)], dtype=np.float32)


def _size(packed: NDArray[np.float32]) -> int:
    return int((2 * len(packed)) ** 0.5)


def _unpacked(packed: NDArray[np.float32]) -> Floats:
    size = _size(packed)
    matrix = from_edges(packed[size:].astype(float), size)
    np.fill_diagonal(matrix, packed[:size])
    return matrix
