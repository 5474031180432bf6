"""The group level on 80 and 1,000 subjects of 264 regions and two sessions, and with one more."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import APP, RELEASE, Result, command, is_long

from cord_fmri import simulation
from cord_fmri.files.json_files import write_json
from cord_fmri.files.stamps import checksum, content_checksum
from cord_fmri.files.writing import write_table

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
    """Of an input or of an output folder. Only records and ledgers need to name the copy."""
    target.mkdir(exist_ok=True)
    for path in filter(Path.is_file, source.iterdir()):
        shutil.copy(path, target)
    for number in numbers:
        old, new = f"s{number % DISTINCT}", f"c{number}"
        changes = {f"sub-{old}": f"sub-{new}", f'"{old}"': f'"{new}"'}
        # Backwards, so that the ledger, which has the record's checksum, comes last.
        for path in sorted((source / f"sub-{old}").rglob("*.*"), reverse=True):
            copy = target / str(path.relative_to(source)).replace(f"sub-{old}", f"sub-{new}")
            copy.parent.mkdir(parents=True, exist_ok=True)
            if not path.name.endswith(("_reproducibility.json", ".files.json")):
                copy.hardlink_to(path)
                continue
            text = path.read_text()
            for before, after in changes.items():
                text = text.replace(before, after)
            copy.write_text(text)
            changes[checksum(path)] = content_checksum(text.encode())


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
        # The quickest of some runs in turns. Ours is last, since a subject is then added to it.
        rounds = [
            [first_run(app, analysed[app], data, out, count) for app in reversed(analysed)]
            for _ in range(2 if count < 100 else 1)
        ]
        *theirs, (first, peak) = map(min, zip(*rounds, strict=True))
        earlier = theirs[0][0] if theirs else None
        yield Result(f"{count:,} subjects", first, "the release" if RELEASE else "", earlier, peak)
        copy_subjects(series, data, range(count, count + 1))
        words = [APP, data, out, "--no-reports"]
        # The new subject's run is counted too, since it withdraws the group's results.
        added = command([*words, "participant", "--participant-label", f"c{count}"])[0]
        again, peak, _ = command([*words, "group"])
        yield Result(
            f"One more than {count:,}, both levels", added + again, "the first run", first, peak
        )
    shutil.rmtree(out)
