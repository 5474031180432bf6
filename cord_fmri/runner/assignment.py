"""What a command asks of one subject, and which of it is still to do."""

from pathlib import Path

from cord_fmri.inputs.plan import NoMatchError, Plan, make_plan
from cord_fmri.inputs.settings import Settings
from cord_fmri.runner.events import Outcome
from cord_fmri.runner.failures import explained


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
