"""Everything a user of cord_cluster can choose."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ClusterOptions:
    table: Path
    retest: Path | None
    output: Path | None
    input: str
    header: bool | None
    transpose: bool | None
    keep: list[str]
    ignore: list[str]
    drop_incomplete_rows: bool
    prewhiten: bool
    method: str  # a key of METHODS
    correlation: str
    alpha: float | str
    n_clusters: int | None
    n_samples: int | None
    random_seed: int
    nprocs: int | None

    @property
    def paths(self) -> list[Path]:
        return [self.table, self.retest] if self.retest else [self.table]
