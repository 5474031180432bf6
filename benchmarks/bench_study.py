"""A study of small series, both levels and a contrast, beside nilearn and the release."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import APP, RELEASE, Result, command, is_long

ABIDE = Path(__file__).resolve().parents[2] / "shared" / "data" / "abide"
MODEL = ("--model", "diagnosis + age + motion + site", "--contrast", "diagnosis")
LEAN = ("--methods", "none", "--no-reports")
NILEARN = ABIDE.parents[1] / "nilearn_study.py"  # what a researcher would write instead
READING = {
    "`group.edges()`": "c.load_group_results(out).edges()",
    "`load_table`": "c.load_table(out, 'scores')",
    "`load_results` of each": "[c.load_results(out, n).scores for n in range(int(sys.argv[2]))]",
}


def text_study(scratch: Path, count: int, source: Path = ABIDE) -> Path:
    """Copy ABIDE's people in turn, with noise, as text files. Returns the scan list."""
    listed = scratch / f"study-{count}" / "scans.tsv"
    if listed.exists():
        return listed
    listed.parent.mkdir(parents=True, exist_ok=True)
    people = pd.read_csv(source / "participants.tsv", sep="\t").dropna(subset=["age", "motion"])
    people = people.iloc[np.resize(np.random.default_rng(0).permutation(len(people)), count)]
    labels, rng = [f"{number:04d}" for number in range(count)], np.random.default_rng(0)
    for label, original in zip(labels, people["participant_id"], strict=True):
        series = np.load(source / f"{original.removeprefix('sub-')}.npy").astype(float)
        series += 0.2 * series.std(axis=0) * rng.standard_normal(series.shape)
        np.savetxt(listed.with_name(f"{label}.txt"), series, "%.6f", "\t")
    people = people.assign(participant_id=[f"sub-{label}" for label in labels])
    people.to_csv(listed.with_name("participants.tsv"), sep="\t", index=False, na_rep="n/a")
    scans = {"subject": labels, "path": [f"{label}.txt" for label in labels], "tr": 2.0}
    pd.DataFrame(scans).to_csv(listed, sep="\t", index=False)
    return listed


def measure(scratch: Path) -> Iterator[Result]:
    if not ABIDE.is_dir():
        return
    out = scratch / "study-out"

    def both_levels(app: Path, listed: Path, *options: str) -> tuple[float, float, float]:
        """Give the seconds of the participant level, those of both levels, and the peak MB."""
        shutil.rmtree(out, ignore_errors=True)
        first, peak, _ = command([app, listed, out, "participant", *options])
        reports = [word for word in options if word == "--no-reports"]
        second, group_peak, _ = command([app, listed, out, "group", *MODEL, *reports])
        return first, first + second, max(peak, group_peak)

    for count in (250, 1000) if is_long() else (250,):
        listed = text_study(scratch, count)
        _, ours, peak = both_levels(APP, listed, *LEAN)
        peer = command([sys.executable, NILEARN, listed])[0]
        yield Result(f"{count} people, {' '.join(LEAN)}", ours, "a nilearn script", peer, peak)
        yield _further_contrast(listed, out, count)
        release = both_levels(RELEASE, listed)[1] if RELEASE else None
        first, ours, peak = both_levels(APP, listed)
        yield Result(f"{count} people, by default", ours, "the release", release, peak)
        again, peak, _ = command([APP, listed, out, "participant"])
        yield Result(f"{count} people, an idle participant rerun", again, "the first", first, peak)
        yield from _reading_back(out, count)


def _further_contrast(listed: Path, out: Path, count: int) -> Result:
    """Its resamples alone cost what twice as many add."""
    further = [APP, listed, out, "group", "--no-reports", *MODEL[:-1], "age"]
    usual, peak, _ = command(further)
    twice = command([*further, "--n-permutations", 10_000])[0]
    work = f"{count} people, a further contrast"
    return Result(work, usual, "its 5,000 resamples alone", twice - usual, peak)


def _reading_back(out: Path, count: int) -> Iterator[Result]:
    for work, code in READING.items():
        script = f"import sys, cord_fmri as c; out = sys.argv[1]; {code}"
        elapsed, peak, _ = command([sys.executable, "-c", script, out, count])
        yield Result(f"{count} people, {work}", elapsed, megabytes=peak)
