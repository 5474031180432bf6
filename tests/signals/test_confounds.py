import numpy as np
import pandas as pd
import pytest
from nilearn.signal import create_cosine_drift
from studies import MOTION, write_tsv
from synthetic_runs import clean

from cord_fmri import InputError

RNG = np.random.default_rng(0)
X = RNG.standard_normal((150, 12))
TABLE = pd.DataFrame(RNG.standard_normal((150, 6)) * np.repeat([1e-2, 2e-4], 3), columns=MOTION)
TABLE.loc[60:, "rot_y"] += 0.02
COMPONENTS = pd.DataFrame(RNG.standard_normal((150, 6))).add_prefix("a_comp_cor_0")


def test_displacement_is_that_of_a_head_of_50_mm():
    table = pd.DataFrame(0.0, range(150), MOTION)
    table.loc[10:, "rot_z"], table.loc[20:, "trans_y"] = 0.008, -0.6
    volumes = clean(X, table=table).volumes
    assert volumes["framewise_displacement"][[10, 20]].tolist() == pytest.approx([0.4, 0.6])
    assert volumes["status"][[10, 20]].tolist() == ["kept", "motion"]


def test_names_and_patterns_add_to_the_strategy_and_other_columns_are_not_read(tmp_path):
    table = TABLE.assign(Pulse=X[::-1, 0], dvars=np.r_[np.nan, X[:-1, 1]], note="fine", cosine00=0)
    write_tsv(tmp_path / "table.tsv", table)
    options = {"scan": {"confounds": tmp_path / "table.tsv"}, "high_pass": 0}
    run = clean(X, confounds=("rot_[x-y]", "PULSE", "trans_z_power2", "dv*"), **options)
    assert run.regressors == ["constant", "rot_x", "rot_y", "pulse", "trans_z_power2", "dvars"]
    run = clean(X, denoise="motion", confounds=("rot_*", "pulse"), **options)
    assert run.regressors == ["constant", *MOTION, "pulse"]
    assert np.abs(table["Pulse"][run.kept] @ run.series(False)[run.kept]).max() < 1e-9


@pytest.mark.parametrize("pattern", ["tarns_x", "tarns_*"])
def test_a_pattern_that_matches_nothing_is_refused_with_suggestions(pattern):
    with pytest.raises(InputError, match=r"matches no column.*Did you mean.*trans_x"):
        clean(X, table=TABLE, confounds=("rot_*", pattern))


@pytest.mark.parametrize("options", [{"denoise": "acompcor"}, {"confounds": ("a_comp_cor_0?",)}])
@pytest.mark.parametrize("high_pass", [0, 1 / 128, 0.02])
@pytest.mark.parametrize("in_table", [False, True])
def test_compcor_always_comes_with_fmripreps_cosines(in_table, high_pass, options):
    times = 2.0 * np.arange(150)
    cosines = pd.DataFrame(create_cosine_drift(1 / 128, times)[:, :-1]).add_prefix("cosine0")
    table = pd.concat([TABLE, COMPONENTS, *([cosines.round(8)] if in_table else [])], axis=1)
    run = clean(X, table=table, high_pass=high_pass, prewhiten="none", **options)
    drifts = create_cosine_drift(max(high_pass, 1 / 128), times)
    assert sum("cosine" in name for name in run.regressors) == drifts.shape[1] - 1
    assert np.abs(drifts[run.kept].T @ run.series(False)[run.kept]).max() < 1e-5
