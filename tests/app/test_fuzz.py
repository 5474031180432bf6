"""Damaged input gives a result or our own error: no traceback, hang or partial output."""

import contextlib
import gzip
import json
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from nibabel.cifti2.cifti2_axes import BrainModelAxis, LabelAxis, SeriesAxis
from studies import AFFINE, bold_data, only

from cord_fmri import InputError, extract_timeseries
from cord_fmri.inputs.names import parse, stem

pytestmark = pytest.mark.thorough
TOKENS = [
    b"n/a",
    b"\t",
    b"\n",
    b"",
    b"1e400",
    b"-1e30",
    b'"',
    b"\0",
    b"\xff",
    b",",
    b"0",
    b"[",
    b"null",
]


def mutated(rng, content, reach=None):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        place = rng.integers(min(reach or len(content), len(content)) or 1)
        if reach or rng.random() < 0.3:
            content[place : place + 1] = bytes(
                [rng.choice([0, 1, 127, 128, 255, rng.integers(256)])]
            )
        else:
            content[place : place + rng.integers(20)] = TOKENS[rng.integers(len(TOKENS))]
    return bytes(content[: rng.integers(len(content))] if rng.random() < 0.1 else content)


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("role", ["bold", "mask", "atlas"])
def test_image_headers(study, kind, role):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 4, (8, 8, 8), dtype=np.int16)
    images = {"bold": bold_data(rng, 4), "mask": np.uint8(labels > 0), "atlas": labels}
    paths = {name: study.folder / f"{name}.nii.gz" for name in images}
    for name, data in images.items():
        kind(data, AFFINE).to_filename(paths[name])
    content, refused = gzip.decompress(paths[role].read_bytes()), 0
    for turn in range(200):
        paths[role].write_bytes(
            gzip.compress(mutated(rng, content, kind.header_class.sizeof_hdr + 4), 1)
        )
        atlas = paths["atlas"] if role == "atlas" or turn % 2 else study.atlas
        try:
            extract_timeseries(paths["bold"], atlas, paths["mask"])
        except InputError:
            refused += 1
    assert 0 < refused < 200


def test_a_damaged_gzip_stream_never_gives_other_numbers(study):
    rng, path = np.random.default_rng(1), study.folder / "bold.nii.gz"
    nib.Nifti1Image(bold_data(rng, 6), AFFINE).to_filename(path)
    content, clean = path.read_bytes(), extract_timeseries(path, study.atlas)
    read = []
    for turn in range(200):
        # The first ten bytes hold a time and flags that no checksum covers, so some are read.
        path.write_bytes(mutated(rng, content, 10 if turn % 4 == 0 else None))
        with contextlib.suppress(InputError):
            read.append(extract_timeseries(path, study.atlas))
    assert 0 < len(read) < 200 and all(table.equals(clean) for table in read)


@pytest.mark.parametrize("ending", ["dlabel", "dtseries"])
def test_cifti_headers(tmp_path, ending):
    rng = np.random.default_rng(2)
    models = BrainModelAxis.from_surface(np.arange(6), 9, "CortexLeft")
    models += BrainModelAxis.from_mask(np.ones((1, 1, 2)), "ThalamusLeft", AFFINE)
    names = {key: (f"p{key}", (0, 0, 0, 1)) for key in range(4)}
    atlas, run = tmp_path / "x.dlabel.nii", tmp_path / "x.dtseries.nii"
    nib.Cifti2Image(
        np.float32([np.arange(8) // 2]), (LabelAxis(["x"], [names]), models)
    ).to_filename(atlas)
    nib.Cifti2Image(rng.random((5, 8)), (SeriesAxis(0, 2, 5), models)).to_filename(run)
    path, refused = tmp_path / f"x.{ending}.nii", 0
    content = path.read_bytes()
    for _ in range(200):
        path.write_bytes(mutated(rng, content, len(content)))
        try:
            extract_timeseries(run, atlas)
        except InputError:
            refused += 1
    assert 0 < refused < 200


def test_names_survive_a_round_trip_or_are_passed_over():
    rng, read = np.random.default_rng(3), 0
    pieces = [
        "sub-01",
        "run-",
        "_",
        "_",
        "_",
        "-",
        ".",
        "bold",
        "_bold.nii.gz",
        "é",
        "task-a b",
        "\n",
        "acq-²",
    ]
    for _ in range(5000):
        if file := parse(Path("".join(rng.choice(pieces, rng.integers(1, 6))))):
            again = parse(Path(f"{stem(file.entities)}_bold.nii".lstrip("_")))
            assert again.entities == file.entities
            read += 1
    assert read > 20


@pytest.mark.parametrize(
    "pattern", ["*confounds*.tsv", "*bold.json", "atlas-Toy.tsv", "*mean_timeseries.tsv"]
)
def test_tables_and_sidecars_through_the_command(study, capsys, pattern):
    rng = np.random.default_rng(4)
    study.add_series("sub-01_task-rest") if "mean" in pattern else study.add_run(
        "sub-01_task-rest", 70
    )
    path, statuses = only(study.folder, pattern), set()
    content = path.read_bytes()
    for turn in range(15):
        path.write_bytes(mutated(rng, content))
        out = study.folder / f"out{turn}"
        statuses.add(status := study.run("--nprocs", "1", out=out))
        assert "Traceback" not in capsys.readouterr().err
        assert len(list(out.glob("sub-01/func/*_reproducibility.tsv"))) == 1 - status
        assert status == 0 or not list(out.glob("sub-*"))
    assert 1 in statuses


def claim_shape(shape):
    def damage(study):
        header = nib.Nifti2Header()
        header.set_data_shape(shape)
        header.set_sform(AFFINE)
        only(study.data, "*bold.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(99)))

    return damage


def swell(pattern, size):
    def damage(study):
        with only(study.data, pattern).open("ab") as file:
            file.truncate(size)

    return damage


def many_regions(count):
    return lambda study: study.atlas.write_text("x\ty\tz\n" + "1\t2\t3\n" * count)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize(
    ("damage", "options", "words"),
    [
        (claim_shape((8, 8, 8, 100_001)), [], "100,000 volumes"),
        (claim_shape((9000, 9000, 9000, 10)), [], "100,000,000 voxels"),
        (claim_shape((400, 400, 400, 90_000)), [], "too short for its shape"),
        (swell("*bold.json", 17_000_000), [], "limit of 16 MB"),
        (swell("*confounds*.tsv", 2**32), [], "limit for a text table"),
        (many_regions(100_001), [], "limit is 100,000"),
        (many_regions(5_001), ["--mem-mb", "1000000"], "5,000"),
        (many_regions(4_000), ["--mem-mb", "1000"], "may use 1,000 MB"),
        (many_regions(3), ["--radius", "5000"], "smaller --radius"),
    ],
)
def test_limits_are_refused_under_a_cap_on_memory_and_time(study, damage, options, words):
    study.add_run("sub-01_task-rest")
    damage(study)
    program = (
        "import resource, sys, json; from cord_fmri.cli.app import main;"
        "resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30));"
        "sys.exit(main(json.loads(sys.argv[1])))"
    )
    command = [sys.executable, "-c", program, json.dumps(study.arguments(*options))]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and words in done.stderr and "Traceback" not in done.stderr
    assert not list(study.out.glob("sub-*"))
