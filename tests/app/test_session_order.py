import random
import re
from datetime import date, timedelta

import pytest
from dry_runs import add_empty, objection, used
from studies import SPACE

IMAGE = f"task-rest_{SPACE}_desc-preproc_bold.nii.gz"


def add_sessions(study, labels, subject="01"):
    for label in labels:
        add_empty(study, f"sub-{subject}_ses-{label}_{IMAGE}")


def write_times(dataset, times, table="sessions"):
    (subject := dataset / "sub-01").mkdir(parents=True, exist_ok=True)
    if table == "sessions":
        rows = "".join(f"ses-{label}\t{time}\t1,2\n" for label, time in times.items())
        (subject / "sub-01_sessions.tsv").write_text(f"Session ID\tAcq Time\tgood_runs\n{rows}")
    for label, time in times.items() if table == "scans" else ():
        (folder := subject / f"ses-{label}").mkdir(exist_ok=True)
        text = f"filename\tacq_time\nanat/x.nii\t2001-02-03\nfunc/y.nii\t{time}\n"
        (folder / f"sub-01_ses-{label}_scans.tsv").write_text(text)


def order(study, capsys, *options):
    return [re.search("ses-([^_]+)", name)[1] for name in used(study, capsys, *options)]


@pytest.mark.parametrize(
    "names",
    [
        *("2 10", "wave1 wave02 Wave10", "6mo 12mo", "A B", "visitA visitC", "20191231 20200101"),
        *("test retest", "pre mid post", "preop postop", "pretest posttest", "drugPre drugPost"),
        *("baseline followup", "Baseline fu2 fu10", "first second third", "retest retest2"),
        *("0001 0002", "1999 2001 2012", "2003 2010", "0119 0219", "0365 0730"),
        *("d0129 d0757 d1128", "baseline 3months 12months", "2wk 1mo 1year", "bl m06 m12"),
        *("screening Baseline week6 month3", "pre post30min post2h", "baseline 6monthFollowup"),
    ],
)
def test_names_that_leave_no_doubt_give_the_order(study, capsys, names):
    add_sessions(study, labels := names.split())
    assert order(study, capsys) == labels
    assert order(study, capsys, "--session-id", f"ses-{labels[1]}", labels[0]) == labels[1::-1]


@pytest.mark.parametrize(
    "names",
    [
        *("baseline day0", "6w 6m", "train test", "placebo drug", "R L", "preDrug postPlacebo"),
        *("pre2 post1", "baseline pre", "31012020 01022020", "v2d1 v1d2", "1p25 1p5", "pre retest"),
        *("1219 0120", "v1219 v0120", "1299 0100", "122019 012020", "2801 0402", "1228 0104"),
    ],
)
def test_any_other_order_is_asked_for(study, capsys, names):
    add_sessions(study, labels := names.split())
    assert "--session-label" in objection(study, capsys)
    assert order(study, capsys, "--session-label", *labels) == labels


@pytest.mark.parametrize(
    "times",
    [
        ("2021-03-01T09:00:00", "2020-11-30T10:00:00.5Z"),
        ("02/12/2020 09:00", "30/11/2020 09:00"),
        ("12/2/2020", "11/30/2020"),
        ("1 Mar 2021", "30 Nov 2020"),
        ("20210301", "20201130"),
        ("1925-03-02T08:00:00", "1925-01-01T09:00:00"),  # shifted, as BIDS advises
    ],
)
@pytest.mark.parametrize("table", ["sessions", "scans"])
def test_dates_come_before_names(study, capsys, times, table):
    add_sessions(study, "12")
    write_times(study.data, dict(zip("12", times, strict=True)), table)
    assert order(study, capsys) == ["2", "1"]


@pytest.mark.parametrize(
    "times",
    [
        ("1925-01-01T15:30:00", "1925-01-01T09:10:00"),
        ("1900-06-15T15:30:00", "1900-06-15T09:10:00"),
        ("2021-03-01T15:30:00", "2021-03-01T09:10:00"),
        ("15:30:00", "09:10:00"),
        ("2021-03-04T15:30:00", "1970-01-01T00:00:00"),
        ("2021-03-04", "0000-00-00"),
        ("2021-03-04", "2021-03-04"),
        ("2021-03-04", "n/a"),
    ],
)
@pytest.mark.parametrize("labels", [("pre", "post"), ("off", "on")])
def test_placeholders_and_times_of_day_decide_nothing(study, capsys, times, labels):
    add_sessions(study, labels)
    write_times(study.data, dict(zip(labels, times, strict=True)), "scans")
    if "pre" in labels:
        assert order(study, capsys) == ["pre", "post"]
    else:
        assert "--session-label" in objection(study, capsys)


def test_times_order_the_sessions_of_one_real_day(study, capsys):
    add_sessions(study, ("off", "on"))
    write_times(study.data, {"off": "2021-03-04T15:30:00", "on": "2021-03-04T09:10:00"})
    assert order(study, capsys) == ["on", "off"]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["01/02/2024", "02/01/2024"], "day-first or month-first"),
        (["Jun-20", "Mar-21"], "cannot all be read as dates"),
        (["2020-03-14", "2020-03"], "cannot all be read as dates"),
        (["44259", "44160"], "cannot all be read as dates"),
        (["2024-01-02", "2024-13-45"], "cannot all be read as dates"),
        (["2021-03-04T15:30", "2021-03-04T09:10"], "their times contradict their names"),
        (["2022-03-04", "2021-03-04", "n/a"], "only some have a date"),
    ],
)
def test_dates_that_leave_doubt_are_refused(study, capsys, times, cause):
    add_sessions(study, labels := "123"[: len(times)])
    write_times(study.data, dict(zip(labels, times, strict=True)))
    assert cause in objection(study, capsys)


