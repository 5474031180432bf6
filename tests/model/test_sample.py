"""Who is tested, at which visits, and who is related."""

import numpy as np
import pandas as pd
import pytest
from model.participants import IDS, clean, scans_of

from cord_fmri.analysis.model.bootstrap import Resampling
from cord_fmri.analysis.model.tables import outcome_tests
from cord_fmri.errors import InputError


def test_a_column_that_names_families_is_used_unasked(design_of):
    def found(family=None, **columns):
        design = design_of(clean().assign(**columns), options={"family": family})
        return design.family, design.model.clusters.max() + 1

    pairs = [f"{10**17 + person // 2}" for person in range(20)] + ["n/a"] * 4
    assert found(rel_family_id=pairs) == ("rel_family_id", 14)
    assert found(FID=[*pairs[:12], *"0" * 12]) == ("FID", 18)
    assert found("Home", home=pairs) == ("home", 14)
    assert found("none", FamilyID=pairs) == (None, 24)
    assert found(twin=["MZ", "DZ"] * 12, family_history=pairs, pair=range(24)) == (None, 24)


@pytest.mark.parametrize(
    ("where", "left_out"),
    [
        ("participant_id not in ['sub-01', 2]", ["01", "02"]),
        ("motion < 0.22 and `the iq` > -3", ["03", "23", "24"]),
        ("not (site == 'c' and 0.205 <= mean_fd < 1) or site != 'C'", ["22", "23", "24"]),
    ],
)
def test_a_condition_chooses_people(design_of, where, left_out):
    table = clean().assign(**{"the iq": [1, 2, None, *range(21)]})
    design = design_of(table, options={"where": where}, mean_fd=np.arange(24) / 100)
    assert list(design.sample.left_out) == [f"sub-{label}" for label in left_out]
    if "iq" in where:
        assert [*design.sample.left_out.values()][:2] == ["no the iq", "fails motion < 0.22"]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("site != 'a1'", "site is 'a1' for nobody"),
        ("site != UM_1", "without quotes.*no column 'UM_1'"),
        ("age = 30", "cannot be read"),
        ("(age < 30) & (age > 20)", "no comparison"),
        ("site < 3", "not a number"),
        ("iq < 200", "-9999 for sub-01, which looks like a code"),
        ("age < len('ab')", "no column 'len'"),
        ("age.mean() > 3", "where a number"),
    ],
)
def test_a_condition_that_cannot_be_meant_is_refused(design_of, where, message):
    with pytest.raises(InputError, match=message):
        design_of(clean().assign(iq=[-9999, *range(90, 113)]), options={"where": where})


def visits():
    """Two visits, but sub-01 came only to the second and sub-24 only to the first."""
    motion = np.random.default_rng(0).uniform(0.1, 0.3, 48)
    return scans_of(np.repeat(IDS, 2), ["pre", "post"] * 24, mean_fd=motion)[1:-1]


def test_without_session_everybody_is_tested_at_one_visit(design_of):
    first = design_of(clean(), scans=visits()).sample
    assert (first.visits, first.left_out) == (["pre"], {"sub-01": "no ses-pre"})
    later = design_of(clean(), scans=visits(), options={"where": "session == 'post'"}).sample
    assert (later.visits, later.left_out) == (["post"], {"sub-24": "no ses-post"})


@pytest.mark.parametrize("where", ["age > 900", "age < 0 and session == 'pre'"])
def test_a_condition_that_keeps_nobody_is_named_as_the_cause(design_of, where):
    with pytest.raises(InputError, match=r"0 subjects.*Left out \(fails age"):
        design_of(clean(), scans=visits(), options={"where": where})


def test_covariates_by_visit_come_from_either_kind_of_file(design_of, tmp_path):
    scans, model = visits(), "diagnosis * session + score"
    scores = pd.DataFrame(
        {"participant_id": scans.index, "session_id": "ses-" + scans["session"].to_numpy()}
    )
    scores["score"] = [*np.random.default_rng(0).integers(50, size=45), None]
    table = scores.merge(clean())
    table.loc[table["participant_id"].duplicated(), "diagnosis"] = None
    long = design_of(table[::-1], model, "diagnosis:session", scans)
    for person, rows in scores.groupby("participant_id"):
        (tmp_path / person).mkdir()
        rows.iloc[:, 1:].to_csv(tmp_path / person / f"{person}_sessions.tsv", sep="\t", index=False)
    pd.testing.assert_frame_equal(
        design_of(clean(), model, "diagnosis:session", scans).matrix, long.matrix
    )
    assert long.matrix["score"].tolist() == pytest.approx(
        (scores["score"] - scores["score"].mean())[:45]
    )
    assert long.matrix["mean_fd"].diff()[1:].tolist() == pytest.approx(
        scans["mean_fd"].diff()[1:45]
    )
    assert long.sample.left_out == {"sub-24": "no score"}
    assert long.model.within and long.comparisons[0].reference == "control:pre"
    assert not design_of(clean(), model, "diagnosis", scans).model.within


def test_only_what_really_changes_is_estimated_within_people(design_of, caplog):
    scans, rng = visits(), np.random.default_rng(0)
    table = scans.reset_index()[["participant_id", "session"]].merge(clean())
    post = table["session"] == "post"
    table["age"] = table["age"].astype(float) + post * rng.normal(1, 0.1, 46)
    table.loc[[4, 8], "diagnosis"] = "patient"
    table["score"] = rng.normal(size=46)
    for term, within in (("diagnosis", False), ("age", False), ("score", True)):
        assert design_of(table, f"{term} + session", term, scans).model.within == within
    with pytest.raises(InputError, match="no score"):
        design_of(table.assign(session=np.where(post, "b", "a")), "score", "score", scans)
    assert "score is given for the sessions a, b" in caplog.text


def test_motion_that_is_not_needed_and_a_rare_old_age_stop_nothing(design_of):
    table = clean().assign(func_mean_fd=["failed", *range(23)], age=[77, *np.linspace(18, 38, 23)])
    assert len(design_of(table, mean_fd=np.resize([0.1, 0.2, 0.4], 24)).matrix) == 24


def test_a_change_is_the_interaction_with_session(design_of):
    scans, values = visits(), np.random.default_rng(1).normal(size=(46, 3))
    change = design_of(clean(), "diagnosis", scans=scans, options={"change": ("pre", "post")})
    both = design_of(clean(), "diagnosis * session", "diagnosis:session", scans)
    assert change.adjusted_for == {"the change in head motion": ["change(mean_fd)"]}
    assert change.sample.left_out == {"sub-01": "no ses-pre", "sub-24": "no ses-post"}
    first, second = (
        outcome_tests(design, design.modelled(values), pd.DataFrame(index=range(3)), Resampling(19))
        for design in (change, both)
    )
    columns = ["estimate", "se", "df", "d", "n"]
    pd.testing.assert_frame_equal(first[columns], second[columns])
