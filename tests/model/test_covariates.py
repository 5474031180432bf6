"""Participants files as people write them."""

import numpy as np
import pandas as pd
import pytest
from model.participants import PATIENT, SUBJECTS, changed, clean

from cord_fmri.errors import InputError
from cord_fmri.inputs.participants import read_participants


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
