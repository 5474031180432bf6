"""The one workflow: its graph, its numbers, and the ways to run and to extend it."""

import gc
import os
import re
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed
from pydra.compose import python, workflow
from pydra.engine.workflow import Workflow
from running.launching import ROOT
from studies import AFFINE, SPACE, confounds_table, network_series, tables, write_tsv

from cord_fmri import InputError, analyse, load_results, tasks
from cord_fmri.pipeline import stored
from cord_fmri.runner.jobs import CONTEXT


def add_power_subject(study):
    """Two sessions on a 6 mm grid, in which each voxel follows the nearest of Power's regions."""
    atlas = pd.read_csv(ROOT / "cord_fmri/atlases/atlas-Power264.tsv", sep="\t")
    networks = pd.factorize(atlas["network"], sort=True)[0]
    shape, affine = (26, 31, 22), nib.affines.from_matvec(6.0 * np.eye(3), [-75, -105, -45])
    points = nib.affines.apply_affine(affine, np.indices(shape).reshape(3, -1).T)
    distances = ((points[:, None] - atlas[["x", "y", "z"]].to_numpy()) ** 2).sum(axis=-1)
    for session in (1, 2):
        rng, stem = np.random.default_rng(session), f"sub-01_ses-{session}_task-rest"
        signal = network_series(rng, 121, networks) + 2 * rng.standard_normal((121, 264))
        confounds = confounds_table(rng, 120)
        confounds.loc[50, "trans_x"] = 2
        signal = signal[1:] + 0.5 * signal[:-1] + confounds[["csf"]].to_numpy()
        data = np.float32(signal.T[distances.argmin(axis=1)]).reshape(*shape, -1)
        bold = study.func(stem) / f"{stem}_{SPACE}_desc-preproc_bold.nii"
        nib.Nifti1Image(data, affine).to_filename(bold)
        bold.with_suffix(".json").write_text('{"RepetitionTime": 2.0}')
        write_tsv(bold.with_name(f"{stem}_desc-confounds_timeseries.tsv"), confounds)


def test_a_power264_subject_has_the_numbers_of_version_0_2(study):
    add_power_subject(study)
    assert study.run(atlas=False) == 0
    results = load_results(study.out, "01")
    columns = ["n_clusters", "error_ratio", "retest_r", "ari", "explained"]
    expected = {
        "template": [13.0, 0.58927, 0.55503, 0.98847, 0.44372],
        "stable": [14.0, 0.58927, 0.55503, 0.99702, 0.47006],
        "CORD": [23.0, 0.61377, 0.56513, 0.7328, 0.40221],
        "kmeans": [23.0, 0.57025, 0.60543, 0.52291, 0.47964],
        "ward": [23.0, 0.57797, 0.59921, 0.55311, 0.46743],
        "atlas": [14.0, 0.5624, 0.58732, np.nan, 0.47006],
        "pearson": [np.nan, 1.0, 0.40171, np.nan, np.nan],
    }
    scores = results.scores.set_index("method").loc[list(expected), columns]
    np.testing.assert_allclose(scores.astype(float), list(expected.values()), atol=1e-4)
    edges = results.first.correlation().to_numpy()[[0, 50, 100], [1, 60, 263]]
    np.testing.assert_allclose(edges, [0.421862, 0.139782, 0.027206], atol=1e-5)


def test_the_architecture_page_draws_the_workflows_graph(study):
    study.add_subject(volumes=20)
    (analysis,) = tasks.find_analyses(study.data, "01", str(study.atlas))
    graph = Workflow.construct(tasks.Participant(analysis=analysis), dont_cache=True).graph()
    drawn = re.findall(r"(\w+) --> (\w+)", (ROOT / "docs" / "architecture.md").read_text())
    assert set(drawn) == {(source.name, target.name) for source, target in graph.edges}


@python.define
def Labels(fits: list[tasks.Stored]) -> list[int]:
    return fits[0].load(tasks.Observations).found["CORD"].labels.tolist()


@workflow.define
def Extended(analysis: tasks.Analysis, out_dir: Path) -> list[int]:
    participant = workflow.add(tasks.Participant(analysis=analysis, out_dir=out_dir))
    return workflow.add(Labels(fits=participant.fits)).out


def test_a_users_workflow_round_ours_gives_the_commands_tables(study):
    study.add_subject()
    assert study.run("--n-clusters", 2, "--denoise", "motion") == 0
    options = {"fitting": tasks.Fitting(n_clusters=2), "cleaning": tasks.Cleaning("motion")}
    (analysis,) = tasks.find_analyses(study.data, "01", str(study.atlas), **options)
    labels = tasks.submit(Extended(analysis=analysis, out_dir=study.folder / "own")).out
    assert labels == load_results(study.folder / "own", "01").first.labels("CORD").tolist()
    assert tables(study.folder / "own") == tables(study.out)


