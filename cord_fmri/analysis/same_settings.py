"""The group level mixes only results that were made alike."""

from collections import defaultdict
from typing import Any

from cord_fmri.errors import InputError, listing
from cord_fmri.inputs.names import same_label
from cord_fmri.inputs.settings import Cleaning, Fitting, Settings
from cord_fmri.results.provenance import chosen_options
from cord_fmri.results.subject import Results
from cord_fmri.signals.quality import DENOISING_OPTIONS


def check_same_settings(results: list[Results]) -> None:
    options = [_options(subject) for subject in results]
    # These two only matter where they led to other scans: they may just have settled a doubt.
    chosen: dict[str, list[Any]] = {
        "session_label": [
            [session.entities.get("ses") for session in subject.sessions] for subject in results
        ],
        "space": [subject.entities.get("space") for subject in results],
    }
    differences = []
    for option in options[0]:
        users = defaultdict(list)
        for subject, own in zip(results, options, strict=True):
            users[str(own.get(option))].append(f"sub-{subject.subject}")
        if len(users) > 1 and not (option in chosen and len(set(map(str, chosen[option]))) == 1):
            values = (f"{value:.60} for {listing(who, 4)}" for value, who in users.items())
            differences.append(f"{option.replace('_', '-')} is {', but '.join(values)}")
    if differences:
        raise InputError(
            f"The results for {results[0].name} in {results[0].out_dir} were made with different "
            f"settings: {'; '.join(differences)}. Run the participant level again with one set, "
            "or choose subjects that agree with --participant-label."
        )


def check_as_asked(results: list[Results], settings: Settings) -> None:
    """The group level cannot apply these options, so they must describe the results it found."""
    defaults, out_dir = chosen_options(Cleaning(), Fitting()), settings.out_dir
    for option, value in chosen_options(settings.cleaning, settings.fitting).items():
        recorded = results[0].settings[option]
        unused = (recorded is None and option in DENOISING_OPTIONS) or option == "random_seed"
        if value not in (defaults[option], recorded) and not unused:
            raise InputError(
                f"--{option.replace('_', '-')} is {value}, but the results in {out_dir} were made "
                f"with {recorded}. Run the participant level with it first."
            )
    wanted = settings.selection.sessions
    if not wanted:
        return
    for subject in results:
        labels = [session.entities.get("ses", "") for session in subject.sessions]
        labels = labels[1:] if len(subject.settings["train_sessions"]) > 1 else labels
        named = [label for name in wanted for label in labels if same_label(name, label)]
        if named != labels or not same_label(wanted[0], labels[0]):
            raise InputError(
                f"--session-label is {' '.join(wanted)}, but the results of sub-{subject.subject} "
                f"in {out_dir} are of {' '.join(labels) or 'no session'}. Run the participant "
                "level with it first, or leave the subject out with --participant-label."
            )


def _options(results: Results) -> dict[str, Any]:
    selection = results.record["Selection"]
    return results.settings | {
        "output_format": results.record["FormatVersion"],
        "session_label": " ".join(selection["sessions"]) or None,
        "space": selection["space"],
        "bids_filter_file": sorted((key, sorted(labels)) for key, labels in selection["filters"])
        or None,
    }
