import os
import re
import runpy
import shutil
import sys

import numba
import pytest
from running.launching import succeed

from cord_fmri.clustering._kernels import compiling
from cord_fmri.files import cache_folder

KERNEL = """
from pathlib import Path
from cord_fmri.clustering._kernels.compiling import kernel
STEP = int(Path(__file__).with_name("step.py").read_text())
@kernel
def add(x):
    return x + STEP
"""
PREPARE = "from cord_fmri.runner.environment import prepare_environment; prepare_environment()"
pytestmark = pytest.mark.thorough


@pytest.fixture
def homeless(tmp_path, monkeypatch):
    """A HOME in which nothing can be made, and a temporary folder that is returned."""
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", os.devnull)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(cache_folder, "SHARED_FOLDERS", ())
    return tmp_path / f"cord_fmri-{os.getuid()}"


@pytest.fixture
def call(tmp_path, monkeypatch, homeless):
    """Load a toy kernel as a new process would; give its result, and whether it was compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "toy.py").write_text(KERNEL)
    (tmp_path / "step.py").write_text("1")

    def load_and_call():
        compiling._cache_folder.cache_clear()
        add = runpy.run_path(str(tmp_path / "toy.py"), run_name="os")["add"]
        return add(1), bool(add.stats.cache_misses)

    return load_and_call


def test_a_kernel_is_compiled_again_only_after_an_edit_even_to_another_file(call, tmp_path):
    assert [call(), call()] == [(2, True), (2, False)]
    (tmp_path / "step.py").write_text("5")
    assert call() == (6, True)
    assert numba.config.CACHE_DIR == ""


def test_numbas_own_setting_chooses_the_folder(call, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "chosen"))
    call()
    assert list(tmp_path.rglob("*.nbc")) == list((tmp_path / "chosen").rglob("*.nbc")) != []


def test_an_unwritable_installation_caches_in_a_private_folder(call, tmp_path, homeless):
    (tmp_path / "__pycache__").touch()
    assert [call(), call()] == [(2, True), (2, False)]
    assert list(homeless.rglob("*.nbc")) and homeless.stat().st_mode & 0o777 == 0o700


def test_precompiled_kernels_serve_an_unwritable_installation(call, tmp_path, monkeypatch):
    call()
    monkeypatch.setattr(compiling, "PRECOMPILED", tmp_path / "precompiled")
    shutil.move(tmp_path / "__pycache__", compiling.PRECOMPILED)
    (tmp_path / "__pycache__").touch()
    assert [call(), call()] == [(2, False), (2, False)]


@pytest.mark.parametrize("trap", ["open to all", "link"])
def test_a_folder_that_others_could_fill_is_not_used(call, tmp_path, homeless, trap):
    (tmp_path / "__pycache__").touch()
    if trap == "link":
        homeless.symlink_to(tmp_path)
    else:
        homeless.mkdir()
        homeless.chmod(0o777)
    assert call() == (2, True)
    assert not list(tmp_path.rglob("*.nbc"))


def test_a_full_disk_only_costs_the_compilation(call, tmp_path):
    program = (
        "import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); "
        f"print(runpy.run_path({str(tmp_path / 'toy.py')!r})['add'](1))"
    )
    assert succeed(sys.executable, "-B", "-c", program) == "2\n"


def test_importing_the_package_changes_nobody_else():
    program = """
import logging, os, sys, warnings
import matplotlib, nibabel, numba.core.dispatcher, pandas, sklearn.base
def state():
    loggers = [logging.getLogger(name) for name in ("", "nibabel", "nibabel.global")]
    return (
        dict(os.environ), list(sys.meta_path), dict(vars(numba.core.dispatcher)),
        dict(vars(numba.config)), [(log.level, log.disabled, [*log.handlers]) for log in loggers],
    )
before = state()
from cord_fmri import *
assert state() == before
"""
    succeed(sys.executable, "-c", program)


def test_the_commands_keep_matplotlib_silent_without_a_home(homeless):
    program = f"{PREPARE}; import matplotlib; print(matplotlib.get_cachedir())"
    assert succeed(sys.executable, "-c", program) == f"{homeless.resolve() / 'matplotlib'}\n"


def test_the_commands_import_pydra_for_a_user_whom_the_system_does_not_know(homeless, monkeypatch):
    monkeypatch.delenv("HOME")
    program = f"import pwd; pwd.getpwuid = dict().__getitem__; {PREPARE}; import pydra.engine"
    assert succeed(sys.executable, "-c", program) == ""


def test_import_and_help_load_no_heavy_library():
    printed = succeed(sys.executable, "-X", "importtime", "-m", "cord_fmri", "--help")
    assert "--methods" in printed and not re.search(r"\| +(numpy|numba|pydra|psutil)", printed)
