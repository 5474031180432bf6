"""The package installed away from the clone, and run by a user with no HOME and no network."""

import shutil

import pytest
from running.launching import ROOT, succeed

pytestmark = pytest.mark.system
UID = 1234


@pytest.fixture(scope="module")
def pip(public, wheelhouse):
    # The system's Python, since the one that runs the tests may be in a folder closed to others.
    succeed("/usr/bin/python3", "-m", "venv", public / "venv")
    offline = ("--isolated", "--no-index", "--find-links", wheelhouse)
    return lambda action, *words: succeed(public / "venv/bin/pip", action, *offline, *words)


def as_stranger(public, folder, program, *words):
    """Run with nothing to write to but `folder`."""
    user = ("setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups")
    environment = ("env", "-i", f"TMPDIR={folder}")
    command = ("unshare", "--net", *user, *environment, public / "venv/bin" / program, *words)
    printed = succeed(*command, cwd=folder)
    assert "warning" not in printed.lower() and "matplotlib" not in printed.lower()
    return printed


@pytest.fixture(scope="module")
def wheel(public, pip):
    left_out = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, public / "clone", ignore=left_out)
    pip("wheel", "--no-deps", "--wheel-dir", public / "dist", public / "clone")
    shutil.rmtree(public / "clone")
    (path,) = (public / "dist").iterdir()
    return path


def install(public, pip, wanted):
    """The package's files, once installed."""
    succeed(public / "venv/bin/pip", "uninstall", "--yes", "cord_fmri")
    pip("install", wanted)
    return set(public.glob("venv/lib/*/site-packages/cord_fmri/**/*"))


def test_git_installs_the_files_that_the_wheel_does(public, pip, wheel):
    from_git = install(public, pip, f"git+{ROOT.as_uri()}")
    assert from_git and from_git == install(public, pip, wheel)


def test_the_installed_package_runs_the_demo(public, pip, wheel):
    install(public, pip, wheel)
    (folder := public / "stranger").mkdir()
    shutil.chown(folder, UID)

    printed = as_stranger(public, folder, "cord_demo", "--subjects", "2")
    assert "2 done, 0 failed" in printed and "against the planted networks" in printed
    assert (folder / "demo" / "cord_fmri" / "sub-01.html").exists()
    assert list((folder / f"cord_fmri-{UID}").rglob("*.nbc"))

    table = shutil.copy(ROOT / "tests" / "reference" / "gaussian.tsv", folder)
    as_stranger(public, folder, "cord_cluster", table, "-o", "clusters")
    assert list((folder / "clusters").iterdir())
    program = "import cord_fmri, numpy; print(cord_fmri.cord_distance(numpy.eye(4)).max())"
    assert as_stranger(public, folder, "python", "-c", program) == "0.0\n"
