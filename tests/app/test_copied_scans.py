"""One scan must not pass for two."""

import numpy as np
import pytest
from studies import network_series


@pytest.mark.thorough
@pytest.mark.parametrize("second", ["ses-1_task-rest_run-2", "ses-2_task-rest"])
@pytest.mark.parametrize(
    "alter",
    [
        lambda x: np.round(3 * x + 100, 2),
        lambda x: x[4:-20],
        lambda x: np.vstack([x[::-1][:30], x]),
        lambda x: np.where(np.arange(150)[:, None] % 5, x, np.nan),
    ],
)
def test_one_scan_present_twice_is_refused(study, capsys, second, alter):
    values = network_series(study.rng(0), 150)
    paths = [
        study.add_series("sub-01_ses-1_task-rest_run-1", values),
        study.add_series(f"sub-01_{second}", alter(values)),
    ]
    assert study.run() == 1
    assert f"{paths[0]} and {paths[1]} hold the same scan" in capsys.readouterr().err
