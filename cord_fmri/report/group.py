"""The group's page."""

from pathlib import Path

from cord_fmri.bids.group_results import all_group_results
from cord_fmri.errors import InputError
from cord_fmri.report.page import write_page


def write_group_report(out_dir: Path) -> None:
    if not (found := all_group_results(out_dir)):
        raise InputError(f"{out_dir} has no group results. Run the group level.")
    write_page(out_dir / "group.html", "scores.html", title="Group", analyses=found)
