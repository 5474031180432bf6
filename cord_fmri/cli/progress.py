"""A progress bar on a terminal, plain lines in a log, and the closing summary."""

import os
import sys
from typing import Any

from cord_fmri.errors import listing
from cord_fmri.runner.events import STEPS, Note, Outcome
from cord_fmri.runner.headlines import NOTE


def print_note(note: Note) -> None:
    if note.step is None:
        print(note.text, file=sys.stderr, flush=True)


def stop_printing() -> None:
    """Send stdout to the null device, so that Python does not flush into a closed pipe at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _closing_lines(outcomes: list[Outcome]) -> list[str]:
    """List each note and then each verdict once, with whom it applies to; and where to look."""
    told: dict[str, list[str]] = {}
    for outcome in outcomes:
        for line in dict.fromkeys(outcome.results):
            told.setdefault(line, []).append(f"sub-{outcome.subject}")
    order = sorted(told, key=lambda line: (not line.startswith(NOTE), -len(told[line])))
    lines = [f"{listing(told[line], 3)}: {line}" for line in order]
    others = f", and likewise for {len(outcomes) - 1:,} more" if outcomes[1:] else ""
    return lines + [f"Results: {outcome.location}{others}" for outcome in outcomes[:1]]


class Progress:
    def __init__(self, subjects: list[str], verbose: bool) -> None:
        self.subjects, self.verbose = subjects, verbose
        self.outcomes: dict[str, Outcome] = {}
        self.steps: dict[str, int] = {}
        self.bar: Any = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # its thread would not survive a fork
            layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
            self.bar = tqdm(total=len(subjects) * len(STEPS), bar_format=layout, leave=False)

    def __call__(self, subject: str, event: Note | Outcome) -> None:
        if isinstance(event, Outcome):
            self.outcomes[subject] = event
            state = "failed" if event.errors else "left out" if event.left_out else "done"
            text = f"{state} ({len(self.outcomes)} of {len(self.subjects)})"
            self._advance(subject, len(STEPS), text)
            if not self.bar or event.errors:
                self.say(f"sub-{subject}: {text}")
        elif event.step is None or self.verbose:
            self.say(f"sub-{subject}: {event.text}")
        if isinstance(event, Note) and event.step:
            self._advance(subject, STEPS.index(event.step) + 1, event.step)

    def say(self, text: str) -> None:
        if self.bar:
            self.bar.write(text, file=sys.stderr)
        else:
            print(text, file=sys.stderr, flush=True)

    def summarise(self) -> int:
        """Print what was found and where, and then any failures; return the exit status."""
        if self.bar:
            self.bar.close()
        outcomes = [self.outcomes[label] for label in self.subjects if label in self.outcomes]
        failed = [outcome for outcome in outcomes if outcome.errors]
        done = [outcome for outcome in outcomes if not (outcome.errors or outcome.left_out)]
        for outcome in outcomes:
            if outcome.left_out and done and not outcome.location:
                print(f"sub-{outcome.subject}: left out. {outcome.left_out}")
        for line in _closing_lines([outcome for outcome in outcomes if outcome.location]):
            print(line)
        sys.stdout.flush()
        for outcome in failed:
            print(f"error: sub-{outcome.subject}: {' '.join(outcome.errors)}", file=sys.stderr)
        if outcomes and not (done or failed):
            print(f"error: nothing matches the selection. {outcomes[0].left_out}", file=sys.stderr)
        counts = f"{len(done)} done, {len(failed)} failed"
        names = " ".join(f"sub-{outcome.subject}" for outcome in failed)
        print(f"{counts}: {names}" if failed else counts)
        return 1 if failed or not done else 0

    def _advance(self, subject: str, step: int, text: str) -> None:
        if self.bar and step > self.steps.get(subject, 0):
            self.bar.set_postfix_str(f"sub-{subject} {text}", refresh=False)
            self.bar.update(step - self.steps.get(subject, 0))
            self.steps[subject] = step
