import os
import shutil
import signal
from pathlib import Path

import pytest
from running.launching import forked, results
from studies import only, tables

from cord_fmri import InputError, load_results
from cord_fmri.analysis.subject import fitting
from cord_fmri.files import stamps


@pytest.fixture
def done(study, capsys):
    study.add_subject()
    assert study.run("--nprocs", "1") == 0
    capsys.readouterr()
    return study


def images_read(study, capsys, *options):
    assert study.run("-v", "--nprocs", "1", *options) == 0
    return capsys.readouterr().err.count(": read sub-")


def fresh(study, *options):
    assert study.run("--nprocs", "1", *options, out=study.folder / "fresh") == 0
    return results(study.folder / "fresh")


def test_an_unchanged_rerun_does_nothing(done, capsys):
    before = {path: (done.out / path).stat().st_ctime_ns for path in results(done.out)}
    assert done.run("-v") == 0
    printed = capsys.readouterr()
    assert "already done" in printed.out and "read sub-" not in printed.err
    assert {path: (done.out / path).stat().st_ctime_ns for path in results(done.out)} == before


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("options", "reads"),
    [("--correlation pearson", 0), ("--n-clusters 2", 0), ("--denoise none", 0), ("--radius 3", 2)],
)
def test_a_changed_setting_redoes_what_it_affects(done, capsys, options, reads):
    before = tables(done.out)
    assert images_read(done, capsys, *options.split()) == reads
    assert tables(done.out) != before
    assert results(done.out) == fresh(done, *options.split())


def test_an_image_replaced_under_the_same_size_and_time_is_read_again(study, capsys):
    image, _ = study.add_subject(ending=".nii")
    assert images_read(study, capsys) == 2
    before, status = tables(study.out), image.stat()
    study.add_run("sub-01_ses-1_task-rest", ending=".nii")
    os.utime(image, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert image.stat().st_size == status.st_size
    assert images_read(study, capsys) == 1
    assert before != tables(study.out) and results(study.out) == fresh(study)


@pytest.mark.thorough
@pytest.mark.parametrize("change", ["sidecar", "atlas", "session"])
def test_other_changed_inputs_are_never_served_stale(done, capsys, change):
    before = tables(done.out)
    if change == "sidecar":
        only(done.data, "*ses-1*_bold.json").write_text('{"RepetitionTime": 3.0}')
    elif change == "atlas":
        done.atlas.write_text(done.atlas.read_text().replace("-12\t-8\t-8", "12\t8\t4"))
    else:
        shutil.rmtree(done.data / "sub-01" / "ses-2")
    assert images_read(done, capsys) == 2 * (change == "atlas")
    assert before != tables(done.out) and results(done.out) == fresh(done)


@pytest.mark.thorough
def test_a_new_library_version_redoes_everything(done, capsys, monkeypatch):
    monkeypatch.setitem(stamps.library_versions(), "numpy", "99")
    stamps.code_stamp.cache_clear()
    try:
        assert images_read(done, capsys) == 2
    finally:
        stamps.code_stamp.cache_clear()


@pytest.mark.thorough
def test_damaged_results_and_a_damaged_cache_are_made_again(done):
    before = results(done.out)
    only(done.out, "*ses-1*_seg-CORD_nodes.tsv").write_text("index\n")
    for path in (done.out / ".cache").rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:100])
    assert done.run() == 0
    shutil.rmtree(done.out / "logs" / "set_aside")
    assert results(done.out) == before


@pytest.mark.thorough
def test_any_number_of_processes_gives_the_same_bytes(study):
    study.add_subject("01")
    study.add_subject("02")
    assert study.run("--nprocs", "5") == 0
    assert results(study.out) == fresh(study)


@pytest.mark.thorough
@pytest.mark.parametrize("nprocs", ["1", "2"])
def test_a_dead_worker_is_reported_and_its_extraction_kept(done, capsys, monkeypatch, nprocs):
    earlier = tables(done.out)
    with monkeypatch.context() as patch:
        patch.setattr(fitting, "observe", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
        assert done.run("--radius", "3", "--nprocs", nprocs) == 1
    assert "sub-01: A worker process was killed" in capsys.readouterr().err
    assert tables(done.out) == earlier and load_results(done.out, "01").settings["radius"] == 5
    shutil.rmtree(done.out / "logs")
    assert images_read(done, capsys, "--radius", "3") == 0
    assert results(done.out) == fresh(done, "--radius", "3")


@pytest.mark.thorough
@pytest.mark.parametrize(("operation", "count"), [("replace", 2), ("replace", 20)])
def test_a_kill_while_files_are_swapped_mixes_no_settings(done, operation, count):
    new = fresh(done, "--n-clusters", "2")

    def die_midway():
        original, calls = getattr(Path, operation), iter(range(count - 1))

        def counted(path, *rest, **keywords):
            published = (rest[0] if rest else path).is_relative_to(done.out / "sub-01")
            if published and next(calls, None) is None:
                os.killpg(0, signal.SIGKILL)
            return original(path, *rest, **keywords)

        setattr(Path, operation, counted)

    process = forked(done.arguments("--n-clusters", "2", "--nprocs", "1"), die_midway)
    process.join()
    assert process.exitcode == -signal.SIGKILL
    with pytest.raises(InputError, match="interrupted"):
        load_results(done.out, "01")
    assert done.run("--n-clusters", "2", "--nprocs", "1") == 0
    assert results(done.out) == new
