"""Participants files and formulas as people write them, and the contrasts that are refused."""

import numpy as np
import pandas as pd
import pytest

from cord_fmri.analysis.model.design import build_design
from cord_fmri.errors import InputError
from cord_fmri.inputs.participants import read_participants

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


@pytest.fixture
def design_of(tmp_path):
    def build(table, model=MODEL, contrast="diagnosis", **quality):
        table.to_csv(path := tmp_path / "participants.tsv", sep="\t", index=False)
        covariates = read_participants(path, SUBJECTS)
        return build_design(model, contrast, covariates, [pd.DataFrame(quality, IDS)], path.name)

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
        pd.concat([clean(), clean()[:2], changed("age", 0, "89+")[:1].assign(participant_id="x")]),
    ],
)
def test_an_untidy_file_gives_the_clean_files_design(design_of, table):
    assert design_of(table).matrix.to_numpy() == pytest.approx(design_of(clean()).matrix.to_numpy())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (changed("diagnosis", 1, "patinet"), "'patinet' only for sub-02.*Did you mean 'patient'"),
        (changed("age", 3, "89+"), r"'age' has '89\+' for sub-04, which is not a number"),
        (changed("age", 3, "-9999"), "-9999 for sub-04, which looks like a code"),
        (changed("age", 3, "inf"), "inf for sub-04"),
        (changed("participant_id", 1, "sub-01"), "2 different rows for sub-01"),
        (clean().assign(participant_id=[f"P{s}" for s in SUBJECTS]), "match no analysed.*P01"),
        (clean().drop(columns="participant_id"), "no column participant_id"),
        (clean().assign(diagnosis="patient"), "is patient for all 24 people"),
        (clean().assign(age="n/a"), "no value for age: sub-01"),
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
    assert design.left_out == {"sub-05": "no age", "sub-08": "no diagnosis, age, site"}
    assert len(design.matrix) == 22
    assert "sub-08. These of its rows match no analysed subject: sub-88" in caplog.text
    assert "age: sub-05, sub-08" in caplog.text


def test_labels_that_differ_only_in_zeros_are_never_mixed_up(tmp_path):
    (path := tmp_path / "p.tsv").write_text("participant_id\tage\nsub-1\t20\n001\t30\n")
    assert read_participants(path, ["1", "01"])["age"].fillna(0).tolist() == [20, 0]


def test_doubtful_codes_and_levels_are_pointed_out(design_of, caplog):
    table = clean().assign(wave=np.repeat([1, 2, 3], 8), sex=["female", "male", "male"] * 8)
    design_of(table.drop(columns="site"), "diagnosis + sex")
    assert not caplog.text
    design_of(table.assign(sex=["female", "male", "m"] * 8), "diagnosis + sex + wave")
    for advice in ("Is 'male' meant?", "write C(wave)", "Add + site"):
        assert advice in caplog.text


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
    assert added(clean().assign(func_mean_fd=motion)) == ["func_mean_fd"]
    assert added(clean().assign(motion=motion**2), mean_fd=motion) == ["mean_fd"]
    assert added(clean().assign(emotion=motion, mean=motion)) == []
    assert design_of(clean(), mean_fd=0.2, minutes_kept=8).adjusted_for == {}
    partly = np.where(motion < 0.15, np.nan, motion)
    assert added(clean(), mean_fd=partly) == ["mean_fd", "unknown(mean_fd)"]
    table = clean().assign(motion=motion)
    assert added(table, "diagnosis + motion", "motion", mean_fd=motion) == ["motion"]


@pytest.mark.parametrize("heading", ["mean_fd", "Mean_FD"])
def test_a_column_named_like_our_motion_is_the_one_in_the_formula(design_of, heading):
    stated, ours = np.random.default_rng(1).uniform(0.1, 0.4, (2, 24)).round(3)
    table, centred = clean().assign(**{heading: stated}), stated - stated.mean()
    design = design_of(table, "diagnosis * mean_fd", "diagnosis:mean_fd", mean_fd=ours)
    assert design.adjusted_for == {"head motion": [heading]}
    expected = np.column_stack([centred, centred * (PATIENT - 0.5)])
    assert design.matrix.to_numpy()[:, 2:] == pytest.approx(expected)
    assert design.people["motion"].tolist() == pytest.approx(stated)
    unnamed = design_of(table, "diagnosis", mean_fd=ours)
    assert unnamed.matrix["mean_fd"].tolist() == pytest.approx(ours)


def test_the_files_figures_stand_beside_our_change_in_them():
    stated, before, after = np.random.default_rng(1).uniform(1, 2, (3, 24))
    table = pd.DataFrame({"mean_fd": stated}, IDS)
    quality = [pd.DataFrame({"mean_fd": motion}, IDS) for motion in (before, after)]
    matrix = build_design("mean_fd", "intercept", table, quality).matrix
    assert matrix["mean_fd"].tolist() == pytest.approx(stated - stated.mean())
    assert matrix["change(mean_fd)"].tolist() == pytest.approx(after - before)


def test_the_log_of_the_files_minutes_is_not_replaced_by_ours():
    age, stated, ours = np.random.default_rng(1).uniform(4, 12, (3, 40))
    table, quality = pd.DataFrame({"age": age, "minutes_kept": stated}), {"minutes_kept": ours}
    matrix = build_design("age + log(minutes_kept)", "age", table, [pd.DataFrame(quality)]).matrix
    assert np.ptp(matrix["log(minutes_kept)"] - np.log(stated)) < 1e-12
