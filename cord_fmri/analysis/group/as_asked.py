"""Whether the results that the group level found are those that its options describe."""

from dataclasses import replace

from cord_fmri.analysis.methods import chosen_methods
from cord_fmri.errors import InputError, listing
from cord_fmri.inputs.atlas_files import is_path, resolve_atlas, simplified
from cord_fmri.inputs.names import same_label
from cord_fmri.inputs.settings import Cleaning, Fitting, Regions, Settings
from cord_fmri.inputs.spaces import is_space
from cord_fmri.results.provenance import atlas_checksum, chosen_options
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
    _check_regions(results[0], settings)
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


def _check_regions(results: Results, settings: Settings) -> None:
    radius, space = results.settings.get("radius"), results.entities.get("space")
    for option, differs in {
        "--radius": radius and settings.regions.radius not in (None, radius),
        "--space": space and not is_space(settings.selection.space or space, space),
    }.items():
        if differs:
            raise InputError(
                f"The results for {results.name} in {settings.out_dir} were made with another "
                f"{option}. Run the participant level with this one first, or leave it out."
            )


def chosen_analyses(examples: list[Results], settings: Settings) -> list[str]:
    """The names of the analyses that --atlas and --map ask for; without either, of all."""
    regions, names = settings.regions, []
    for option, wanted, alone in (
        ("--atlas", regions.atlas, replace(regions, map=None)),
        ("--map", regions.map, Regions(map=regions.map)),
    ):
        if not wanted:
            continue
        if not (matching := _of_atlas(examples, wanted, alone)):
            raise InputError(
                f"{option} {wanted} matches no results in {settings.out_dir}, which has "
                f"{listing(each.name for each in examples)}. Run the participant level with it "
                "first, or leave it out."
            )
        names += [each.name for each in matching]
    return sorted({*names} or (each.name for each in examples))


def _of_atlas(examples: list[Results], wanted: str, regions: Regions) -> list[Results]:
    """A file is known by its content, and a name also by its first letters."""
    if is_path(wanted):
        atlas = resolve_atlas(regions)
        made = {each: each.settings["atlas_sha256"] for each in examples}
        if same := [each for each in examples if made[each] == atlas_checksum(atlas)]:
            return same
        # The checksum includes an --atlas-table, which need not be given again.
        wanted, examples = atlas.name, [each for each in made if not (made[each] and atlas.table)]
    labels = {each: simplified(each.entities["atlas"]) for each in examples}
    exact = [each for each in examples if labels[each] == simplified(wanted)]
    return exact or [each for each in examples if labels[each].startswith(simplified(wanted))]
