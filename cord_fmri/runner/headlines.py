"""A subject's results in a few lines. It needs no pandas, so an idle rerun is quick."""

from pathlib import Path

from cord_fmri.analysis.subject.verdict import judge
from cord_fmri.files.text import read_columns
from cord_fmri.results.records import read_record

NOTE = "note: "  # starts each line that is no verdict


def headlines(path: Path, name: str, already_done: bool) -> list[str]:
    """The verdict, what was skipped, and the notes. The summary counts subjects by these lines."""
    record, columns = read_record(path), read_columns(path.with_suffix(".tsv"))
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    ending = " (already done)" if already_done else ""
    return [
        f"{name}: {judge(record, rows).headline}{ending}",
        *(f"{NOTE}{name}: skipped {what}: {why}" for what, why in record["Skipped"].items()),
        *(NOTE + note for note in record["Notes"]),
    ]
