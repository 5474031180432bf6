"""Run the benchmarks and print a Markdown table each: `python benchmarks/run.py [NAME ...]`."""

import argparse
import importlib
import tempfile
from pathlib import Path

from harness import Result


def row(result: Result) -> str:
    peer = result.peer_seconds
    cells = [
        result.work,
        f"{result.seconds:.3g}",
        f"{result.megabytes:.0f}" if result.megabytes else "",
        result.peer,
        f"{peer:.3g}" if peer else "",
        f"{peer / result.seconds:.3g}" if peer else "",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    known = sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    parser.add_argument("--scratch", type=Path, help="keep the generated inputs here for reuse")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (arguments.scratch or Path(temporary)).resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        for name in arguments.names or known:
            print(f"\n### {name}\n")
            print("| Work | Seconds | Peak MB | Beside | Its seconds | Its time / ours |")
            print("|---|--:|--:|---|--:|--:|")
            for result in importlib.import_module(f"bench_{name}").measure(scratch):
                print(row(result), flush=True)


if __name__ == "__main__":
    main()
