import errno
import os
import re
import runpy
import sys
from pathlib import Path

import numba
import pytest
from running.launching import ROOT, succeed

from cord_fmri import kernel_cache, user_cache
from cord_fmri.first_use import KERNEL_MODULES

KERNEL = """
from pathlib import Path
from numba import njit
STEP = int(Path(__file__).with_name("step.py").read_text())
@njit(cache=True)
def add(x):
    return x + STEP
"""


@pytest.fixture
def homeless(tmp_path, monkeypatch):
    """A HOME in which nothing can be made, and a temporary folder that is returned."""
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", os.devnull)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(user_cache, "SHARED_FOLDERS", ())
    return tmp_path / f"cord_fmri-{os.getuid()}"


@pytest.fixture
def call(tmp_path, monkeypatch, homeless):
    """Load a toy kernel as a new process would; give its result, and whether it was compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "toy.py").write_text(KERNEL)
    (tmp_path / "step.py").write_text("1")
    kernel_cache.adopt()

    def load_and_call(x=1, module="cord_fmri.toy"):
        kernel_cache._version.cache_clear()
        add = runpy.run_path(str(tmp_path / "toy.py"), run_name=module)["add"]
        return add(x), bool(add.stats.cache_misses)

    return load_and_call


def test_a_kernel_is_compiled_once_for_each_type_whatever_the_file_times(call, tmp_path):
    assert [call(), call(0.5)] == [(2, True), (1.5, True)]
    os.utime(tmp_path / "toy.py", (0, 0))
    assert [call(), call(0.5)] == [(2, False), (1.5, False)]


def test_an_edit_to_another_file_compiles_again(call, tmp_path):
    call()
    (tmp_path / "step.py").write_text("5")
    assert call() == (6, True)
    assert len(list(tmp_path.rglob("*.kernel"))) == 1


@pytest.mark.parametrize("damage", [lambda b: b[:500], lambda b: b"", lambda b: b[:-9] + bytes(9)])
def test_a_damaged_kernel_is_replaced(call, tmp_path, damage):
    call()
    (path,) = tmp_path.rglob("*.kernel")
    path.write_bytes(damage(path.read_bytes()))
    assert [call(), call()] == [(2, True), (2, False)]


def test_a_full_disk_only_costs_the_compilation(call, tmp_path, monkeypatch):
    def fill(path, data):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    assert call() == (2, True)
    assert not list(tmp_path.rglob("*.kernel"))


def test_an_unwritable_installation_caches_in_a_private_folder(call, tmp_path, homeless):
    (tmp_path / "__pycache__").touch()
    assert [call(), call()] == [(2, True), (2, False)]
    assert list(homeless.rglob("*.kernel")) and homeless.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("trap", ["open to all", "link"])
def test_a_folder_that_others_could_fill_is_not_used(call, tmp_path, homeless, trap):
    (tmp_path / "__pycache__").touch()
    if trap == "link":
        homeless.symlink_to(tmp_path)
    else:
        homeless.mkdir()
        homeless.chmod(0o777)
    assert call() == (2, True)
    assert not list(tmp_path.rglob("*.kernel"))


def test_other_packages_keep_numbas_own_cache(call, tmp_path):
    assert call(module="theirs") == (2, True)
    assert list(tmp_path.rglob("*.nbi")) and not list(tmp_path.rglob("*.kernel"))


def test_a_cpu_is_offered_only_code_that_it_can_run():
    _, (_, haswell), _ = kernel_cache.FAMILIES
    offered = kernel_cache._runnable("linux", "znver2", f"{haswell},-avx512f")
    assert [cpu for _, cpu, _ in offered] == ["znver2", "x86-64-v3", "x86-64-v2"]


def test_every_module_that_caches_kernels_is_watched():
    for path in (ROOT / "cord_fmri").rglob("*.py"):
        if re.search(r"[( ]cache=True[,)][^`]", path.read_text("utf-8")):
            assert ".".join(path.relative_to(ROOT).with_suffix("").parts) in KERNEL_MODULES


def test_matplotlib_is_silent_without_a_home(homeless):
    program = "import cord_fmri, matplotlib; print(matplotlib.get_cachedir())"
    assert succeed(sys.executable, "-c", program) == f"{homeless.resolve() / 'matplotlib'}\n"


def test_pydra_can_be_imported_by_a_user_whom_the_system_does_not_know(homeless, monkeypatch):
    monkeypatch.delenv("HOME")
    program = "import pwd; pwd.getpwuid = {}.__getitem__; import cord_fmri.pipeline.submit"
    assert succeed(sys.executable, "-c", program) == ""


def test_import_and_help_load_no_heavy_library():
    printed = succeed(sys.executable, "-X", "importtime", "-m", "cord_fmri", "--help")
    assert "--worker" in printed and not re.search(r"\| +(numpy|numba|pydra|psutil)", printed)
