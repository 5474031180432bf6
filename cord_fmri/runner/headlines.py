"""A subject's results in a few lines. It needs no pandas, so an idle rerun is quick."""

from pathlib import Path

from cord_fmri.analysis.subject.verdict import judge
from cord_fmri.files.stamps import require_content
from cord_fmri.files.text import own_rows
from cord_fmri.results.records import read_record

NOTE = "note: "  # starts every line but the verdict


def headlines(path: Path, name: str, already_done: bool) -> list[str]:
    """The verdict, what was skipped, and the notes. The summary counts subjects by these lines."""
    require_content(scores := path.with_suffix(".tsv"))
    record, rows = read_record(path), own_rows(scores.read_bytes())
    ending = " (already done)" if already_done else ""
    return [
        f"{name}: {judge(record, rows).headline}{ending}",
        *(f"{NOTE}{name}: skipped {what}: {why}" for what, why in record["Skipped"].items()),
        *(NOTE + note for note in record["Notes"]),
    ]
