"""Participants files and formulas as people write them, and the contrasts that are refused."""

import numpy as np
import pandas as pd
import pytest

from cord_fmri.analysis.model.bootstrap import Resampling
from cord_fmri.analysis.model.covariates import Covariates
from cord_fmri.analysis.model.design import build_design
from cord_fmri.analysis.model.tables import outcome_tests
from cord_fmri.errors import InputError
from cord_fmri.inputs.participants import read_participants
from cord_fmri.inputs.settings import Hypothesis

SUBJECTS = [f"{number:02}" for number in range(1, 25)]
IDS = [f"sub-{subject}" for subject in SUBJECTS]
PATIENT = np.arange(24) % 2 == 1
MODEL = "diagnosis + age + site"


def clean():
    return pd.DataFrame(
        {
            "participant_id": IDS,
            "diagnosis": np.where(PATIENT, "patient", "control"),
            "age": [f"{age:.1f}" for age in np.random.default_rng(0).uniform(20, 60, 24)],
            "site": np.repeat(list("ABC"), 8),
        }
    )


def changed(column, row, value):
    table = clean()
    table.loc[row, column] = value
    return table


def scans_of(people, sessions="", **quality):
    figures = {"mean_fd": np.nan, "minutes_kept": np.nan, **quality, "session": sessions}
    return pd.DataFrame(figures, pd.Index(people, name="participant_id"))


@pytest.fixture
def design_of(tmp_path):
    def build(table, model=MODEL, contrast="diagnosis", scans=None, options=None, **quality):
        text = table if isinstance(table, str) else table.to_csv(sep="\t", index=False)
        (path := tmp_path / "participants.tsv").write_text(text, encoding="utf-8")
        scans = scans_of(IDS, **quality) if scans is None else scans
        covariates = Covariates.read(path, SUBJECTS, [tmp_path]).of(scans.index, scans["session"])
        hypothesis = Hypothesis(model, **(options or {}))
        return build_design(hypothesis, contrast, covariates, scans, path.name)

    return build