@pytest.mark.thorough
def test_no_spelling_of_dates_gives_a_wrong_order(study, capsys):
    rng, settled = random.Random(0), 0
    add_sessions(study, labels := ["x", "y", "z"])
    for _ in range(40):
        days = [date(2020, 1, 1) + timedelta(day) for day in rng.sample(range(60), 3)]
        spelling = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y"])
        dates = dict(zip(labels, days, strict=True))
        write_times(study.data, {label: day.strftime(spelling) for label, day in dates.items()})
        status, printed = study.run("--dry-run"), capsys.readouterr().out
        if status == 0:
            assert re.findall(r"ses-(.) \(", printed) == sorted(labels, key=dates.get)
            settled += 1
    assert settled > 30


@pytest.mark.parametrize("place", ["derivatives/fmriprep", "derivatives/v23/fmriprep", "fmriprep"])
@pytest.mark.parametrize("linked", [False, True])
def test_the_raw_dataset_and_its_derivatives_give_one_order(study, capsys, place, linked):
    add_sessions(study, "12")
    write_times(raw := study.folder / "raw", {"1": "2022-03-04", "2": "2021-03-04"})
    (raw / place).parent.mkdir(parents=True, exist_ok=True)
    if linked:
        (raw / place).symlink_to(study.data)
    else:
        study.data.rename(raw / place)
    for study.data in (raw, raw / place):
        assert order(study, capsys) == ["2", "1"]


def test_session_ids_that_a_spreadsheet_made_numbers(study, capsys):
    add_sessions(study, ("01", "02"))
    text = "session_id;acq_time\r\n1;2024-05-01\r\n2;2024-01-01\r\n"
    (study.data / "sub-01" / "sub-01_sessions.tsv").write_text(text)
    assert order(study, capsys) == ["02", "01"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *(("ses-", spelling) for spelling in ("Ses-", "SES-", "ses_")),
        *(("session_id", spelling) for spelling in ("session", "SessionID", "Visit")),
        *(("acq_time", spelling) for spelling in ("AcqTime", "acq.time")),
        ("session_id", "Filename\tvisits.xlsx\nsession_id"),
        ("session_id", "# session_id, acq_time, score\nsession_id"),
        ("session_id", "\n" * 25 + "session_id"),
        ("session_id", "# acq_time: local time\nsession_id"),
        ("(?m)^(?=.)(session_id)?", lambda row: "session_name\tsession_id" if row[1] else "x\t"),
        ("score", "SessionID"),
        ("\t5", "\tvisit\t"),
        ("-14", ""),
        ("2020-0(.)-14", r"0\1/2020"),
    ],
)
def test_dates_count_however_their_table_is_typed(study, capsys, typed, meant):
    add_sessions(study, "12")
    text = "session_id\tacq_time\tscore\nses-1\t2020-06-14\t5\nses-2\t2020-03-14\t6\n"
    (study.data / "sub-01" / "sub-01_sessions.tsv").write_text(re.sub(typed, meant, text))
    assert order(study, capsys) == ["2", "1"]


def test_a_subject_may_lack_a_named_retest_but_not_the_session_to_cluster(study, capsys):
    for subject, labels in {"01": "2wk 1mo 1yr", "02": "2wk 1yr", "03": "1mo 1yr"}.items():
        add_sessions(study, labels.split(), subject)
    named = ("--session-label", "2wk", "1mo", "1yr")
    assert order(study, capsys, *named) == ["2wk", "1mo", "1yr", "2wk", "1yr"]
    assert study.run("--dry-run", *named, "--participant-label", "02") == 0
    assert "skipped sub-02_ses-1mo" in capsys.readouterr().out
    assert "no scan in session 2wk" in objection(study, capsys, *named, "--participant-label", "03")


def test_sessions_to_train_on_need_no_order(study, capsys):
    add_sessions(study, ("drug", "placebo", "rest", "washout"))
    found = order(study, capsys, "--train-sessions", "washout", "placebo")
    assert found == ["washout", "placebo", "drug", "rest"]


def misplace(study, place):
    (path := study.data / "sub-01" / f"{place}_{IMAGE}").parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path.name


@pytest.mark.parametrize(
    "place",
    [
        *("ses-1/func/sub-01_ses-01", "ses-1/func/sub-01", "ses-1/func/sub-1_ses-1"),
        *("ses-2/func/sub-01_ses-1", "Ses-1/func/sub-01_ses-1", "ses-1/sub-01_ses-1"),
    ],
)
def test_a_misplaced_scan_never_lets_a_retest_take_its_place(study, capsys, place):
    add_sessions(study, "23")
    name = misplace(study, place)
    assert f"{name} does not lie where its name says" in objection(study, capsys)
    assert order(study, capsys, "--session-label", "2", "3") == ["2", "3"]


@pytest.mark.parametrize("place", ["ses-2/func/sub-01_ses-1", "ses-2/func/sub-02_ses-3"])
def test_a_stray_copy_is_passed_over_with_a_warning(study, capsys, caplog, place):
    add_sessions(study, "12")
    name = misplace(study, place)
    assert order(study, capsys) == ["1", "2"]
    assert name in caplog.text


@pytest.mark.parametrize("training", ["1", "1 2"])
def test_a_dry_run_objects_to_a_missing_training_session(study, capsys, training):
    add_sessions(study, "23")
    add_sessions(study, "123", subject="02")
    message = objection(study, capsys, "--train-sessions", *training.split())
    assert "--train-sessions names 1, which sub-01 lacks" in message
    assert "sub-02 lacks" not in message
