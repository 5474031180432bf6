"""What a command asks of one subject, and which of it is still to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cord_fmri.inputs.plan import Analysis, NoMatchError, Plan, make_plan
from cord_fmri.inputs.settings import Settings
from cord_fmri.results import publishing, records
from cord_fmri.runner.events import Outcome
from cord_fmri.runner.failures import explained, explanation


@dataclass
class Assignment:
    plan: Plan
    pending: list[Analysis]
    failures: dict[str, str] = field(default_factory=dict)  # by analysis, or under ANY_ANALYSIS
    left_out: str = ""  # why the selection leaves nothing of this subject

    @contextmanager
    def failing_alone(self, analysis: Analysis) -> Iterator[None]:
        """Note a failure of this analysis, and go on to the others."""
        try:
            yield
        except Exception as error:
            self.failures[analysis.name] = explanation(error)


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


def assign(settings: Settings, root: Path, subject: str) -> Assignment:
    plan = planned(settings, root, subject)
    if isinstance(plan, Plan):
        return Assignment(plan, publishing.survey(plan), dict(plan.refused))
    failures = {records.ANY_ANALYSIS: " ".join(plan.errors)} if plan.errors else {}
    empty = Plan(settings, root, subject)
    return Assignment(empty, publishing.survey(empty), failures, plan.left_out)
