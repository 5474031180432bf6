"""The options of `cord_fmri`, and its help."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cord_fmri import __version__
from cord_fmri.analysis.methods import subject_methods
from cord_fmri.cli import values
from cord_fmri.inputs import settings

_INTRODUCTION = """\
Find brain networks in preprocessed fMRI, and score how well they predict a
second session.

Which result to use for what:
  *_seg-template_*   a person's networks, comparable across people (recommended)
  *_networks.tsv, *_desc-denoised_relmat.tsv
                     statistics: connectivity by network, and Pearson's matrix
  *_seg-stable_*     networks that lean on no template
  *_seg-pooled_*     the best guess at the next scan, after the group level
  *_seg-CORD_*       the published CORD algorithm
With --map Yeo17, template networks cover the whole cortex."""
_EXIT_STATUS = """\
Exit status: 0 all done; 1 a subject failed or nothing could be done;
2 wrong usage."""

# Each option as it is typed, with its help. "..." means that it takes several values.
_OPTIONS = {
    "selection": {
        "--participant-label LABEL...": "subjects to analyse (default: all)",
        "--session-label --session-id LABEL...": "the session to cluster, then its retests, which "
        "a subject may lack (default: all, in time order)",
        "-t --task-id LABEL...": "tasks to analyse, each apart (default: all)",
        "--space SPACE": "the output space to use (default: an adult MNI space)",
        "--bold-desc LABEL": "the desc of the images or series to use (default: preproc)",
        "--tr SECONDS": "the repetition time of scans that state none",
        "--bids-filter-file JSON": "entity filters, as fMRIPrep's",
    },
    "regions": {
        "--atlas ATLAS": "Power264 (default), Seitzman300, Dosenbach160, Schaefer100x7 to "
        "Schaefer400x17, a coordinate table, a label image or a dlabel file; for extracted series, "
        "which atlas to use or its image",
        "--atlas-table TSV": "a label image's names and networks (default: the table of the same "
        "name)",
        "--radius MM": "of spheres (default: the atlas's own, else 5)",
        "--min-coverage SHARE": "regions with less of their voxels usable are left out "
        "(default: 0.5)",
        "--voxelwise": "cluster the voxels of the mask that --atlas names",
        "--map Yeo17|Yeo7|FILE": "map each person's version of this template's networks over the "
        "whole cortex",
    },
    "cleaning": {
        "--denoise": "confounds to remove (default: simple; none if --bold-desc names cleaned "
        "images)",
        "--high-pass HZ": "remove slower drifts; 0 keeps them (default: 1/128)",
        "--low-pass HZ": "remove faster signal from data and confounds alike (default: none)",
        "--confounds COLUMN...": "further columns of the confounds table to remove, by name or by "
        "a pattern such as 'rot_*'; with --denoise none, only these",
        "--fd-thresh MM": "censor volumes with a larger framewise displacement; 0 keeps all "
        "(default: 0.5)",
        "--dummy-scans N": "volumes to drop from the start, or auto for those fMRIPrep flagged "
        "(default: auto)",
        "--min-time SECONDS": "skip a session with less data left (default: 120)",
        "--prewhiten": "remove autocorrelation with one filter for a run's regions, one for each "
        "region, or not at all (default: shared)",
    },
    "clustering": {
        "--methods ...": "how to find networks (default: all); none gives the cleaned series, the "
        "matrix and the atlas's measures",
        "--correlation": "the measure (default: kendall)",
        "--alpha ALPHA": "CORD's threshold: cv (default), theory or a number",
        "--n-clusters K": "ask for this many clusters, in place of --alpha; CORD gives the nearest "
        "it can",
        "--template atlas|none|FILE": "the networks to find in everybody: the atlas's own "
        "(default, if it has any), or the *_template.npz that a group level wrote",
        "--train-sessions LABEL...": "cluster these sessions together; score on the rest",
        "--random-seed N": "seeds every random choice (default: 0)",
    },
    "testing a hypothesis, at the group level": {
        "--model FORMULA": 'such as "diagnosis + age + site"',
        "--contrast TERM...": "the terms to test; without --model, they are the model",
        "--participants-file TSV": "the covariates (default: participants.tsv of the dataset or "
        "beside the scan list)",
        "--n-permutations N": "resamplings behind the corrected p-values (default: 5000)",
        "--change FROM TO": "test the change between two sessions (default: the first session)",
        "--family COLUMN": "the covariate that relatives share, or none if all are unrelated",
        "--reference COLUMN=LEVEL...": "the level that a factor's others are compared with, such "
        "as arm=placebo",
        "--where CONDITION": 'test only these people, such as "age < 30"',
        "--contrast-name NAME": "the contrast's label in the names of its files",
        "--nbs-p P": "an edge with a smaller p may join a component (default: 0.001)",
    },
    "running": {
        "--nprocs --n-cpus N": "CPUs to use (default: those this process may use)",
        "--mem-mb MB": "memory to stay within (default: what this process may use)",
        "-w --work-dir WORK_DIR": "the cache for reruns (default: OUT_DIR/.cache)",
        "--no-reports": "write no pages or figures",
        "--reports-only": "redraw the pages from written results",
        "--dry-run": "show which files would be used and what their numbers show; write nothing",
        "-v --verbose": "log every step",
    },
}
# The options whose values are not just text.
_TYPES: dict[Callable[[str], Any], tuple[str, ...]] = {
    Path: ("--bids-filter-file", "--atlas-table", "--participants-file", "--work-dir"),
    values.positive_int: ("--n-clusters", "--n-permutations", "--nprocs", "--mem-mb"),
    values.non_negative_int: ("--random-seed",),
    values.positive_float: ("--radius", "--low-pass"),
    values.non_negative_float: ("--high-pass", "--fd-thresh", "--min-time"),
    values.fraction: ("--min-coverage",),
    values.probability: ("--nbs-p",),
    values.repetition_time: ("--tr",),
    values.dummy_scans: ("--dummy-scans",),
    values.alpha: ("--alpha",),
    values.reference: ("--reference",),
    values.in_any_case(settings.MAP_TEMPLATES): ("--map",),
    values.in_any_case(("atlas", "none")): ("--template",),
}


def build_parser(kind: type[values.Parser] = values.Parser) -> argparse.ArgumentParser:
    parser = kind(
        prog="cord_fmri",
        usage="%(prog)s bids_dir out_dir {participant,group} [options]",
        description=_INTRODUCTION,
        epilog=_EXIT_STATUS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "bids_dir",
        type=Path,
        help="a folder of preprocessed scans, or a scan list: "
        "a table with the columns subject and path",
    )
    add("out_dir", type=Path, help="the folder for the results")
    add(
        "analysis_level",
        choices=("participant", "group"),
        help="participant analyses each subject; group then pools and compares them",
    )
    add("--version", action="version", version=f"cord_fmri {__version__}")
    add(
        "--outputs",
        **_keywords(["--outputs"], []),
        help="all also writes the tables and figures that Python can work out (default: standard)",
    )
    add("--worker", "--worker-args", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    for title, options in _OPTIONS.items():
        group = parser.add_argument_group(title)
        for usage, text in options.items():
            flags = [word for word in usage.split() if word.startswith("-")]
            group.add_argument(*flags, **_keywords(flags, usage.split()[len(flags) :]), help=text)
    return parser


def _keywords(flags: list[str], words: list[str]) -> dict[str, Any]:
    """Tell argparse what an option takes, from the words that follow it in `_OPTIONS`."""
    choices = {
        "--outputs": settings.OUTPUTS,
        "--denoise": settings.STRATEGIES,
        "--prewhiten": settings.WHITENING_MODES,
        "--methods": (*subject_methods(), "none"),
        "--correlation": settings.CORRELATIONS,
    }.get(flags[0])
    several = {"nargs": "+", "action": "extend"} if "".join(words).endswith("...") else {}
    if choices:
        return {"choices": choices, "type": values.in_any_case(choices), **several}
    if len(words) != 1:
        return {"nargs": len(words), "metavar": tuple(words)} if words else {"action": "store_true"}
    kind = next((kind for kind, owners in _TYPES.items() if set(flags) & set(owners)), None)
    return {"type": kind, "metavar": words[0].removesuffix("..."), **several}
