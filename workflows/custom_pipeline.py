"""Pydra workflows of your own: one from the app's tasks, and one that extends its workflow.

    python workflows/custom_pipeline.py BIDS_DIR SUBJECT [--atlas ATLAS]

Copy it and change it. Tasks exchange `Stored` references, because Pydra cannot tell DataFrames
apart by their values.
"""

import argparse

from pydra.compose import python, workflow

from cord_fmri import StableCORD, tasks

STRATEGIES = ("none", "motion", "simple", "36P")


@python.define
def Summarise(cleaned: tasks.Stored) -> str:
    run = cleaned.load(tasks.Run)
    if run.skipped:
        return run.skipped
    session = tasks.Session("run", {}, [run])
    model = StableCORD().fit(session.series())
    return f"{model.n_clusters_} networks from {session.n_effective:.0f} effective samples"


@workflow.define
def CompareStrategies(scan: tasks.Scan, atlas: tasks.AtlasFiles) -> list[str]:
    """How the denoising strategy changes a run's networks."""
    raw = workflow.add(tasks.Extract(scan=scan, atlas=atlas)).out
    cleanings = [tasks.Cleaning(denoise=strategy) for strategy in STRATEGIES]
    cleaned = workflow.add(tasks.Clean(scan=scan, raw=raw).split(cleaning=cleanings)).out
    return workflow.add(Summarise(cleaned=cleaned).combine("Clean.cleaning")).out


@python.define
def CountRegions(sessions: list[tasks.Stored]) -> list[int]:
    return [int(session.load(tasks.Session).usable.sum()) for session in sessions]


@workflow.define
def Extended(analysis: tasks.Analysis) -> list[int]:
    """All that the command does, and a further step. Give `out_dir` to keep the tables."""
    participant = workflow.add(tasks.Participant(analysis=analysis))
    return workflow.add(CountRegions(sessions=participant.sessions)).out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bids_dir")
    parser.add_argument("subject")
    parser.add_argument("--atlas")
    arguments = parser.parse_args()
    for analysis in tasks.find_analyses(arguments.bids_dir, arguments.subject, arguments.atlas):
        summaries = tasks.submit(CompareStrategies(scan=analysis.runs[0], atlas=analysis.atlas)).out
        for strategy, summary in zip(STRATEGIES, summaries, strict=True):
            print(f"{analysis.name}, {strategy}: {summary}")
        print(f"{analysis.name}, usable regions: {tasks.submit(Extended(analysis=analysis)).out}")


if __name__ == "__main__":
    main()
