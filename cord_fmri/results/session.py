"""The results of one session, and of its runs."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cord_fmri.clustering.arrays import Floats, Integers, standardise
from cord_fmri.clustering.matrices.missing import spread_matrix
from cord_fmri.errors import InputError, suggestion
from cord_fmri.inputs.names import Entities, stem
from cord_fmri.results.label_images import (
    IMAGE_EXTENSIONS,
    LabelImage,
    decoded_image,
    temporary_image,
)
from cord_fmri.results.legacy import series_in_format_1
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.reading import ResultFiles
from cord_fmri.results.schema import ATLAS, CORD, POOLED, STATISTICS
from cord_fmri.results.snapshot import Snapshot, in_memory

if TYPE_CHECKING:
    from cord_fmri.results.pooled import PooledGroup, Pooling


@dataclass(frozen=True, eq=False, repr=False)
class RunResults(ResultFiles):
    """One run's cleaned series, as found in `SessionResults.runs`."""

    def __repr__(self) -> str:
        return f"<RunResults {stem(self.entities)}>"

    @property
    def volumes(self) -> pd.DataFrame:
        """Each volume's status (kept, or why it was dropped) and framewise displacement."""
        return self.table("volumes")

    @property
    def details(self) -> dict[str, Any]:
        """The metadata of the series' cleaning, such as "Regressors". Voxels have none."""
        outputs = [output for output in ("timeseries", "whitened") if self.has(output, ".json")]
        sidecars = [json.loads(self._content(output, ".json")) for output in outputs]
        return {key: value for sidecar in sidecars for key, value in sidecar.items()}

    def timeseries(self, whitened: bool = False) -> pd.DataFrame:
        """Read the run's denoised series.

        Parameters
        ----------
        whitened : bool, default False
            Give the series after prewhitening.

        Returns
        -------
        pandas.DataFrame of shape (n_volumes, n_regions)
            NaN in dropped volumes and unusable regions.

        Examples
        --------
        >>> results.first.runs[0].timeseries().shape
        (150, 12)
        """
        return self.table("whitened" if whitened else "timeseries")


