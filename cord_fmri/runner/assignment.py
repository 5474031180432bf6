"""What a command asks of one subject, and which of the results that are there it outdates."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cord_fmri.analysis.subject.request import Request
from cord_fmri.files.code_stamp import code_stamp
from cord_fmri.files.stamps import digest
from cord_fmri.inputs.names import parse
from cord_fmri.inputs.plan import NoMatchError, Plan, make_plan
from cord_fmri.inputs.settings import Settings
from cord_fmri.results import provenance, publishing, records
from cord_fmri.results.ledger import subject_ledger
from cord_fmri.results.ledger_parts import PAGE
from cord_fmri.runner.events import Outcome
from cord_fmri.runner.failures import explained, explanation

_BEGUN = "Its analysis was begun and has not finished. Run the participant level again."


@dataclass
class Assignment:
    settings: Settings
    root: Path
    subject: str
    requests: list[Request] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)  # by analysis, or under ANY_ANALYSIS
    left_out: str = ""  # why the selection leaves nothing of this subject

    def pending(self) -> list[Request]:
        """The analyses that are not done yet."""
        return [
            request
            for request in self.requests
            if request.name not in self.failures
            and not publishing.is_current(
                self.out_dir, self.subject, request.name, request.fingerprint
            )
        ]

    @property
    def out_dir(self) -> Path:
        return self.settings.out_dir

    @contextmanager
    def failing_alone(self, request: Request) -> Iterator[None]:
        """Note a failure of this analysis, and go on to the others."""
        try:
            yield
        except Exception as error:
            self.failures[request.name] = explanation(error)

    def retire_outdated(self) -> list[Request]:
        """Under the subject's lock: leave only current results in service. Returns what to do."""
        for request in self.requests:
            publishing.restore(self.out_dir, self.subject, request.name, request.fingerprint)
        pending = self.pending()
        self.note_unfinished({request.name: _BEGUN for request in pending})
        for name in [*(request.name for request in pending), *self.failures, *self.vanished()]:
            publishing.mark_outdated(self.out_dir, self.subject, name)
        return pending

    def vanished(self) -> list[str]:
        """Results of these very options, for which the input no longer has scans that work."""
        planned = {request.name for request in self.requests}
        names = []
        for name, path in records.subject_records(self.out_dir, self.subject).items():
            file = parse(path)
            task = file.entities.get("task", "") if file else ""
            if self.settings.selection.has_task(task) and name not in planned:
                asked = provenance.request_digest(self.settings, self.root)
                if records.read_record(path).get("Request") == asked:
                    names.append(name)
        return names

    def note_unfinished(self, reasons: dict[str, str]) -> None:
        """Leave word for the group level and for `load_results`, beside that of other analyses."""
        settled = {records.ANY_ANALYSIS, *(request.name for request in self.requests)}
        earlier = records.unfinished(self.out_dir, self.subject)
        noted = {name: reason for name, reason in earlier.items() if name not in settled}
        folders = [self.settings.bids_dir, self.root, self.out_dir, *self._input_folders()]
        for name, error in self.failures.items():
            noted[name] = f"It failed: {records.without_folders(error, folders)}"
        records.write_unfinished(self.out_dir, self.subject, noted | reasons)

    def needs_report(self) -> bool:
        if not (
            self.settings.running.reports and records.subject_records(self.out_dir, self.subject)
        ):
            return False
        ledger = subject_ledger(self.out_dir, self.subject)
        return not ledger.is_current(PAGE, page_key())

    def _input_folders(self) -> set[Path]:
        scans = [scan for request in self.requests for scan in request.analysis.runs]
        chosen = (
            self.settings.regions.atlas,
            self.settings.regions.table,
            self.settings.fitting.template,
        )
        paths = [
            *(path for scan in scans for path in scan.files),
            *(Path(str(name)) for name in chosen),
        ]
        return {path.parent for path in paths if path.is_absolute()}


def page_key() -> str:
    """A page is removed with the results that it shows, so only its code can outdate it."""
    return digest(code_stamp("report.pages.subject"))


def planned(settings: Settings, root: Path, subject: str) -> Plan | Outcome:
    """The subject's plan, or the outcome that says why there is none."""
    outcome = Outcome(subject)
    with explained(outcome.errors):
        try:
            return make_plan(settings, root, subject)
        except NoMatchError as reason:
            if settings.subjects:
                raise
            outcome.left_out = str(reason)
    return outcome


def assign(settings: Settings, root: Path, subject: str) -> Assignment | Outcome:
    """An outcome, if the subject cannot be touched at all."""
    plan = planned(settings, root, subject)
    if isinstance(plan, Outcome):
        failures = {records.ANY_ANALYSIS: " ".join(plan.errors)} if plan.errors else {}
        return Assignment(settings, root, subject, [], failures, plan.left_out)
    requests = [Request(analysis, settings) for analysis in plan.analyses]
    errors: list[str] = []
    with explained(errors):
        for request in requests:
            publishing.refuse_atlas_name_clash(settings.out_dir, request.analysis)
    if errors:
        return Outcome(subject, errors=errors)
    return Assignment(settings, root, subject, requests, dict(plan.refused))
