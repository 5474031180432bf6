import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cord_fmri.clustering.gmodels import sample, talk_model

SCRIPT = Path(__file__).parents[2] / "workflows" / "talk" / "run.py"
pytestmark = pytest.mark.thorough


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    root = tmp_path_factory.mktemp("talk")
    model = talk_model("block", 40, 4)
    for seed, session in enumerate(("test", "retest")):
        path = root / f"cohort/sub-01/ses-{session}/func/sub-01_ses-{session}_timeseries.tsv"
        path.parent.mkdir(parents=True)
        pd.DataFrame(sample(model, 500, seed)).add_prefix("r").to_csv(path, sep="\t", index=False)
    data = ["--stocks", path, "--retest", root / "cohort"]
    subprocess.run([sys.executable, SCRIPT, root / "out", "--quick", *data], check=True)

    def table(name):
        assert (root / "out" / f"talk-{name}.png").read_bytes().startswith(b"\x89PNG")
        return pd.read_csv(root / "out" / f"talk-{name}.tsv", sep="\t")

    return table


def test_recovery_rises_with_n(table):
    rows = table("recovery").query("method == 'CORD, theory'")
    few, many = rows.groupby("n")["recovery"].mean()
    assert few == 0
    assert many > 0.6


def test_the_smallest_constant_recovers_nothing(table):
    recovery = table("cross-validation").groupby("constant")["recovery"].mean()
    assert recovery.iloc[0] == 0
    assert recovery.max() > 0.6


def test_the_largest_threshold_joins_every_pair(table):
    last = table("discoveries").query("distance == 'CORD'").iloc[-1]
    assert (last["true_found"], last["false_discoveries"]) == (1, (24 * 23 - 4 * 6 * 5) / 2)


def test_stocks_are_clustered_alike_in_number(table):
    counts = table("stocks").set_index("name").nunique()
    assert np.ptp(counts) == 0
    assert abs(counts["CORD"] - 30) < 4


def test_the_retest_loss_is_least_at_the_planted_number_of_clusters(table):
    rows = table("retest").query("method == 'CORD'")
    best = rows.loc[rows["error_ratio"].idxmin()]
    assert best["n_clusters"] in (4, 5)
    assert best["error_ratio"] < 0.9
