"""Print what strangers' networks reach: `python benchmarks/strangers.py DATA OUT`.

The ranges that a subject's page quotes (`STRANGERS` in analysis/subject/verdict.py) were set on
odd-numbered people. The even-numbered check them.
"""

import numpy as np
from cohort_data import COHORTS, EVEN, ODD, Folders

from cord_fmri.analysis.group.reliability import own_and_strangers
from cord_fmri.analysis.subject.verdict import STRANGERS


def main() -> None:
    folders = Folders.from_command_line(__doc__)
    folders.run_cohorts("participant")
    print("| Cohort | Method | People | Own ARI | Strangers' ARI | In the page's range |")
    print("|---|---|---|--:|--:|--:|")
    for cohort in COHORTS:
        for method, (low, high) in STRANGERS.items():
            for name, which in (("odd", ODD), ("even", EVEN)):
                labels = [
                    [scan.results.labels(method) for scan in pair]
                    for pair in folders.people(cohort, which)
                    if all(method in scan.results.methods for scan in pair)
                ]
                if len(labels) > 1:
                    own, others = own_and_strangers(*np.swapaxes(labels, 0, 1))
                    inside = np.sum((others >= low) & (others <= high))
                    figures = f"{np.nanmean(own):.2f} | {np.nanmean(others):.2f}"
                    print(f"| {cohort} | {method} | {name} | {figures} | {inside} of {len(own)} |")


if __name__ == "__main__":
    main()
