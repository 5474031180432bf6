"""The oldest Python with the lowest dependencies, and the newest with the latest."""

import sys

import pytest
from running.launching import ROOT, succeed
from system.rounding import assert_same_numbers

from cord_fmri import simulation

pytestmark = pytest.mark.system
# What leans hardest on the behaviour of pandas, formulaic and numba.
TESTS = (
    "tabular",
    "model/test_covariates.py",
    "model/test_design.py",
    "model/test_sample.py",
    "clustering/test_correlation.py",
)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    succeed(ROOT / ".ci" / "install-versions", folder)
    return folder


def analyse(python, data, out, *options):
    for level in ("participant", "group"):
        printed = succeed(python, "-m", "cord_fmri", data, out, level, "--nprocs=1", *options)
        assert "Warning" not in printed


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    """A simulated study, and its results under the versions that run the tests."""
    data, out = (tmp_path_factory.mktemp(name) for name in ("data", "out"))
    simulation.write_dataset(data, 3)
    analyse(sys.executable, data, out, "--no-reports")
    return data, out


@pytest.mark.parametrize("edge", ["oldest", "newest"])
def test_a_study_gives_the_same_numbers_and_its_pages(installed, usual, tmp_path, edge):
    data, expected = usual
    analyse(installed / edge / "bin" / "python", data, tmp_path)
    assert (tmp_path / "group.html").exists()
    # This time with the drawings that the first run kept.
    analyse(installed / edge / "bin" / "python", data, tmp_path, "--reports-only")
    assert_same_numbers(tmp_path, expected)


def test_the_lowest_dependencies_pass_the_tests_that_depend_most_on_them(installed):
    # Old libraries use what newer ones that they import have deprecated.
    options = ("-q", "-p", "no:cacheprovider", "-W", "ignore::DeprecationWarning")
    succeed(installed / "oldest/bin/python", "-m", "pytest", *options, *TESTS, cwd=ROOT / "tests")
