"""Putting the group's results in place, and withdrawing them when a subject's change.

The group level adds files, rows and a part of the page to each subject. All of them, and its own
files, count only while its record is there. A subject's job removes that record without waiting
for any lock. While the group level is at work, it removes the draft of the record instead.

A large cohort's pooled files stay on disk until a subject of its template changes, so that the
next group run can put them back in service. Only its lasting-template file allows that.
"""

import csv
import io
import logging
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cord_fmri.errors import InputError, listing
from cord_fmri.files.atomic import write_text
from cord_fmri.files.stamps import checksum
from cord_fmri.inputs.dataset import subjects_in
from cord_fmri.results.format1 import upgraded_record
from cord_fmri.results.ledger import LEDGER, Ledger, staged_files, subject_ledger
from cord_fmri.results.ledger_parts import ADDED, PAGE
from cord_fmri.results.locks import GROUP, locked
from cord_fmri.results.output_folder import CACHE
from cord_fmri.results.records import group_record, read_record, subject_records
from cord_fmri.results.schema import EXTENDED_TABLES

CHANGED = (
    "A subject's results changed while the group level ran, so its results were withdrawn. "
    "Run it again when the participant level has finished."
)

_log = logging.getLogger(__name__)


@contextmanager
def group_lock(out_dir: Path) -> Iterator[Path]:
    """As `locked`. Afterwards, whatever was withdrawn in the meantime is cleared away."""
    try:
        with locked(out_dir, GROUP) as staging:
            yield staging
    finally:
        with suppress(OSError):
            _clear_withdrawn(out_dir)


def begin_group(out_dir: Path, name: str, template_key: str, subjects: Collection[str]) -> None:
    """Under `group_lock`: remove the earlier results, and start to watch for changes.

    These subjects keep their pooled files, if the template is the one that made them.
    """
    ledger = Ledger(out_dir, "group")
    is_same = _lasting_template(out_dir, name)[:1] == [template_key]
    _template_file(out_dir, name).unlink(missing_ok=True)
    _remove_record(ledger, name)
    _clear(ledger, name, wait=True, keeping=subjects if is_same else ())
    ledger.empty(name)  # so that a kill leaves word to clear the subjects
    _draft(out_dir, name).touch()


def publish_group(
    out_dir: Path, name: str, staging: Path, key: str, lasting_template: Sequence[str]
) -> None:
    """Put the staged files in place, unless a subject has changed since `begin_group`.

    `lasting_template` is a large cohort's template key and then its subjects; else it is empty.
    """
    ledger, record = Ledger(out_dir, "group"), group_record(out_dir, name)
    listed = record.relative_to(out_dir).as_posix()
    staged = staged_files(staging)[listed]
    content, known = staged.read_bytes(), checksum(staged)
    staged.unlink()
    ledger.withdraw(PAGE)
    ledger.publish(name, staging, key)
    ledger.parts[name][listed] = [known]
    ledger.save()
    try:
        if lasting_template and _draft(out_dir, name).exists():
            write_text(_template_file(out_dir, name), "\n".join(lasting_template))
        with _draft(out_dir, name).open("r+b") as draft:  # fails if it was removed
            draft.write(content)
        _draft(out_dir, name).replace(record)
    except FileNotFoundError:
        _template_file(out_dir, name).unlink(missing_ok=True)
        raise InputError(CHANGED) from None


def withdraw_group(out_dir: Path, name: str, changed_subject: str) -> None:
    _draft(out_dir, name).unlink(missing_ok=True)
    if changed_subject in _lasting_template(out_dir, name):
        _template_file(out_dir, name).unlink(missing_ok=True)
    if group_record(out_dir, name).exists():
        _log.warning(f"The group's results for {name} are withdrawn. Run the group level again.")
    if (out_dir / "group").is_dir():
        _remove_record(Ledger(out_dir, "group"), name)
        _clear_withdrawn(out_dir)


def remove_additions(ledger: Ledger, name: str) -> None:
    """Under a subject's lock: take out all that the group level added to one analysis."""
    if name + ADDED not in ledger.parts:
        return
    out_dir = ledger.out_dir
    _empty_cohort_section(ledger, name)
    if record := subject_records(out_dir, ledger.folder.removeprefix("sub-")).get(name):
        own = {"method", *upgraded_record(read_record(record))["ScoredMethods"]}
        endings = tuple(f"_{table}.tsv" for table in EXTENDED_TABLES)
        tables = [file for file in ledger.parts.get(name, ()) if file.endswith(endings)]
        present = [table for table in tables if (out_dir / table).is_file()]
        ledger.rewrite_all({table: _only_rows_of(own, out_dir / table) for table in present})
    ledger.withdraw(name + ADDED)


