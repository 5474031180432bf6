"""Ten times the usual people, volumes and regions, each beside the usual number."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import inputs
from bench_study import ABIDE, LEAN, MODEL, text_study
from harness import APP, Result, command, is_long

Commands = dict[str, Sequence[object]]  # by a name for each; they run in this order


def measure(scratch: Path) -> Iterator[Result]:
    out = scratch / "scale-out"

    def people(count: int) -> Commands:
        start = [APP, text_study(scratch, count), out]
        return {
            "participants, `--methods none`": [*start, "participant", *LEAN],
            "an idle rerun": [*start, "participant", *LEAN],
            "the group, with a contrast": [*start, "group", *MODEL],
        }

    def volumes(count: int) -> Commands:
        study, atlas = inputs.series_study(scratch, 1, volumes=count)
        return {"a subject": [APP, study, out, "participant", "--atlas", atlas]}

    def regions(count: int) -> Commands:
        study, atlas = inputs.series_study(scratch, 12, regions=count, volumes=300)
        start = [APP, study, out]
        return {
            "12 subjects": [*start, "participant", "--atlas", atlas],
            "their group, with a contrast": [*start, "group", "--contrast", "diagnosis"],
        }

    def timed(commands: Commands) -> dict[str, tuple[float, float]]:
        shutil.rmtree(out, ignore_errors=True)
        return {name: command(words)[:2] for name, words in commands.items()}

    usual = {volumes: 1200, regions: 100}
    if ABIDE.is_dir():
        usual[people] = 300 if is_long() else 30
    for work, count in usual.items():
        few, many = timed(work(count)), timed(work(10 * count))
        for name, (seconds, peak) in many.items():
            title = f"{10 * count:,} {work.__name__}: {name}"
            yield Result(title, seconds, f"{count:,} ({few[name][1]:.0f} MB)", few[name][0], peak)
    shutil.rmtree(out)