def test_options_in_python_are_read_as_the_command_reads_them(study, monkeypatch):
    study.add_subject()
    monkeypatch.chdir(study.folder)

    def settings(**options):
        return tasks.find_analyses(study.data, "01", str(study.atlas), **options)[0].settings

    fitting = tasks.Fitting(methods=("cord",), train_sessions=("ses-1",))
    cleaning = tasks.Cleaning("36p", confounds=("csf", "white_matter"))
    found = settings(fitting=fitting, cleaning=cleaning)
    assert found.fitting == tasks.Fitting(methods=("CORD",), train_sessions=("1",))
    assert found.cleaning == replace(cleaning, denoise="36P")
    assert settings(fitting=tasks.Fitting(methods=())).fitting.methods == ()
    (template := study.folder / "own_template.npz").touch()
    assert settings(fitting=tasks.Fitting(template=template.name)).fitting.template == str(template)
    with pytest.raises(InputError, match="prewhiten"):
        settings(cleaning=tasks.Cleaning(prewhiten="shred"))


def test_a_workflow_refuses_what_would_silently_give_nothing(study):
    study.add_subject()
    (analysis,) = tasks.find_analyses(study.data, "01", str(study.atlas))
    for name in ("out_dir", "cache"):
        with pytest.raises(InputError, match="Make here absolute"):
            tasks.submit(tasks.Participant(analysis=analysis, **{name: Path("here")}))
    misspelt = replace(analysis.settings, fitting=tasks.Fitting(methods=("stabel",)))
    with pytest.raises(InputError, match=r"no method 'stabel'\. Did you mean stable"):
        tasks.submit(tasks.Participant(analysis=replace(analysis, settings=misspelt)))


@python.define
def Scores(scores: tasks.Stored) -> list[float]:
    return scores.load(dict)["reproducibility"]["loss"].tolist()


@workflow.define
def FromParts(analysis: tasks.Analysis) -> list[float]:
    add, atlas, cleaning = workflow.add, analysis.atlas, tasks.Cleaning()
    raw = add(tasks.Extract(scan=analysis.runs[0], atlas=atlas)).out
    runs = add(
        tasks.Clean(scan=analysis.runs[0], raw=raw).split(cleaning=[cleaning]).combine("cleaning")
    ).out
    sessions = add(tasks.Arrange(runs=runs, cleaning=cleaning)).sessions
    fit = tasks.Fit(fitting=tasks.Fitting(), atlas=atlas).split(session=sessions)
    fits = add(fit.combine("session")).out
    return add(Scores(scores=add(tasks.Score(sessions=sessions, fits=fits, atlas=atlas)).out)).out


def test_the_documented_tasks_give_the_commands_scores(study):
    study.add_subject(sessions="1")
    assert study.run() == 0
    (analysis,) = tasks.find_analyses(study.data, "01", str(study.atlas))
    losses = tasks.submit(FromParts(analysis=analysis)).out
    assert losses == pytest.approx(study.scores()["loss"].tolist(), rel=1e-5)


@python.define
def Clip(run: tasks.Stored) -> tasks.Stored:
    denoised = run.load(tasks.Run)
    return tasks.store(replace(denoised, denoised=denoised.denoised.clip(-1, 1)))


@python.define
def Reasons(skipped: dict[str, str]) -> str:
    return skipped["the score"]


@workflow.define
def Clipped(analysis: tasks.Analysis) -> str:
    add, (scan,), cleaning = workflow.add, analysis.runs, tasks.Cleaning()
    raw = add(tasks.Extract(scan=scan, atlas=analysis.atlas)).out
    run = add(Clip(run=add(tasks.Denoise(scan=scan, raw=raw, cleaning=cleaning)).out)).out
    runs = add(tasks.Prewhiten(run=run).split(cleaning=[cleaning]).combine("cleaning")).out
    return add(Reasons(skipped=add(tasks.Arrange(runs=runs, cleaning=cleaning)).skipped)).out


def test_a_lone_run_is_not_scored_by_halves_that_missed_a_step(study):
    study.add_subject(sessions="1")
    (analysis,) = tasks.find_analyses(study.data, "01", str(study.atlas))
    assert "the step that changed its series" in tasks.submit(Clipped(analysis=analysis)).out


@pytest.mark.thorough
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_users_pool_gives_the_commands_tables(study, start):
    study.add_subject(sessions="1")
    assert study.run() == 0
    (analysis,) = tasks.find_analyses(study.data, "01", str(study.atlas))
    with ProcessPoolExecutor(2, get_context(start)) as pool:
        tasks.submit(tasks.Participant(analysis=analysis, out_dir=study.folder / "own"), pool=pool)
    assert tables(study.folder / "own") == tables(study.out)


