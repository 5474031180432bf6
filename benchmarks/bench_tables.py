"""Reading and writing tables beside pandas, and cord_cluster from start to exit."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from harness import Result, command, seconds
from inputs import write_matrix

from cord_fmri.clustering.gmodels import sample, talk_model
from cord_fmri.tabular.reading import read_table

# What a user would write without us: it needs K, where cord_cluster cross-validates.
WARD_SCRIPT = """
import sys, pandas, sklearn.cluster
X = pandas.read_csv(sys.argv[1], sep="\\t")
print(sklearn.cluster.FeatureAgglomeration(10).fit((X - X.mean()) / X.std()).labels_)
"""


def measure(scratch: Path) -> Iterator[Result]:
    program = Path(sys.executable).with_name("cord_cluster")
    for n, p in ((300, 264), (1200, 2000)):
        size, path = f"{n:,} x {p:,}", scratch / f"table-{n}x{p}.tsv"
        X, names = sample(talk_model("block", p), n), [f"v{i}" for i in range(p)]
        frame = pd.DataFrame(X, columns=names)
        yield Result(
            f"write_matrix, {size}",
            seconds(partial(write_matrix, path, X, names)),
            "pandas to_csv",
            seconds(partial(frame.to_csv, scratch / "pandas.tsv", sep="\t", float_format="%.7g")),
        )
        yield Result(
            f"read_table, {size}",
            seconds(partial(read_table, path)),
            "pandas read_csv",
            seconds(partial(pd.read_csv, path, sep="\t")),
        )
        command([program, path])  # Compiles the kernels, once for an installation.
        ward = command([sys.executable, "-c", WARD_SCRIPT, path])[0]
        for label, options in (
            ("defaults (Kendall, cv)", []),
            ("Pearson, theory", ["--correlation", "pearson", "--alpha", "theory"]),
            ("defaults with -o", ["-o", scratch / "clusters"]),
        ):
            elapsed, megabytes, _ = command([program, path, *options])
            peer = "a script of pandas and scikit-learn's Ward, K given"
            yield Result(f"cord_cluster, {size}, {label}", elapsed, peer, ward, megabytes)
