"""The group level on 80 and 1,000 subjects with two sessions, and a further contrast."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import APP, RELEASE, Result, command, is_long

from cord_fmri import simulation
from cord_fmri.files.json_files import write_json
from cord_fmri.files.stamps import checksum
from cord_fmri.files.writing import write_table
from cord_fmri.results.packing import Archive, pack

DISTINCT = 8  # subjects that are analysed; the others are copies, which cost the group level alike


def simulated_series(data: Path) -> None:
    rng, networks = np.random.default_rng(0), simulation.planted_networks()
    for subject in range(DISTINCT):
        # Regions mix several networks, as real ones do.
        loadings = np.eye(14)[networks] + 0.3 * rng.standard_normal((len(networks), 14))
        for session in (1, 2):
            series = rng.standard_normal((200, 14)) @ loadings.T + rng.standard_normal((200, 264))
            series[:, rng.integers(264)] = np.nan
            name = f"sub-s{subject}_ses-{session}_task-rest_atlas-Power264_timeseries"
            path = data / f"sub-s{subject}/ses-{session}/func/{name}.tsv"
            write_table(path, pd.DataFrame(series).add_prefix("r"))
            timing = {"RepetitionTime": 2, "MeanFramewiseDisplacement": rng.random()}
            write_json(path.with_suffix(".json"), timing)


def copy_subjects(source: Path, target: Path, numbers: range) -> None:
    """Copy subjects of an input or output folder under new labels, mending their checksums."""
    target.mkdir(exist_ok=True)
    for path in filter(Path.is_file, source.iterdir()):
        shutil.copy(path, target)
    for number in numbers:
        old, new = f"s{number % DISTINCT}", f"c{number}"
        changes = {f"sub-{old}": f"sub-{new}", f'"{old}"': f'"{new}"'}
        # Backwards, so that a file comes before the one that has its checksum.
        for path in sorted((source / f"sub-{old}").rglob("*.*"), reverse=True):
            copy = target / str(path.relative_to(source)).replace(f"sub-{old}", f"sub-{new}")
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path.name.endswith(("_reproducibility.json", ".files.json")):
                text = path.read_text()
                for before, after in changes.items():
                    text = text.replace(before, after)
                copy.write_text(text)
            elif path.suffix == ".npz" and (source / "nodes.json").exists():  # of format 3
                members = Archive(path.read_bytes()).items()
                renamed = {name.replace(f"sub-{old}", f"sub-{new}"): own for name, own in members}
                copy.write_bytes(pack(renamed))
            else:
                copy.hardlink_to(path)
                continue
            changes[checksum(path)] = checksum(copy)


def first_run(app: Path, analysed: Path, data: Path, out: Path, count: int) -> tuple[float, float]:
    """The seconds and peak MB of a group level, on this program's own participant results."""
    shutil.rmtree(out, ignore_errors=True)
    copy_subjects(analysed, out, range(count))
    return command([app, data, out, "group", "--no-reports"])[:2]


def measure(scratch: Path) -> Iterator[Result]:
    series, data, out = (scratch / f"group-{name}" for name in ("series", "data", "out"))
    simulated_series(series)
    analysed = {app: scratch / f"group-seed-{n}" for n, app in enumerate((APP, RELEASE)) if app}
    for app, folder in analysed.items():
        command([app, series, folder, "participant", "--no-reports"])
        first_run(app, folder, scratch / "absent", out, 4)  # compiles the kernels
    for count in (80, 1000) if is_long() else (80,):
        shutil.rmtree(data, ignore_errors=True)
        copy_subjects(series, data, range(count))
        # The quickest of some runs in turns. Ours is last, since a contrast follows.
        rounds = [
            [first_run(app, analysed[app], data, out, count) for app in reversed(analysed)]
            for _ in range(2 if count < 100 else 1)
        ]
        *theirs, (first, peak) = map(min, zip(*rounds, strict=True))
        earlier = theirs[0][0] if theirs else None
        yield Result(f"{count:,} subjects", first, "the release" if RELEASE else "", earlier, peak)
        people = pd.DataFrame({"participant_id": [f"sub-c{number}" for number in range(count)]})
        ages = np.random.default_rng(0).uniform(20, 60, count)
        write_table(data / "participants.tsv", people.assign(age=ages))
        model = "--model", "age", "--contrast", "age"
        again, peak, _ = command([APP, data, out, "group", "--no-reports", *model])
        yield Result(f"A contrast in {count:,} subjects", again, "the first run", first, peak)
    shutil.rmtree(out)
