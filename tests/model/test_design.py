"""Formulas as people write them, what is adjusted for, and the contrasts that are refused."""

import numpy as np
import pandas as pd
import pytest
from model.participants import IDS, MODEL, PATIENT, clean, scans_of

from cord_fmri.analysis.model.design import build_design
from cord_fmri.errors import InputError
from cord_fmri.inputs.settings import Hypothesis


@pytest.mark.parametrize(
    ("model", "contrast", "message"),
    [
        ("diagnosis + agee", "diagnosis", "no column 'agee'. Did you mean age"),
        ("diagnosis + age", "diagnossis", "no term of --model. Did you mean diagnosis"),
        ("diagnosis + age", "diagnosis+age", "not one term"),
        ("within ~ diagnosis", "diagnosis", "has a left side"),
        ("diagnosis + age^2", "diagnosis", r'has "\^"'),
        ("diagnosis + age-site", "diagnosis", 'has "-"'),
        ("0 + diagnosis", "diagnosis", "no intercept"),
        ("diagnosis age", "diagnosis", "cannot be read"),
        ("age + diagnosis:age", "age", "Add diagnosis"),
        ("diagnosis + log(site)", "diagnosis", "not a number"),
        ("diagnosis + sqrt(age)", "diagnosis", "calls a function"),
        ("*".join("abcdefghijklmnop"), "a", "8 products"),
        ("diagnosis", "intercept", "needs --change"),
    ],
)
def test_a_formula_that_cannot_be_used_is_refused(design_of, model, contrast, message):
    with pytest.raises(InputError, match=message):
        design_of(clean(), model, contrast)


@pytest.mark.parametrize("form", ["{}", "I({})", "C({})", "{{{}}}", "`{}`"])
def test_a_formula_is_never_run(design_of, tmp_path, form):
    call = form.format(f"open('{tmp_path / 'ran'}', 'w')")
    for model, contrast in ((f"diagnosis + {call}", "diagnosis"), ("diagnosis", call)):
        with pytest.raises(InputError):
            design_of(clean(), model, contrast)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("quality", "rival"),
    [
        ({"minutes_kept": np.where(PATIENT, 5, 10)}, "the amount of data"),
        ({"minutes_kept": np.linspace(5, 9.9, 24) + 5 * PATIENT}, "the amount of data.*overlap"),
        ({"mean_fd": np.linspace(0.1, 0.2, 24) + 0.11 * PATIENT}, "head motion"),
    ],
)
def test_groups_that_do_not_overlap_in_motion_or_data_are_refused(design_of, quality, rival):
    with pytest.raises(InputError, match=f"cannot be told apart from {rival}"):
        design_of(clean(), **quality)


def test_a_number_that_follows_the_site_is_refused_though_site_is_not_in_the_model(design_of):
    table = clean().assign(age=np.repeat([10, 30, 60], 8) + np.arange(24) % 3)
    with pytest.raises(InputError, match="age cannot be told apart from site"):
        design_of(table, "age", "age")


def test_motion_and_amount_are_added_where_known_and_not_yet_implied(design_of):
    def added(table, model=MODEL, contrast="diagnosis", **quality):
        plain = design_of(clean(), model.replace("motion", "age"), "diagnosis").matrix.columns
        found = design_of(table, model, contrast, **quality).matrix.columns
        return found.difference(plain, sort=False).tolist()

    motion, by_site = np.linspace(0.1, 0.4, 24), np.repeat([5, 8, 10], 8)
    assert added(clean(), mean_fd=0.2, minutes_kept=8 + 0.03 * PATIENT) == []
    assert added(clean(), mean_fd=motion, minutes_kept=by_site) == ["mean_fd"]
    assert added(clean(), "diagnosis", minutes_kept=by_site) == ["1/minutes_kept"]
    one_volume_less = by_site - (np.arange(24) == 3) / 30
    assert added(clean(), minutes_kept=one_volume_less) == []
    assert added(clean(), minutes_kept=by_site - (np.arange(24) < 4)) == ["1/minutes_kept"]
    assert added(clean().assign(func_mean_fd=motion)) == ["func_mean_fd"]
    assert added(clean().assign(motion=motion**2), mean_fd=motion) == ["mean_fd"]
    assert added(clean().assign(emotion=motion, mean=motion)) == []
    assert design_of(clean(), mean_fd=0.2, minutes_kept=8).adjusted_for == {}
    partly = np.where(motion < 0.15, np.nan, motion)
    assert added(clean(), mean_fd=partly) == ["mean_fd", "unknown(mean_fd)"]
    table = clean().assign(motion=motion).drop(columns="site")
    assert added(table, "diagnosis + motion", "motion", mean_fd=motion) == ["motion"]


