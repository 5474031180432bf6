"""A subject's page."""

from pathlib import Path

from cord_fmri.bids.results import all_results
from cord_fmri.errors import InputError
from cord_fmri.report.page import write_page


def write_subject_report(out_dir: Path, subject: str) -> None:
    if not (found := all_results(out_dir, subject)):
        raise InputError(f"{out_dir} has no results of sub-{subject}. Run the participant level.")
    write_page(out_dir / f"sub-{subject}.html", "scores.html", title=subject, analyses=found)