@pytest.mark.thorough
def test_a_users_pool_passes_on_the_error_of_a_bad_scan(study):
    bolds = study.add_subject(volumes=20)
    (analysis,) = tasks.find_analyses(study.data, "01", str(study.atlas))
    bolds[1].write_bytes(bolds[1].read_bytes()[:-200])
    with pytest.raises(InputError, match="is truncated"), ProcessPoolExecutor(1, CONTEXT) as pool:
        tasks.submit(Extended(analysis=analysis, out_dir=study.out), pool=pool)


@pytest.mark.parametrize("methods", ["template", "stable CORD", "none"])
def test_fewer_methods_leave_the_others_numbers_as_they_were(study, methods):
    study.add_subject()
    assert study.run(out=study.folder / "all") == 0
    assert study.run("--methods", *methods.split()) == 0
    whole, fewer = (load_results(folder, "01") for folder in (study.folder / "all", study.out))
    assert set(fewer.first.methods) == set(methods.split()) - {"none"}
    scores = fewer.scores.set_index("method")[["loss", "retest_r", "ari", "explained"]]
    assert {"atlas", "pearson"} <= set(scores.index)
    assert scores.equals(whole.scores.set_index("method").loc[scores.index, scores.columns])
    assert fewer.first.correlation().equals(whole.first.correlation())
    assert fewer.first.networks("atlas").equals(whole.first.networks("atlas"))


def test_with_no_method_a_lone_session_is_measured_and_not_split(study):
    given = pd.read_csv(study.add_series("sub-01_task-rest"), sep="\t")
    assert study.run("--methods", "none") == 0
    results = load_results(study.out, "01")
    assert study.record()["Scope"] == "none" and len(study.record()["Samples"]) == 1
    np.testing.assert_allclose(results.first.correlation(), given.corr(), atol=1e-6)
    assert len(results.first.networks("atlas")) == 3


@pytest.mark.thorough
def test_spare_cpus_change_no_byte_and_pass_on_an_error(study, capsys):
    bolds = study.add_subject(sessions="123", volumes=80)
    assert study.run("--nprocs", 3, "--mem-mb", 9000) == 0
    assert study.run("--nprocs", 1, out=study.folder / "alone") == 0
    assert tables(study.out) == tables(study.folder / "alone")
    bolds[1].write_bytes(bolds[1].read_bytes()[:-200])
    assert study.run("--nprocs", 3, "--mem-mb", 9000) == 1
    assert f"{bolds[1].name} is truncated" in (said := capsys.readouterr().err)
    assert "Traceback" not in said


@pytest.mark.thorough
def test_threads_give_voxels_the_same_bytes(study):
    for bold in study.add_subject(volumes=80):  # more voxels than one tile holds
        series = network_series(study.rng(None), 80, np.arange(9**3) // 243)
        nib.Nifti1Image(1000 + series.T.reshape(9, 9, 9, -1), AFFINE).to_filename(bold)
    for path in (mask := study.folder / "cube.nii.gz", *study.data.rglob("*_mask.nii.gz")):
        nib.Nifti1Image(np.ones((9, 9, 9), np.uint8), AFFINE).to_filename(path)
    options = "--atlas", mask, "--voxelwise", "--denoise", "none", "--mem-mb", 9000
    for nprocs in (1, 5):
        out = study.folder / f"on-{nprocs}"
        assert study.run(*options, "--nprocs", nprocs, atlas=False, out=out) == 0
    assert tables(study.folder / "on-1") == tables(study.folder / "on-5")


def people(count):
    rng = np.random.default_rng(0)
    return [[network_series(rng, 100) for _ in range(2)] for _ in range(count)]


def test_a_subjects_arrays_are_freed_without_the_garbage_collector():
    def sessions_alive():
        return sum(type(each) is tasks.Session for each in gc.get_objects())

    gc.disable()
    try:
        before = sessions_alive()
        analyse(people(1)[0], tr=2)
        assert sessions_alive() == before
        with pytest.raises(InputError):
            analyse([people(1)[0][0], "no series"], tr=2)
        assert not stored._holding
    finally:
        gc.enable()


def test_analyse_in_threads_keeps_people_apart_and_the_process_as_it_was():
    before = Path.cwd(), dict(os.environ)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda sessions: analyse(sessions, tr=2), people(3)))
    assert (Path.cwd(), dict(os.environ)) == before
    for results, sessions in zip(found, people(3), strict=True):
        np.testing.assert_allclose(
            results.first.correlation(), np.corrcoef(sessions[0].T), atol=1e-6
        )


@pytest.mark.thorough
def test_analyse_returns_its_results_from_joblibs_workers():
    found = Parallel(n_jobs=2)(delayed(analyse)(sessions, tr=2) for sessions in people(2))
    for results, sessions in zip(found, people(2), strict=True):
        assert results.scores.equals(analyse(sessions, tr=2).scores)
