"""Whether the results that the group level found are those that its options describe."""

from cord_fmri.analysis.methods import chosen_methods
from cord_fmri.errors import InputError
from cord_fmri.inputs.names import same_label
from cord_fmri.inputs.settings import Cleaning, Fitting, Settings
from cord_fmri.results.provenance import chosen_options
from cord_fmri.results.subject import Results
from cord_fmri.signals.quality import DENOISING_OPTIONS


def check_as_asked(results: list[Results], settings: Settings) -> None:
    """The group level cannot apply these options, so they must describe the results it found."""
    defaults, out_dir = chosen_options(Cleaning(), Fitting()), settings.out_dir
    for option, value in chosen_options(settings.cleaning, settings.fitting).items():
        recorded = results[0].settings.get(option, value)
        if option == "methods" and value is not None:
            value = chosen_methods(value)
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
