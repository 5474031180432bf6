"""The real cohorts: running the command on them, and reading its results back as arrays."""

import argparse
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from cord_fmri import load_results
from cord_fmri.cli import app
from cord_fmri.clustering.matrices.missing import spread_matrix
from cord_fmri.results.session import SessionResults

COHORTS = {"NYU": "retest/nyu", "SWU4": "retest/swu4", "Kirby": "retest/kirby", "HCP": "hcp"}
OTHER_SITE = {"NYU": "SWU4", "SWU4": "NYU"}
ODD, EVEN, ALL = slice(0, None, 2), slice(1, None, 2), slice(None)  # people count from 1
POWER = Path(__file__).parents[1] / "cord_fmri/atlases/atlas-Power264.tsv"
# Desikan's regions come with no networks. These are model-labelled, from the regions' names.
DESIKAN_NETWORKS = (
    "cuneus fusiform lateraloccipital lingual pericalcarine",
    "paracentral postcentral precentral superiortemporal transversetemporal",
    "caudalanteriorcingulate insula posteriorcingulate superiorparietal supramarginal",
    "entorhinal frontalpole lateralorbitofrontal medialorbitofrontal temporalpole",
    "caudalmiddlefrontal inferiortemporal parsopercularis parstriangularis rostralmiddlefrontal",
    "bankssts inferiorparietal isthmuscingulate middletemporal parahippocampal parsorbitalis "
    "precuneus rostralanteriorcingulate superiorfrontal",
)


@dataclass(frozen=True, eq=False)
class Scan:
    """A session's denoised series, NaN in unusable regions; and its results, if it has any."""

    series: np.ndarray
    n_effective: float
    results: SessionResults | None = None

    @cached_property
    def usable(self) -> np.ndarray:
        return np.isfinite(self.series[0])

    @cached_property
    def pearson(self) -> np.ndarray:
        return spread_matrix(np.corrcoef(self.series[:, self.usable].T), self.usable)

    @property
    def halves(self) -> list[np.ndarray]:
        """The matrices of the two halves, on the usable regions."""
        return [np.corrcoef(half.T) for half in np.array_split(self.series[:, self.usable], 2)]


People = list[list[Scan]]  # two scans each


@dataclass(frozen=True)
class Folders:
    """Where the cohorts are, and where their results are kept between runs."""

    data: Path
    out: Path
    nprocs: int

    @classmethod
    def from_command_line(cls, description: str) -> "Folders":
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("data", type=Path, help="holds retest/, hcp/ and power264/")
        parser.add_argument("out", type=Path, help="for the command's results, which are reused")
        parser.add_argument("--nprocs", type=int, default=1)
        return cls(**vars(parser.parse_args()))

    def source(self, cohort: str) -> Path:
        return self.data / COHORTS[cohort] / ("scans.tsv" if cohort == "HCP" else "")

    def run(self, source: Path, name: str, level: str, *options: object) -> None:
        words = source, self.out / name, level, "--no-reports", "--nprocs", self.nprocs, *options
        with redirect_stdout(sys.stderr):
            if status := app.main([str(word) for word in words]):
                raise SystemExit(status)

    def atlas_options(self, cohort: str) -> tuple[object, ...]:
        image = self.data / "retest/atlas-Shen268_dseg.nii.gz"
        return ("--atlas", image) if cohort in OTHER_SITE else ()

    def run_cohorts(self, *levels: str) -> None:
        for cohort in COHORTS:
            for level in levels:
                self.run(self.source(cohort), cohort, level, *self.atlas_options(cohort))

    def subjects(self, name: str) -> list[str]:
        return sorted(path.name[4:] for path in (self.out / name).glob("sub-*/"))

    def people(self, name: str, which: slice = ALL) -> People:
        return [_scans(self.out / name, subject) for subject in self.subjects(name)[which]]

    def drawn_from_power(self, which: slice, n_samples: int) -> People:
        """Two scans of independent samples from each matrix, made definite by a tenth of noise."""
        matrices = np.load(self.data / "power264/matrices.npy")[which].astype(float)
        return drawn([0.9 * R + 0.1 * np.eye(len(R)) for R in matrices], n_samples)

    def desikan_networks(self) -> np.ndarray:
        network = {name: k for k, names in enumerate(DESIKAN_NETWORKS) for name in names.split()}
        names = (self.data / "hcp/regions.txt").read_text().split()
        return np.array([network[name.rpartition("-")[2]] for name in names])


def power_networks() -> np.ndarray:
    """-1 for the regions that Power et al. call uncertain."""
    networks = pd.read_csv(POWER, sep="\t")["network"]
    return pd.factorize(networks.where(networks != "Uncertain"))[0]


def shen_networks(people: People) -> np.ndarray:
    return pd.factorize(people[0][0].results.regions["network"])[0]


def drawn(truths: list[np.ndarray], n_samples: int) -> People:
    rng, shape = np.random.default_rng(n_samples), (n_samples, len(truths[0]))
    factors = [np.linalg.cholesky(truth).T for truth in truths]
    return [[Scan(rng.normal(size=shape) @ L, n_samples) for _ in range(2)] for L in factors]


def calibration(chances: np.ndarray, kept: np.ndarray, fewest: int = 50) -> float:
    """The largest gap between confidence and the observed rate, in fifths with enough regions."""
    bins = pd.DataFrame({"gap": kept - chances}).groupby(np.minimum(chances * 5 // 1, 4))["gap"]
    return bins.mean()[bins.size() >= fewest].abs().max()


@cache
def _scans(out: Path, subject: str) -> list[Scan]:
    return [
        Scan(session.timeseries().to_numpy(), session.quality["n_effective_denoised"], session)
        for session in load_results(out, subject).sessions
    ]
