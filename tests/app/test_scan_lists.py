import os
import random
import re

import numpy as np
import pandas as pd
import pytest
from dry_runs import objection, used
from studies import SPACE, confounds_table, network_series, only, read_tsv, write_tsv

from cord_fmri.cli.app import main
from cord_fmri.files import text
from cord_fmri.inputs import scan_list
from cord_fmri.inputs.dataset import participants_table

CLEAN = "subject,session,tr,path\n01,2,0.72,b.npy\n01,1,0.72,a.npy\nNA,1,2,é c.npy\n"


def listed(study, content, name="scans.csv", encoding="utf-8"):
    """Point the study at a scan list, beside a few empty scans."""
    for scan in ("a.npy", "b.npy", "é c.npy", "a.nii", "b.nii", "a.txt", "b.txt"):
        (study.folder / scan).touch()
    study.data = study.folder / name
    study.data.write_bytes(content.encode(encoding))


def shown(study, capsys, *options):
    assert study.run("--dry-run", *options, atlas=False) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (CLEAN.replace(",", ";").replace("0.72", "0,72"), "cp1252"),
        ("My study: subject and path,,,\n,,,\n" + CLEAN + ",,,\n\n", "utf-8-sig"),
        (
            CLEAN.replace("subject,session,tr,path", "Participant ID, Session, TR (s), Path"),
            "utf-8",
        ),
        (CLEAN.replace("01,2,0.72,b.npy", '"sub-01","ses-2","0.72 s",".\\b.npy"'), "utf-8"),
        (CLEAN.replace(",1,", ",1.0,").replace("\n", ",n/a\n").replace("n/a", "run", 1), "utf-8"),
        (CLEAN.replace("é", "e\u0301"), "utf-8"),
        (CLEAN.replace("NA,", "subject,session,tr,path\nNA,"), "utf-8"),
        (CLEAN.replace("path", "path,").replace("NA,", "subject,session,tr,path\nNA,"), "utf-8"),
        ("# a note\n" * 25 + CLEAN, "utf-8"),
    ],
)
def test_a_list_reads_alike_however_it_was_saved(study, capsys, content, encoding):
    listed(study, CLEAN)
    clean = shown(study, capsys)
    assert re.findall(r"sub-\w+|\w+.npy, TR \S+", clean) == [
        *("sub-01", "a.npy, TR 0.72", "b.npy, TR 0.72", "sub-NA", "c.npy, TR 2")
    ]
    listed(study, content, "scans.txt", encoding)
    assert shown(study, capsys) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,tr,path\n01,2,a.npy", "no header with the columns subject and path"),
        ("subject,tr,path\n", "no rows"),
        ("subject,tr,path,confuonds\n01,2,a.npy,a.txt", "Did you mean confounds"),
        ("subject,tr,path,file\n01,2,a.npy,b.npy", "gives the path twice"),
        ("subject,path,tr\n01,a.npy,0,72", "line 2, has 4 cells"),
        ("subject,tr,path\n01,2,a.npy\n,2,b.npy", "line 3, has no subject"),
        ("subject,tr,path\n01,2,", "no rows with a path"),
        ("subject,tr,path\n\n01,2,x.npy", r"line 3: .*x.npy does not exist"),
        ("subject,tr,path\n01,720,a.npy", "line 2: Its tr is '720'"),
        ("subject,path\n01,a.npy", "line 2: .* column tr or with --tr"),
        ("subject,tr,path\n../x,2,a.npy", "line 2, has the subject '../x'"),
        ("subject,tr,path\n1.2E+11,2,a.npy", "line 2, has the subject '1.2E"),
        ("subject,session,tr,path\n01,-1,2,a.npy", "line 2, has the session '-1'"),
        ("subject,tr,path\na_1,2,a.npy\nA1,2,b.npy", "'a_1' on line 2 and 'A1' on line 3"),
        ("subject,tr,path\n1,2,a.npy\n01,2,b.npy", "'1' on line 2 and '01' on line 3"),
        ("subject,tr,path\n01,2,a.npy\n02,2,./a.npy", "a.npy on both line 2 and line 3"),
        ("subject,tr,path\n01,2,a.npy\n01,2,b.npy", "sub-01_task-rest on both line 2 and line 3"),
        ("subject,run,tr,path\n01,1,2,a.npy\n01,01,2,b.npy", "on both line 2 and line 3"),
        ("subject,session,run,tr,path\n1,1_1,1,2,a.npy\n1,11,2,2,b.npy", "'1_1' on line 2"),
        ("subject,session,tr,path\n01,1,2,a.npy\n01,,2,b.npy", "session on line 2 but not"),
        ("subject,session,tr,path\n01,on,2,a.npy\n01,off,2,b.npy", "--session-label"),
        ("subject,session,tr,path\n01,1_10,2,a.npy\n01,2_1,2,b.npy", "--session-label"),
        ("subject,run,tr,path\n01,1,2,a.npy\n01,2,2,b.nii", "an image on line 3 but not"),
        ("subject,run,tr,path,confounds\n1,1,2,a.npy,a.txt\n1,2,2,b.npy,", "confounds on line 2"),
        ("subject,tr,path,confounds\n1,2,a.npy,a.txt\n2,2,b.npy,a.txt", "a.txt on both line 2"),
    ],
)
def test_a_faulty_list_is_refused_with_its_line(study, capsys, content, message):
    listed(study, content)
    assert re.search(message, objection(study, capsys, atlas=False))


