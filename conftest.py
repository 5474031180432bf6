"""Libraries loaded once for all tests, and the names that the docstrings' examples assume."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from studies import Study, write_tsv

from cord_fmri import load_group_results, load_results
from cord_fmri.cli.app import main
from cord_fmri.runner import jobs
from cord_fmri.simulation import write_dataset


@cache
def load_libraries():
    import cord_fmri.report.pages.page

    cord_fmri.analyse(np.random.default_rng(0).normal(size=(100, 12)), tr=2)


@pytest.fixture(scope="session", autouse=True)
def warm_workers():
    """Fork each command's workers from a process that has loaded the libraries and kernels."""
    start = jobs._Worker
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "_Worker", lambda: load_libraries() or start())
        yield


@pytest.fixture(scope="session")
def example_study(tmp_path_factory):
    """Twelve subjects with two sessions of twelve regions, in the networks A, B and C."""
    study = Study(tmp_path_factory.mktemp("example"))
    labels = [f"{number:02d}" for number in range(1, 13)]
    for label in labels:
        for session in "12":
            study.add_series(f"sub-{label}_ses-{session}_task-rest")
    people = {"participant_id": [f"sub-{label}" for label in labels]}
    people |= {"diagnosis": ["control", "patient"] * 6, "age": [*range(20, 26), *range(31, 25, -1)]}
    write_tsv(study.data / "participants.tsv", pd.DataFrame(people))
    assert study.run("--nprocs", "1") == 0
    model = ["--model", "diagnosis + age", "--contrast", "diagnosis", "--n-permutations", "200"]
    assert study.run("--nprocs", "1", *model, level="group") == 0
    return study


@pytest.fixture(scope="session")
def example_map_group(tmp_path_factory):
    """The output folder of ten people's maps of one session, with a contrast."""
    data, out = tmp_path_factory.mktemp("surface-study"), tmp_path_factory.mktemp("map-group")
    write_dataset(data, subjects=10, sessions=1, volumes=120, study=True, surface=True)
    common = ["--no-reports", "--nprocs", "1"]
    assert main([str(data), str(out), "participant", "--map", "Yeo17", *common]) == 0
    model = ["--contrast", "diagnosis", "--n-permutations", "200"]
    assert main([str(data), str(out), "group", *model, *common]) == 0
    return out


@pytest.fixture(scope="session")
def example_maps(tmp_path_factory):
    """The output folder of one subject's maps, from two sessions on fsaverage4."""
    data, out = tmp_path_factory.mktemp("surfaces"), tmp_path_factory.mktemp("maps")
    write_dataset(data, subjects=1, volumes=120, surface=True)
    assert main([str(data), str(out), "participant", "--map", "Yeo17", "--no-reports"]) == 0
    return out


def close_figures():
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture(autouse=True)
def example_names(request, doctest_namespace):
    if not isinstance(request.node, pytest.DoctestItem):
        return
    request.addfinalizer(close_figures)
    doctest_namespace["tmp_path"] = request.getfixturevalue("tmp_path")
    source = "".join(example.source for example in request.node.dtest.examples)
    if "map_results" in source:
        doctest_namespace["map_results"] = load_results(request.getfixturevalue("example_maps"), 1)
    if "map_group" in source:
        folder = request.getfixturevalue("example_map_group")
        doctest_namespace["map_group"] = load_group_results(folder)
    if re.search(r"\b(results|group|out_dir|bids_dir)\b(?! =)", source):
        study = request.getfixturevalue("example_study")
        doctest_namespace.update(
            bids_dir=study.data,
            out_dir=study.out,
            results=load_results(study.out, "01"),
            group=load_group_results(study.out),
        )
