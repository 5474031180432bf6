"""Drawing the group's page, and the cohort's part of each subject's."""

from pathlib import Path

from cord_fmri.results.group_publishing import fill_cohort_section, group_lock
from cord_fmri.results.ledger import Ledger, subject_ledger
from cord_fmri.results.ledger_parts import PAGE
from cord_fmri.results.locks import locked
from cord_fmri.results.records import subject_records
from cord_fmri.runner.assignment import page_key
from cord_fmri.runner.startup import loading_libraries


def pages_to_redraw(out_dir: Path, subjects: list[str]) -> list[str]:
    """Of subjects who had a page, those whose page is gone, or was drawn by other code."""
    return [
        subject
        for subject in subjects
        if subject_records(out_dir, subject)
        and subject_ledger(out_dir, subject).keys.get(PAGE) != page_key()
    ]


def draw_group_pages(out_dir: Path) -> None:
    with loading_libraries():
        from cord_fmri.report.pages.cohort_section import cohort_sections
        from cord_fmri.report.pages.group import stage_group_page
        from cord_fmri.results.group import all_group_results

    with group_lock(out_dir) as staging:
        groups = all_group_results(out_dir)
        stage_group_page(staging, out_dir, groups)
        for group in groups:
            group.snapshot.check()
        Ledger(out_dir, "group").publish(PAGE, staging)
        for group in groups:
            having = [label for label in group.subjects if (out_dir / f"sub-{label}.html").exists()]
            for subject, content in cohort_sections(group, having):
                with locked(out_dir, subject):
                    group.snapshot.check()
                    fill_cohort_section(subject_ledger(out_dir, subject), group.name, content)
