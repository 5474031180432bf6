import json
import os
import platform
import re
import runpy
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from running.launching import COMMAND, ROOT, succeed
from studies import tables
from system.guest import run_in_guest
from system.images import IMAGE, LIMITS, STEERING, built_image, confined
from system.rounding import assert_same_numbers

from cord_fmri import simulation

pytestmark = pytest.mark.system
CONTAINERS = ROOT / "containers"
# Prints the labels, and how many kernels had to be compiled.
CLUSTER = """
import numpy as np
from numba.core import event
from cord_fmri import CORD, StableCORD
rng = np.random.default_rng(0)
X = np.repeat(rng.standard_normal((150, 3)), 3, axis=1) + 0.5 * rng.standard_normal((150, 9))
with event.install_recorder("numba:compile") as compiled:
    print(*CORD().fit(X).labels_, *StableCORD().fit(X).labels_, len(compiled.buffer))
"""


@pytest.fixture(scope="module")
def podman(public, wheelhouse):
    with built_image(public, wheelhouse) as words:
        yield words


def test_the_confined_image_gives_the_tables_of_a_native_run(podman, tmp_path):
    data, inside, native = (tmp_path / name for name in ("data", "inside", "native"))
    simulation.write_dataset(data, 2)
    inside.mkdir()
    inside.chmod(0o777)
    folders = ("--volume", f"{data}:/data:ro", "--volume", f"{inside}:/out")
    for level in ("participant", "group"):
        succeed(*COMMAND, data, native, level, "--no-reports")
        printed = succeed(*confined(podman, *folders), "/data", "/out", level)
        assert "warning" not in printed.lower() and "matplotlib" not in printed.lower()
    assert tables(inside) and tables(inside) == tables(native)
    assert (inside / "sub-01.html").stat().st_uid == 1234 and (inside / "group.html").exists()


@pytest.mark.parametrize("correlation", ["kendall", "pearson"])
def test_a_job_compiles_nothing(podman, study, correlation):
    """The image's kernels are linked into NUMBA_CACHE_DIR; a newly compiled one would be a file."""
    study.add_subject()
    study.folder.chmod(0o777)
    options = ("--volume", f"{study.folder}:/s", "--env", "NUMBA_CACHE_DIR=/s/compiled")
    words = ("/s/fmriprep", "/s/out", "participant", "--atlas", "/s/atlas-Toy.tsv", "--no-reports")
    succeed(*confined(podman, *options), *words, "--correlation", correlation)
    table = next(study.out.rglob("*mean_timeseries.tsv")).relative_to(study.folder)
    cluster = confined(podman, *options, "--entrypoint", "cord_cluster")
    succeed(*cluster, Path("/s", table), "--drop-incomplete-rows", "--correlation", correlation)
    stored = list((study.folder / "compiled").rglob("*.nbc"))
    assert stored and all(path.is_symlink() for path in stored)


@pytest.mark.slow
def test_eight_jobs_start_at_once_and_share_their_caches(podman, study):
    """As under Apptainer, where the jobs on a node see the same /tmp."""
    labels = [f"0{number}" for number in range(1, 9)]
    for label in labels:
        study.add_series(f"sub-{label}_task-rest")
    (shared := study.folder / "tmp").mkdir()
    for folder in (study.folder, shared):
        folder.chmod(0o777)
    image = confined(podman, "--volume", f"{study.folder}:/s", "--volume", f"{shared}:/tmp")
    words = ("/s/fmriprep", "/s/out", "participant", "--no-reports", "--participant-label")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda label: succeed(*image, *words, label), labels))
    assert study.run(atlas=False, out=study.folder / "native") == 0
    assert tables(study.out) and tables(study.out) == tables(study.folder / "native")


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has families")
def test_other_cpus_give_the_same_labels(podman):
    python = ("/opt/cord_fmri/bin/python", "-c", CLUSTER)

    def run(*words, options=()):
        printed = succeed(*confined(podman, *options, "--entrypoint", words[0]), *words[1:])
        *labels, compiled = printed.splitlines()[-1].split()
        return labels, int(compiled)

    labels, compiled = run(*python)
    assert len(set(labels)) == 3 and compiled == 0
    # The emulator traps any instruction that the CPU which it imitates lacks.
    emulator = ("--volume", f"{shutil.which('qemu-x86_64-static')}:/usr/bin/qemu:ro")
    settings = runpy.run_path(str(CONTAINERS / "cpu_family.py"))["settings"]
    for cpu, family in (("Nehalem", "x86-64-v2"), ("Haswell", "x86-64-v3")):
        # QEMU leaves /proc/cpuinfo as it is, and its version 7.2 runs NumPy's AVX2 argsort wrongly.
        chosen = settings(family) | {"NPY_DISABLE_CPU_FEATURES": "X86_V3"}
        clean = ("env", "-i", *map("=".join, chosen.items()), "qemu", "-cpu", cpu)
        assert run(*clean, *python, options=emulator) == (labels, 0)