def test_the_logarithm_of_the_amount_does_not_single_out_one_lost_volume():
    people = [f"sub-{number}" for number in range(32)]
    scans = scans_of(people, minutes_kept=np.repeat([5, 10], 16) - (np.arange(32) == 3) / 30)
    groups = pd.DataFrame({"diagnosis": ["patient", "control"] * 16}, scans.index)
    design = build_design(Hypothesis("diagnosis"), "diagnosis", groups, scans)
    assert design.adjusted_for == {"the amount of data": ["1/minutes_kept"]}


def test_a_change_in_the_amount_is_not_taken_for_a_change(design_of):
    def design(before, after, model, contrast):
        minutes = np.column_stack(np.broadcast_arrays(before, after)).ravel()
        scans = scans_of(np.repeat(IDS, 2), ["pre", "post"] * 24, minutes_kept=minutes)
        return design_of(clean(), model, contrast, scans, {"change": ("pre", "post")})

    with pytest.raises(InputError, match="intercept cannot be told apart from 1/minutes_kept"):
        design(np.repeat([5, 10, 10], 8), 10, "site", "intercept")
    before = np.where(PATIENT ^ (np.arange(24) < 4), 4, 10)
    doubled = design(before, 2 * before, "diagnosis", "diagnosis")
    assert doubled.adjusted_for == {"the change in the amount of data": ["1/minutes_kept"]}


@pytest.mark.parametrize("heading", ["mean_fd", "Mean_FD"])
def test_a_column_named_like_our_motion_is_the_one_in_the_formula(design_of, heading):
    stated, ours = np.random.default_rng(1).uniform(0.1, 0.4, (2, 24)).round(3)
    table, centred = clean().assign(**{heading: stated}), stated - stated.mean()
    design = design_of(table, "diagnosis * mean_fd", "diagnosis:mean_fd", mean_fd=ours)
    assert design.adjusted_for == {"head motion": [heading]}
    expected = np.column_stack([centred, centred * (PATIENT - 0.5)])
    assert design.matrix.to_numpy()[:, 2:] == pytest.approx(expected)
    assert design.motion.values.tolist() == pytest.approx(stated)
    unnamed = design_of(table, "diagnosis", mean_fd=ours)
    assert unnamed.matrix["mean_fd"].tolist() == pytest.approx(ours - ours.mean())


def test_sites_that_go_with_the_contrast_are_adjusted_for(design_of):
    assert design_of(clean(), "diagnosis").other_sites == ["site"]
    uneven = clean().assign(site=np.where(PATIENT ^ (np.arange(24) < 4), "A", "B"))
    assert design_of(uneven, "diagnosis").adjusted_for == {"site": ["site[b]"]}


@pytest.mark.parametrize(
    ("table", "model", "contrast"),
    [
        (clean().assign(diagnosis=["patient"] * 3 + ["control"] * 21), "diagnosis", "diagnosis"),
        (clean().assign(age=[1e4, *range(23)]), "age", "age"),
    ],
)
def test_a_contrast_that_rests_on_too_few_is_refused(design_of, table, model, contrast):
    with pytest.raises(InputError, match=r"Too few people decide.*degrees of freedom"):
        design_of(table.drop(columns="site"), model, contrast)
