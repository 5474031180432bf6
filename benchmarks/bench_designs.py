"""Each kind of design through the command, beside a plain contrast of the same people."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import inputs
import numpy as np
import pandas as pd
from bench_study import LEAN
from harness import APP, Result, command, first_run

from cord_fmri.files.writing import write_table

PLAIN = "--model", "diagnosis + age", "--contrast", "diagnosis"
DESIGNS = {
    "`--where`": (*PLAIN, "--where", "age < 50"),
    "`--family`, of 1 to 6 people": (*PLAIN, "--family", "home"),
    "`--change`": (*PLAIN, "--change", "1", "2"),
    "`diagnosis:session`": ("--model", "diagnosis * session", "--contrast", "diagnosis:session"),
    "Three arms, with F": ("--model", "arm + age", "--contrast", "arm"),
}


def measure(scratch: Path) -> Iterator[Result]:
    for count, regions in ((40, 116), (300, 333)):
        study, atlas = inputs.series_study(scratch, count, regions, volumes=150)
        first_run(study, out := scratch / "designs-out", "--atlas", atlas, *LEAN)
        group = [APP, study, out, "group", "--no-reports", "--participants-file", _people(study)]
        command(group)
        plain = command([*group, *PLAIN])[0]
        for number, (design, options) in enumerate(DESIGNS.items()):
            elapsed, peak, _ = command([*group, *options, "--contrast-name", number])
            work = f"{design}, {count} people, {regions} regions"
            yield Result(work, elapsed, "a plain contrast", plain, peak)
        shutil.rmtree(out)


def _people(study: Path) -> Path:
    rng, people = np.random.default_rng(0), pd.read_csv(study / "participants.tsv", sep="\t")
    count = len(people)
    homes = np.repeat(np.arange(count), rng.choice([1, 1, 2, 2, 3, 6], count))[:count]
    people["age"], people["home"] = rng.uniform(20, 60, count), [f"h{home}" for home in homes]
    people["arm"] = np.resize(["placebo", "low", "high"], count)
    write_table(path := study.with_suffix(".tsv"), people)
    return path