def test_the_image_is_small_and_has_no_compiler(podman):
    assert int(succeed(*podman, "image", "inspect", "--format", "{{.Size}}", IMAGE)) < 10**9
    search = 'for name in sh cc gcc g++ clang; do command -v "$name"; done; true'
    assert succeed(*confined(podman, "--entrypoint", "sh"), "-c", search) == "/usr/bin/sh\n"


def test_the_limits_of_the_container_are_followed(podman):
    program = "from cord_fmri.runner.resources import *\n"
    program += "print(allowed_cpus(), allowed_megabytes())"
    limited = confined(podman, "--cpus=1", "--memory=700m", "--entrypoint", "python")
    assert succeed(*limited, "-c", program).split()[-2:] == ["1", "700"]


@pytest.mark.slow
def test_the_sif_gives_the_tables_of_a_native_run(podman, tmp_path, monkeypatch):
    """By the manual's own command, at both levels, for regions and for a map."""
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setenv("APPTAINER_CACHEDIR", str(tmp_path / "cache"))
    succeed(*podman, "save", "--format", "docker-archive", "-o", "cord_fmri.tar", IMAGE)
    quickly = ("--mksquashfs-args", "-noI -noD -noF -noX")
    succeed("apptainer", "build", *quickly, "cord_fmri.sif", CONTAINERS / "cord_fmri.def")
    Path("cord_fmri.tar").unlink()
    simulation.write_dataset(work / "fmriprep", 3, volumes=120, surface=True)
    manual = (ROOT / "docs/containers.md").read_text().replace("\\\n", "")
    run = re.search("^apptainer run .*", manual, re.MULTILINE)[0]
    run = run.replace("/path/to", "/work").removesuffix("participant")
    levels = (["participant", "--atlas", "Schaefer100x7", "--map", "Yeo17"], ["group"])
    script = "\n".join(["mkdir out", *(run + shlex.join(words) for words in levels)])
    printed, after = run_in_guest(tmp_path, work, script)
    assert "The job ended with status 0" in printed, printed
    for words in levels:
        succeed(*COMMAND, "fmriprep", "native", *words, "--no-reports")
    assert_same_numbers(after / "out", work / "native")
    assert (after / "out/group.html").exists() and list(after.rglob("*Yeo17_seg-template_dseg.*"))
    for folder in (work, after):
        (folder / "cord_fmri.sif").unlink()


def test_boutiques_launches_the_image_with_every_input_mounted(podman, study, monkeypatch):
    """Podman answers to the name of Docker. No input lies in the folder that bosh starts in."""
    study.add_subject()
    (start := study.folder / "start").mkdir()
    study.out.mkdir()
    run = shlex.join(map(str, [*podman, "run", "--network=none", *LIMITS, *STEERING]))
    (start / "docker").write_text(f'#!/bin/sh\n[ "$1" = run ] || exit 0\nshift\nexec {run} "$@"\n')
    (start / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", f"{start}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(start))
    given = {"bids_dir": study.data, "out_dir": study.out, "atlas_file": study.atlas}
    given |= {"analysis_level": "participant", "participant_label": ["01"], "no_reports": True}
    (start / "invocation.json").write_text(json.dumps(given, default=str))
    descriptor = CONTAINERS / "cord_fmri.json"
    assert "OK" in succeed("bosh", "validate", descriptor)
    offline = ("--no-pull", "--skip-data-collection")
    succeed("bosh", "exec", "launch", *offline, descriptor, "invocation.json", cwd=start)
    assert study.run(out=study.folder / "native") == 0
    assert tables(study.out) and tables(study.out) == tables(study.folder / "native")
