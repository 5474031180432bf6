"""Drawing the group's page, and the cohort's part of each subject's."""

from pathlib import Path

from cord_fmri.results.group_publishing import group_lock
from cord_fmri.results.ledger import Ledger, staged_path, subject_ledger
from cord_fmri.results.ledger_parts import PAGE
from cord_fmri.results.records import subject_records
from cord_fmri.runner.assignment import page_key


def pages_to_redraw(out_dir: Path, subjects: list[str]) -> list[str]:
    """Of subjects who had a page, those whose page is gone, or was drawn by other code."""
    return [
        subject
        for subject in subjects
        if subject_records(out_dir, subject)
        and subject_ledger(out_dir, subject).keys.get(PAGE) != page_key()
    ]


def draw_group_pages(out_dir: Path) -> None:
    from cord_fmri.report.pages.page import group_page
    from cord_fmri.results.group import all_group_results

    with group_lock(out_dir) as staging:
        for name, content in group_page(all_group_results(out_dir)).items():
            staged_path(staging, name).write_bytes(content)
        Ledger(out_dir, "group").publish(PAGE, staging)