@pytest.mark.parametrize(
    "table",
    [
        changed("diagnosis", 1, "Patient "),
        changed("diagnosis", 2, "CONTROL"),
        clean().assign(site=np.repeat([1, 2, 30], 8)),
        clean().assign(site=np.repeat(["1", "2", "2b"], 8)),
        clean().assign(motion=["low", "high", "high"] * 8),
        clean().assign(diagnosis=PATIENT + 1),
        clean().assign(participant_id=range(1, 25)),
        clean().assign(participant_id=[f"Sub_{subject}" for subject in SUBJECTS]),
        clean().assign(age=clean()["age"].str.replace(".", ",")),
        clean().rename(columns={"participant_id": "Participant ID", "age": "Age"}),
        clean()[::-1],
        clean().rename(columns={"participant_id": "record_id"}).assign(ID=range(101, 125)),
        clean().rename(columns={"participant_id": "who"}),
        clean().assign(Age=clean()["age"], weight="60,5", income="30,250", iq=-9999),
        clean().assign(Age=clean()["age"].where(PATIENT), age=clean()["age"].mask(PATIENT)),
        clean().assign(notes="a", Notes="b"),
        "Subject ID,Clinical,,\n" + clean().to_csv(index=False),
        "Subject ID, age and sex\n" + clean().to_csv(index=False),
        "Study ID\tABC123\n\n" + clean().to_csv(sep="\t", index=False),
        clean().assign(**{"": "", " ": ["ID"] + [""] * 23}).to_csv(index=False),
        "Study X; enrolment,,,\n,,,\n" + clean().to_csv(index=False) + "n = 24,,,\n",
        pd.concat([clean(), clean()[:2], changed("age", 0, "89+")[:1].assign(participant_id="x")]),
    ],
)
def test_an_untidy_file_gives_the_clean_files_design(design_of, table):
    assert design_of(table).matrix.to_numpy() == pytest.approx(design_of(clean()).matrix.to_numpy())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (changed("diagnosis", 1, "patinet"), "'patinet' for sub-02. Is 'patient' meant"),
        (changed("diagnosis", 1, "other"), "'other' only for sub-02"),
        (changed("diagnosis", 1, "2"), "'control' for sub-01, which is not a number"),
        (changed("age", 3, "30-35"), "'age' has '30-35' for sub-04, which is not a number"),
        (changed("age", 3, "777"), "777 for sub-04, which looks like a code"),
        (changed("age", 3, "-1"), "-1 for sub-04, which looks like a code"),
        (changed("site", 3, "-9999"), "Is a missing value meant"),
        (clean().assign(Age=range(24)), "more than one column named 'age'.*sub-01"),
        (clean().to_csv(index=False).replace("patient,", "", 1), "line 3, has 3 cells"),
        (changed("age", 3, "-9999"), "-9999 for sub-04, which looks like a code"),
        (changed("age", 3, "inf"), "'inf' for sub-04"),
        (changed("participant_id", 1, "sub-01"), "different rows for sub-01"),
        (clean().assign(participant_id=[f"P{s}" for s in SUBJECTS]), "match no analysed.*P01"),
        (clean().drop(columns="participant_id"), "no column participant_id"),
        (clean().assign(diagnosis="patient"), "is patient for all 24 people"),
        (clean().assign(age="n/a"), r"Left out \(no age\): sub-01"),
        (clean().assign(age=[f"2020-01-{day}" for day in SUBJECTS]), "too many for groups"),
        (clean().assign(site=np.where(PATIENT, "A", "B")), "cannot be told apart from site"),
        (clean().assign(age=20 + 10 * PATIENT), "cannot be told apart from age"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(design_of, table, message):
    with pytest.raises(InputError, match=message):
        design_of(table)


def test_people_without_a_value_or_a_row_are_listed(design_of, caplog):
    table = changed("age", 4, "NA")
    table.loc[7, "participant_id"] = "sub-88"
    design = design_of(table)
    assert design.sample.left_out == {"sub-05": "no age", "sub-08": "no diagnosis, age, site"}
    assert len(design.matrix) == 22
    assert "sub-08. These of its rows match no analysed subject: sub-88" in caplog.text
    assert "Left out (no age): sub-05." in caplog.text


def test_labels_that_differ_only_in_zeros_are_never_mixed_up(tmp_path):
    (path := tmp_path / "p.tsv").write_text("participant_id\tage\nsub-1\t20\n001\t30\n")
    assert read_participants(path, ["1", "01"])["age"].to_dict() == {("sub-1", ""): "20"}


def test_a_dash_is_a_level_beside_plus_signs_and_otherwise_missing(tmp_path):
    (path := tmp_path / "p.csv").write_text("participant_id,amyloid,age\n1,-,-\n2,?,30\n3,++,9\n")
    assert read_participants(path, ["1", "2"]).to_numpy().tolist() == [["-", None], [None, "30"]]


def test_capped_ages_serial_numbers_and_initials_are_read_as_meant(design_of):
    table = changed("age", 3, "89+").assign(sex=["female", "Male", "m"] * 8)
    table["DeviceSerialNumber"] = np.repeat([41207, 41583, 41920], 8)
    values = design_of(table, "diagnosis + age + sex + DeviceSerialNumber").values.values()
    _, age, sex, scanner = values
    assert (age["sub-04"], sex.nunique(), scanner.dtype) == (89, 2, "category")


@pytest.mark.parametrize(
    "scale", [range(-3, 4), range(55, 100), [*range(70, 130, 3), 99], [-1, 0, 1]]
)
def test_a_scale_that_holds_such_numbers_has_no_codes_for_missing(design_of, scale):
    assert (
        len(design_of(clean().assign(x=np.resize([*scale][::-1], 24)), "diagnosis + x").matrix)
        == 24
    )


@pytest.mark.parametrize(
    ("levels", "asked", "reference"),
    [
        (["ADHD", "CONTROL"], (), "CONTROL"),
        (["drug", "Placebo arm"], (), "Placebo arm"),
        (["ASD", "TD"], (), "TD"),
        (["b", "a"], (), "a"),
        (["10", "9"], (), "9"),
        (["ADHD", "CONTROL"], (("Diagnosis", "adhd"),), "ADHD"),
    ],
)
def test_the_reference_is_the_one_asked_for_or_a_control(design_of, levels, asked, reference):
    design = design_of(clean().assign(diagnosis=levels * 12), options={"reference": asked})
    assert design.comparisons[0].reference == reference


def test_doubtful_codes_and_levels_are_pointed_out(design_of, caplog):
    table = clean().assign(wave=np.repeat([1, 2, 3], 8), sex=["female", "male", "male"] * 8)
    design_of(table.drop(columns="site"), "diagnosis + sex")
    assert not caplog.text
    design_of(table, "diagnosis + sex + wave")
    assert "write C(wave)" in caplog.text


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
