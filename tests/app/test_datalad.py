"""Input and output as real DataLad datasets."""

import shutil

import pandas as pd
import pytest
from running.launching import succeed
from studies import only, write_tsv

from cord_fmri import InputError, load_group_results, load_results

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.skipif(not shutil.which("datalad"), reason="DataLad is not installed"),
]
MODEL = ("--model", "diagnosis", "--contrast", "diagnosis", "--n-permutations", "19")


@pytest.fixture(autouse=True)
def own_git_settings(tmp_path, monkeypatch):
    (settings := tmp_path / "gitconfig").write_text("[user]\nname = test\nemail = test@invalid\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))


def save(folder):
    if not (folder / ".datalad").exists():
        succeed("datalad", "create", "--force", folder)
    succeed("datalad", "save", "-d", folder)


def drop(folder, path):
    succeed("datalad", "drop", "--reckless", "availability", "-d", folder, path)
    assert path.is_symlink() and not path.exists()


def test_saved_and_dropped_content_costs_no_result(study, capsys):
    labels = [f"{number:02d}" for number in range(1, 14)]
    scans = [study.add_series(f"sub-{label}_task-rest") for label in labels]
    people = pd.DataFrame({"participant_id": [f"sub-{label}" for label in labels]})
    write_tsv(study.data / "participants.tsv", people.assign(diagnosis=[*"ab" * 6, "a"]))
    save(study.data)
    succeed("datalad", "create", study.out)
    assert study.run() == 0 and study.run(*MODEL, level="group") == 0
    tests = load_group_results(study.out).contrast().tests
    save(study.out)
    assert only(study.out / "sub-01", "*_arrays.npz").is_symlink()

    drop(study.data, scans[0])
    study.run()
    assert study.run(*MODEL, level="group") == 0
    assert load_group_results(study.out).contrast().tests.equals(tests)
    assert load_results(study.out, "01").first.estimate("pooled").shape == (12, 12)
    assert not succeed("git", "status", "--porcelain", "--", "sub-*", "group", cwd=study.out)

    # A scan is corrected, and another is corrected and then dropped.
    for label, path in zip(labels[1:3], scans[1:3], strict=True):
        path.unlink()
        path.with_suffix(".json").unlink()
        study.add_series(f"sub-{label}_task-rest")
    save(study.data)
    drop(study.data, scans[2])
    assert study.run() == 1 and study.run(*MODEL, level="group") == 0
    save(study.out)
    group = load_group_results(study.out)
    assert list(group.left_out) == ["03"] and not group.contrast().tests.equals(tests)
    earlier = load_group_results(only(study.out / "group/outdated", "0001_*"), outdated=True)
    assert earlier.contrast().tests.equals(tests) and not (study.out / "logs/set_aside").exists()
    succeed("git", "annex", "fsck", "--quiet", cwd=study.out)

    drop(study.out, only(study.out / "sub-04", "*_stat-mean_timeseries.tsv"))
    with pytest.raises(InputError, match="datalad get"):
        load_results(study.out, "04").first.timeseries()
    assert study.run("--participant-label", "04") == 0
    assert not succeed("git", "status", "--porcelain", cwd=study.out)
    drop(study.out, only(study.out / "sub-04", "*_reproducibility.json"))
    with pytest.raises(InputError, match="datalad get"):
        load_group_results(study.out)