def test_one_table_may_hold_a_scans_series_and_its_confounds(study):
    listed(study, "subject,tr,path,confounds\n01,2,a.txt,a.txt")
    assert not scan_list.read_scan_list(study.data).faults


@pytest.mark.thorough
def test_no_damage_to_a_list_gives_a_traceback_or_a_name_outside_bids(study, capsys):
    rng, statuses, labels = random.Random(0), set(), set()
    pieces = [*',;"\n\t/\\~.-_ +é²0', "n/a", "..", "9" * 5000, "sub-", "a.nii", "run", "acq_time"]
    for _ in range(60):
        start = rng.randrange(len(CLEAN))
        listed(study, CLEAN[:start] + rng.choice(pieces) + CLEAN[start + rng.randrange(3) :])
        statuses.add(study.run("--dry-run", atlas=False))
        printed = capsys.readouterr()
        assert "Traceback" not in printed.out + printed.err
        labels.update(re.findall(r"^ *(?:sub|ses)-(\S*)", printed.out, re.MULTILINE))
    assert labels and all(re.fullmatch("[A-Za-z0-9+]+", label) for label in labels), labels
    assert statuses == {0, 1}


@pytest.mark.parametrize("path", ["", "n/a", "-", "Missing"])
def test_a_row_without_a_path_is_a_missed_scan(study, capsys, path):
    rows = ["1,pre,2,a.npy", f"1,post,2,{path}", f"2,pre,,{path}", "3,pre,2,b.npy"]
    listed(study, "\n".join(["subject,session,tr,path", *rows]))
    printed = shown(study, capsys)
    assert re.findall(r"^sub-\w+", printed, re.MULTILINE) == ["sub-1", "sub-3"]
    assert re.findall(r"skipped (\S+):", printed) == ["sub-1_ses-post_task-rest"]


def test_one_subjects_rows_do_not_stop_another(study, capsys):
    listed(study, "subject,tr,path\nNYU_01,2,a.npy\n02,2,\n03,fast,b.npy")
    assert "sub-NYU01\n" in shown(study, capsys, "--participant-label", "NYU_01")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("pre-op,", "Post-op,"),
        ("day 2,", "day 10,"),
        ("2019-12-31,", "2020-01-01,"),
        ("2,2020-05-05", "1,2021-05-05"),
    ],
)
def test_sessions_are_ordered_as_in_a_bids_folder(study, capsys, first, second):
    listed(study, f"subject,session,acq_time,path\n01,{second},b.npy\n01,{first},a.npy")
    assert used(study, capsys, "--tr", 2) == ["a.npy", "b.npy"]


def test_the_repetition_time_comes_from_the_list_then_a_sidecar_then_the_option(study, capsys):
    listed(study, "subject,tr,path\n1,1,a.npy\n2,,b.npy\n3,,é c.npy")
    for name in ("a.json", "b.json"):
        (study.folder / name).write_text('{"RepetitionTime": 1.5}')
    assert re.findall(r"TR (\S+)", shown(study, capsys, "--tr", 3)) == ["1", "1.5", "3"]


@pytest.mark.parametrize(
    ("options", "label"),
    [([], "custom"), (["--atlas=CC200"], "CC200"), (["--atlas=power"], "Power264")],
)
def test_series_are_named_for_their_atlas(study, capsys, options, label):
    listed(study, "subject,task,tr,path\n1,Rest,2,a.npy\n2,rest,2,b.npy")
    assert shown(study, capsys, *options).count(f"task-rest_atlas-{label}\n") == 2
    assert "Did you mean Power264" in objection(study, capsys, "--atlas=Power246")


def test_an_image_whose_name_states_another_space_is_refused(study, capsys):
    image = study.add_run("sub-01_task-rest", 3, space="space-T1w")
    listed(study, f"subject,path\n01,{image}")
    assert re.search(
        "line 2: The atlas needs an adult MNI space", objection(study, capsys, atlas=False)
    )