@dataclass(frozen=True, eq=False, repr=False)
class SessionResults(ResultFiles):
    """The matrices and networks of one session, as found in `Results.sessions`.

    Whatever takes an argument is a method, and the rest are properties. Each `method` is one of
    `methods`, and by default the `recommended` one.
    """

    pooling: "Pooling | None" = None  # None leaves out what the group level adds
    first: "SessionResults | None" = None  # the subject's first session, unless this is it
    whole: "SessionResults | None" = None  # the session that this is a run or a half of

    def __repr__(self) -> str:
        subject = f"sub-{self.entities['sub']}" if "sub" in self.entities else "group"
        return f"<SessionResults {subject}, {self.label}: {', '.join(self.methods)}>"

    @property
    def label(self) -> str:
        """The session's label, such as "ses-1", or "first half" for part of a session."""
        return str(self.record["Label"])

    @property
    def quality(self) -> dict[str, Any]:
        """The quality figures, such as "minutes_kept" and "mean_fd"."""
        return dict(self.record.get("Quality", {}))

    @property
    def runs(self) -> list[RunResults]:
        """The runs that make up the session; none for part of one."""
        return [RunResults(self.snapshot, run, {}) for run in self.record.get("Runs", ())]

    @property
    def methods(self) -> list[str]:
        """The methods that found networks in this session."""
        return [*self.record["Methods"], *([POOLED] if self.has("nodes", seg=POOLED) else [])]

    @property
    def recommended(self) -> str:
        """The default method: template, else stable, else CORD; empty if none found networks."""
        return str(self.record["Recommended"])

    @property
    def regions(self) -> pd.DataFrame:
        """The atlas's table, with this session's coverage and each region's network colour."""
        if self.has("places"):
            return self.table("places")
        table = (self.whole or self)._optional("regions")
        nodes = self.nodes()[["index", "name", "x", "y", "z", "coverage", "network"]]
        return nodes.assign(color=None if table is None else table["color"])

    @cached_property
    def region_image(self) -> LabelImage | None:
        """The label image of the regions (each one's row, from 1); None if there is none."""
        return stored_image(self.whole or self, "regions")

    @property
    def crossvalidation(self) -> pd.DataFrame | None:
        """CORD's held-out loss against its threshold, if that was cross-validated."""
        return self._optional("crossvalidation", seg=CORD)

    def timeseries(self, whitened: bool = False) -> pd.DataFrame:
        """Give the series that were correlated: the kept volumes, with each run standardised.

        Parameters
        ----------
        whitened : bool, default False
            Give the series after prewhitening.

        Returns
        -------
        pandas.DataFrame of shape (n_kept_volumes, n_regions)
            The runs end to end. An unusable region is NaN throughout.

        Examples
        --------
        >>> results.first.timeseries().shape
        (150, 12)
        """
        if not self.runs or self.settings["atlas_kind"] == "voxels":
            raise InputError(f"No series are kept for {self.label}, nor ever for voxels.")
        tables = [run.timeseries(whitened) for run in self.runs]
        kept = [table.to_numpy()[table.notna().to_numpy().any(axis=1)] for table in tables]
        series = np.vstack([standardise(values) for values in kept])
        series[:, np.isnan(series).any(axis=0)] = np.nan
        return pd.DataFrame(series, columns=tables[0].columns)

    def correlation(self, whitened: bool = False) -> pd.DataFrame:
        """Read the correlation matrix. By default it is the one to use for statistics.

        Parameters
        ----------
        whitened : bool, default False
            If False, Pearson's matrix of the denoised series, which is not shrunk. If True, the
            matrix that CORD clustered: by default Kendall's, of the whitened series.

        Returns
        -------
        pandas.DataFrame of shape (n_regions, n_regions)
            NaN in the row and column of an unusable region.

        Examples
        --------
        >>> results.first.correlation().shape
        (12, 12)
        """
        if whitened and self.runs and not self.record["Methods"]:
            return self._whitened_correlation()
        if whitened:
            return self.table("whitened_correlation", stat=STATISTICS[self.settings["correlation"]])
        if (matrix := self._optional("correlation")) is not None:
            return matrix
        if self.settings["atlas_kind"] == "voxels" or "sub" not in self.entities:
            raise InputError(
                f"{self.path('correlation')} was not written. Voxels get no matrix, and for a "
                "group of format 1, run the group level again or pass whitened=True."
            )
        return series_in_format_1(self.whole or self, self.entities).corr().rename_axis("Node")

    def pearson(self) -> Floats:
        """Read the numbers of `correlation()` alone, which is quicker.

        Returns
        -------
        ndarray of shape (n_regions, n_regions)
            Pearson's matrix of the denoised series.

        Examples
        --------
        >>> results.first.pearson().shape
        (12, 12)
        """
        has_file = self.has("correlation")
        return self.array("correlation") if has_file else self.correlation().to_numpy(float)

    def estimate(self, method: str | None = None) -> pd.DataFrame:
        """Read a method's estimate of the matrix. It is shrunk, so do not compare people on it.

        Parameters
        ----------
        method : str, optional
            One of `methods`; by default the `recommended` one.

        Returns
        -------
        pandas.DataFrame of shape (n_regions, n_regions)
            For voxels, the mean correlations between clusters instead.

        Examples
        --------
        >>> results.first.estimate("stable").shape
        (12, 12)
        """
        method = self._known(method)
        if method == POOLED and self._group and not self.has("estimate", seg=method):
            return self._group.estimate(self)
        return self.table("estimate", seg=method)

    def nodes(self, method: str | None = None) -> pd.DataFrame:
        """Read each region's network.

        Parameters
        ----------
        method : str, optional
            One of `methods`; by default the `recommended` one.

        Returns
        -------
        pandas.DataFrame
            One row per region, with its `name`, position, `cluster` (from 1), `cluster_name`, the
            atlas's `network` and, except with CORD, its `confidence`.

        Examples
        --------
        >>> results.first.nodes()["cluster_name"].unique().tolist()
        ['A', 'B', 'C']
        """
        return self.table("nodes", seg=self._known(method))

    def clusters(self, method: str | None = None) -> pd.DataFrame:
        """Read the list of networks.

        Parameters
        ----------
        method : str, optional
            One of `methods`; by default the `recommended` one.

        Returns
        -------
        pandas.DataFrame
            One row per network, with its `index` in the image, `name`, `color` and `size`.

        Examples
        --------
        >>> results.first.clusters()["size"].tolist()
        [4, 4, 4]
        """
        return self.table("clusters", seg=self._known(method))

    def labels(self, method: str | None = None) -> Integers:
        """Give each region's network as a number.

        Parameters
        ----------
        method : str, optional
            One of `methods`; by default the `recommended` one.

        Returns
        -------
        ndarray of shape (n_regions,)
            From 0, and -1 for an unusable region.

        Examples
        --------
        >>> results.first.labels().tolist()
        [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2]
        """
        if (labels := self._packed("labels", seg=self._known(method))) is not None:
            return labels.astype(np.int64)
        return self.nodes(method)["cluster"].fillna(0).to_numpy(np.int64) - 1

    def named_labels(self, method: str | None = None) -> NamedLabels:
        """Give the labels together with the networks' names and colours.

        Parameters
        ----------
        method : str, optional
            One of `methods`; by default the `recommended` one.

        Returns
        -------
        NamedLabels
            With `labels`, `names` and `colours`.

        Examples
        --------
        >>> results.first.named_labels().names
        ['A', 'B', 'C']
        """
        clusters = self.clusters(method)
        names, colours = clusters["name"].tolist(), clusters["color"].tolist()
        return NamedLabels(self.labels(method), names, colours)

    def networks(self, method: str | None = None) -> pd.DataFrame:
        """Read the measures of networks that are the same in everybody.

        Parameters
        ----------
        method : {"template", "pooled", "atlas"}, optional
            By default the `recommended` one. "atlas" is the atlas's fixed networks.

        Returns
        -------
        pandas.DataFrame
            One row per network, with its `size`, `within`, `between` and `segregation`.

        Examples
        --------
        >>> results.first.networks("atlas")["cluster_name"].tolist()
        ['A', 'B', 'C']
        """
        fixed = method == ATLAS or not (method or self.recommended)
        chosen = ATLAS if fixed else self._known(method)
        if (table := self._optional("networks", seg=chosen)) is None:
            raise InputError(
                f"{self.label} has no measures of {chosen} networks. They are written for whole "
                "sessions, where the networks are the same in everybody: template, pooled, atlas."
            )
        return table

    def image(self, method: str | None = None) -> Path | None:
        """Give the networks as a NIfTI label image.

        Parameters
        ----------
        method : str, optional
            One of `methods`; by default the `recommended` one.

        Returns
        -------
        pathlib.Path or None
            None if the regions have no places in a volume. Pooled networks, and by default those
            of a session's parts, are not in the output folder: theirs is a temporary file.

        Examples
        --------
        >>> results.first.image("stable").name
        'sub-01_ses-1_task-rest_atlas-Toy_seg-stable_dseg.nii.gz'
        """
        method, ending = self._known(method), ".nii.gz"
        path = self.path("clusters", ending, seg=method)
        if self.has("clusters", ending, seg=method):
            self._content("clusters", ending, seg=method)  # refuses one that has changed
            return path
        if not self.region_image or self.region_image.extension != ending:
            return None
        content = self.region_image.encoded(self.clusters(method), self.labels(method))
        return temporary_image(path.name, content)

    def details(self, method: str | None = None) -> dict[str, Any]:
        """Read the values that a method chose while fitting, such as CORD's thresholds.

        Parameters
        ----------
        method : str, optional
            One of `methods`; by default the `recommended` one.

        Returns
        -------
        dict
            The values, named as in the sidecar that `--outputs all` gives the nodes table.

        Examples
        --------
        >>> results.first.details("CORD")["Alpha"] > 0
        True
        """
        method = self._known(method)
        has_details = self.has("nodes", ".json", seg=method)
        own = json.loads(self._content("nodes", ".json", seg=method)) if has_details else {}
        return {"Settings": self.settings, **own}

    def _source(self, entities: Entities) -> Snapshot:
        return self._pooled_files if entities.get("seg") == POOLED else self.snapshot

    @cached_property
    def _group(self) -> "PooledGroup | None":
        return self.pooling.group_of(self) if self.pooling else None

    @cached_property
    def _pooled_files(self) -> Snapshot:
        return self._group.files(self) if self._group else in_memory(self.out_dir, {})

    def _known(self, method: str | None) -> str:
        wanted = (method or self.recommended).casefold()
        for name in self.record["Methods"]:
            if name.casefold() == wanted:
                return str(name)
        if wanted == POOLED and POOLED in self.methods:
            return POOLED
        if not self.record["Methods"]:
            raise InputError(f"{self.label} has no networks of its own: see --methods.")
        raise InputError(
            f"{self.label} has no current {method} result. {suggestion(wanted, self.methods)} "
            "Pooled results come from the group level."
        )

    def _whitened_correlation(self) -> pd.DataFrame:
        """Compute the whitened series' matrix, which is not stored when no method was fitted."""
        from cord_fmri.clustering.matrices.correlation import correlation

        series = self.timeseries(whitened=True)
        usable = series.notna().all().to_numpy()
        R = correlation(series.to_numpy()[:, usable], self.settings["correlation"])
        rows = pd.Index(series.columns, name="Node")
        return pd.DataFrame(spread_matrix(R, usable), rows, series.columns)


def stored_image(session: SessionResults, output: str, **entities: str) -> LabelImage | None:
    """Read one of a session's label images, in whichever format it has."""
    for ending in IMAGE_EXTENSIONS:
        if session.has(output, ending, **entities):
            return decoded_image(session._content(output, ending, **entities), ending)
    return None
