"""Run the benchmarks and print a Markdown table each: `python benchmarks/run.py [NAME ...]`.

If CORD_FMRI_RELEASE is the `cord_fmri` command of an earlier installation, that is timed too.
"""

import argparse
import importlib
import os
import tempfile
import time
from pathlib import Path

from harness import LONG_VARIABLE, Result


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
    parser.add_argument("--long", action="store_true", help="add the rows that take minutes each")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    if arguments.long:
        os.environ[LONG_VARIABLE] = "1"
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (arguments.scratch or Path(temporary)).resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        for name in arguments.names or known:
            print(f"\n### {name}\n")
            print("| Work | Seconds | Peak MB | Beside | Its seconds | Its time / ours |")
            print("|---|--:|--:|---|--:|--:|")
            start = time.perf_counter()
            for result in importlib.import_module(f"bench_{name}").measure(scratch):
                print(row(result), flush=True)
            print(f"\nMeasured in {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