def test_a_list_is_parsed_once_for_all_its_subjects(study, capsys, monkeypatch):
    for subject in range(30):
        (study.folder / f"{subject}.npy").touch()
    listed(study, "subject,path\n" + "".join(f"{subject},{subject}.npy\n" for subject in range(30)))
    reads = []
    monkeypatch.setattr(scan_list, "read_lines", lambda p: reads.append(p) or text.read_lines(p))
    assert len(used(study, capsys, "--tr", 2)) == 30 and reads == [study.data]


def test_a_linked_list_has_paths_relative_to_the_link(study, capsys):
    listed(study, CLEAN)
    (study.folder / "annex").mkdir()
    study.data.symlink_to(study.data.rename(study.folder / "annex" / "content"))
    assert used(study, capsys) == ["a.npy", "b.npy", "é c.npy"]


def test_a_folder_of_another_layout_is_described_and_its_example_list_works(study, capsys):
    (study.data / "site").mkdir()
    for name in ("Pitt_01_rois.1D", "Pitt_02_rois.1D"):
        (study.data / "site" / name).touch()
    message = objection(study, capsys)
    assert "site/Pitt_01_rois.1D, site/Pitt_02_rois.1D" in message
    study.data /= "scans.csv"
    study.data.write_text("\n".join(re.findall(r"^  (\S+)$", message, re.MULTILINE)))
    assert used(study, capsys) == ["site/Pitt_01_rois.1D"]


def test_the_participants_table_is_found_beside_a_list_or_in_the_raw_dataset(tmp_path):
    (derivatives := tmp_path / "derivatives" / "fmriprep").mkdir(parents=True)
    (tmp_path / "scans.tsv").touch()
    assert participants_table(derivatives) is None
    (table := tmp_path / "participants.tsv").touch()
    for given in (tmp_path, derivatives, tmp_path / "scans.tsv"):
        assert participants_table(given) == table


@pytest.mark.thorough
def test_one_scan_gives_the_same_networks_from_a_folder_and_from_a_list(study):
    images = study.add_subject()
    assert study.run() == 0
    rows = [
        {
            "subject": "01",
            "session": session,
            "path": os.path.relpath(image, study.folder / "lists"),
            "confounds": only(image.parent, "*confounds*.tsv"),
            "mask": only(image.parent, "*mask.nii.gz"),
        }
        for session, image in enumerate(images, 1)
    ]
    (study.folder / "lists").mkdir()
    write_tsv(study.folder / "lists" / "scans.tsv", pd.DataFrame(rows))
    study.data, other = study.folder / "lists" / "scans.tsv", study.folder / "other"
    assert study.run(out=other) == 0
    tables = [path.relative_to(study.out) for path in study.out.glob("sub-01/**/*.tsv")]
    assert any(f"{SPACE}_atlas-Toy_seg-CORD_nodes" in path.name for path in tables)
    for path in tables:
        assert (other / path).read_bytes() == (study.out / path).read_bytes(), path


@pytest.mark.thorough
def test_listed_series_are_cleaned_only_if_they_have_confounds(study):
    rng = study.rng(0)
    # Bounded, since a far value in the series that keep it would be censored as an outlier.
    confounds = confounds_table(rng, 150).assign(csf=rng.uniform(498, 502, 150))
    write_tsv(study.folder / "confounds.tsv", confounds)
    listed(study, "subject,path,confounds\n1,a.npy,confounds.tsv\n2,b.npy,n/a")
    for name in ("a.npy", "b.npy"):
        np.save(study.folder / name, network_series(rng, 150) + 5 * confounds[["csf"]].to_numpy())
    assert study.run("--tr", 2) == 0
    cleaned, kept = (read_tsv(only(study.out, f"sub-{i}_*mean_timeseries.tsv")) for i in "12")
    assert cleaned.corrwith(confounds["csf"]).abs().max() < 1e-4
    np.testing.assert_allclose(kept, np.load(study.folder / "b.npy"), rtol=1e-6)


@pytest.mark.thorough
@pytest.mark.parametrize(("cohort", "subjects", "runs"), [("hcp", 16, 4), ("abide", 120, 1)])
def test_real_lists(shared_data, tmp_path, capsys, cohort, subjects, runs):
    given = shared_data / cohort / "scans.tsv"
    assert main([str(given), str(tmp_path), "participant", "--dry-run"]) == 0
    assert capsys.readouterr().out.count(".npy, TR") == subjects * runs


@pytest.mark.parametrize(("run", "lost"), [("", "sub-1_ses-1_task-rest"), ("2", "task-rest_run-2")])
def test_a_row_without_a_path_is_recorded_as_skipped(study, run, lost):
    listed(study, f"subject,session,run,path,tr\n1,1,1,a.npy,2\n1,1,{run},,2\n1,2,1,b.npy,2\n")
    for seed, name in enumerate("ab"):
        np.save(study.folder / name, network_series(study.rng(seed), 150))
    assert study.run("--methods", "none", atlas=False) == 0
    (skipped,) = study.record()["Skipped"]
    assert skipped.endswith(lost)