def remove_withdrawn_additions(ledger: Ledger) -> None:
    """Catch up on a withdrawal that found this subject locked."""
    for name in [part.removesuffix(ADDED) for part in ledger.parts if part.endswith(ADDED)]:
        if not (
            group_record(ledger.out_dir, name).exists() or _draft(ledger.out_dir, name).exists()
        ):
            remove_additions(ledger, name)


def cohort_section(name: str, content: str = "") -> str:
    """The part of a subject's page that comes and goes with the group's results."""
    return f"<!--cohort {name}-->{content}<!--end of cohort-->"


def fill_cohort_section(ledger: Ledger, name: str, content: str) -> bool:
    """Returns whether the subject has a page of ours with that section."""
    page = ledger.out_dir / f"{ledger.folder}.html"
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    start, end = map(re.escape, cohort_section(name, "\0").split("\0"))
    text, found = re.subn(
        f"{start}.*?{end}", lambda _: cohort_section(name, content), text, flags=re.S
    )
    return bool(found) and ledger.rewrite(page.name, text.encode(errors="backslashreplace"))


def _empty_cohort_section(ledger: Ledger, name: str) -> None:
    if not fill_cohort_section(ledger, name, ""):
        ledger.withdraw(PAGE)


def _template_file(out_dir: Path, name: str) -> Path:
    return out_dir / CACHE / f"{name}.lasting-template"


def _lasting_template(out_dir: Path, name: str) -> list[str]:
    with suppress(FileNotFoundError):
        return _template_file(out_dir, name).read_text("utf-8", "replace").split("\n")
    return []


def _draft(out_dir: Path, name: str) -> Path:
    return out_dir / CACHE / f"{name}.group-draft"


def _remove_record(ledger: Ledger, name: str) -> None:
    record = group_record(ledger.out_dir, name)
    listed, page = record.relative_to(ledger.out_dir).as_posix(), "group.html"
    if name in ledger.parts or record.exists():
        if ledger.parts and not (ledger.out_dir / "group" / LEDGER).exists():
            ledger.save()  # in format 1 only the record says which files are ours
        ledger.remove(
            {file: known for file, known in ledger.parts.get(PAGE, {}).items() if file == page}
        )
        ledger.remove({listed: ledger.parts.get(name, {}).get(listed, [])})


def _clear_withdrawn(out_dir: Path) -> None:
    """Whoever has the group's lock does this on leaving, so nobody need wait for it."""
    with suppress(TimeoutError), locked(out_dir, GROUP, wait=False):
        ledger = Ledger(out_dir, "group")
        for name in [part for part in ledger.parts if part != PAGE and "/" not in part]:
            if not group_record(out_dir, name).exists():
                _draft(out_dir, name).unlink(missing_ok=True)
                if not _template_file(out_dir, name).exists():
                    _clear(ledger, name, wait=False)
                elif ledger.parts[name]:
                    _clear(ledger, name, wait=False, keeping=subjects_in(out_dir))


def _clear(ledger: Ledger, name: str, wait: bool, keeping: Collection[str] = ()) -> None:
    """Remove the group's files and what it added, but for the pooled results of `keeping`."""
    out_dir, keeping = ledger.out_dir, set(keeping)
    for subject in subjects_in(out_dir):
        if subject in keeping and not (out_dir / f"sub-{subject}.html").exists():
            continue
        if name + ADDED in subject_ledger(out_dir, subject).parts:
            clear = _empty_cohort_section if subject in keeping else remove_additions
            with suppress(TimeoutError), locked(out_dir, subject, wait):
                clear(subject_ledger(out_dir, subject), name)
    contrasts = [part for part in ledger.parts if part.startswith(f"{name}/")]
    ledger.withdraw(PAGE, *contrasts)
    if keeping:
        ledger.empty(name)  # which leaves word to clear them, should the template change
    else:
        ledger.withdraw(name)
    if contrasts:
        labels = listing(part.partition("/")[2] for part in contrasts)
        _log.warning(
            f"The group's results have to be made anew, so its tests were removed: {labels}. "
            "Run the group level with their --model again."
        )


def _only_rows_of(methods: set[str], path: Path) -> bytes:
    kept = io.StringIO()
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        rows = (row for row in csv.reader(file, delimiter="\t") if row[:1] and row[0] in methods)
        csv.writer(kept, delimiter="\t", lineterminator="\n").writerows(rows)
    return kept.getvalue().encode()
