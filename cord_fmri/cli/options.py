"""The options of `cord_fmri`, and its help."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from cord_fmri import __version__
from cord_fmri.analysis.methods import subject_methods
from cord_fmri.cli import values
from cord_fmri.inputs.settings import (
    CORRELATIONS,
    MAP_TEMPLATES,
    OUTPUTS,
    STRATEGIES,
    WHITENING_MODES,
)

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
        **_one_of(OUTPUTS),
        help="all also writes the tables and figures that Python can work out (default: standard)",
    )
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    labels: dict[str, Any] = {**several, "metavar": "LABEL"}

    add = parser.add_argument_group("selection").add_argument
    add("--participant-label", **labels, help="subjects to analyse (default: all)")
    add(
        "--session-label",
        "--session-id",
        **labels,
        help="the session to cluster, then its retests, which a subject may lack "
        "(default: all, in time order)",
    )
    add("-t", "--task-id", **labels, help="tasks to analyse, each apart (default: all)")
    add("--space", help="the output space to use (default: an adult MNI space)")
    add(
        "--bold-desc",
        metavar="LABEL",
        help="the desc of the images or series to use (default: preproc)",
    )
    add(
        "--tr",
        type=values.repetition_time,
        metavar="SECONDS",
        help="the repetition time of scans that state none",
    )
    add("--bids-filter-file", type=Path, metavar="JSON", help="entity filters, as fMRIPrep's")

    add = parser.add_argument_group("regions").add_argument
    add(
        "--atlas",
        help="Power264 (default), Seitzman300, Dosenbach160, Schaefer100x7 to Schaefer400x17, "
        "a coordinate table, a label image or a dlabel file; for extracted series, which atlas "
        "to use or its image",
    )
    add(
        "--atlas-table",
        type=Path,
        metavar="TSV",
        help="a label image's names and networks (default: the table of the same name)",
    )
    add(
        "--radius",
        type=values.positive_float,
        metavar="MM",
        help="of spheres (default: the atlas's own, else 5)",
    )
    add(
        "--min-coverage",
        type=values.fraction,
        metavar="SHARE",
        help="regions with less of their voxels usable are left out (default: 0.5)",
    )
    add(
        "--voxelwise", action="store_true", help="cluster the voxels of the mask that --atlas names"
    )
    add(
        "--map",
        type=_in_any_case(MAP_TEMPLATES),
        metavar="Yeo17|Yeo7|FILE",
        help="map each person's version of this template's networks over the whole cortex",
    )

    add = parser.add_argument_group("cleaning").add_argument
    add(
        "--denoise",
        **_one_of(STRATEGIES),
        help="confounds to remove (default: simple; none if --bold-desc names cleaned images)",
    )
    add(
        "--high-pass",
        type=values.non_negative_float,
        metavar="HZ",
        help="remove slower drifts; 0 keeps them (default: 1/128)",
    )
    add(
        "--low-pass",
        type=values.positive_float,
        metavar="HZ",
        help="remove faster signal from data and confounds alike (default: none)",
    )
    add(
        "--confounds",
        **several,
        metavar="COLUMN",
        help="further columns of the confounds table to remove, by name or by a pattern such "
        "as 'rot_*'; with --denoise none, only these",
    )
    add(
        "--fd-thresh",
        type=values.non_negative_float,
        metavar="MM",
        help="censor volumes with a larger framewise displacement; 0 keeps all (default: 0.5)",
    )
    add(
        "--dummy-scans",
        type=_dummy_scans,
        metavar="N",
        help="volumes to drop from the start, or auto for those fMRIPrep flagged (default: auto)",
    )
    add(
        "--min-time",
        type=values.non_negative_float,
        metavar="SECONDS",
        help="skip a session with less data left (default: 120)",
    )
    add(
        "--prewhiten",
        **_one_of(WHITENING_MODES),
        help="remove autocorrelation with one filter for a run's regions, one for each region, "
        "or not at all (default: shared)",
    )

    add = parser.add_argument_group("clustering").add_argument
    add(
        "--methods",
        **several,
        **_one_of((*subject_methods(), "none")),
        help="how to find networks (default: all); none gives the cleaned series, the matrix "
        "and the atlas's measures",
    )
    add("--correlation", **_one_of(CORRELATIONS), help="the measure (default: kendall)")
    add("--alpha", type=values.alpha, help="CORD's threshold: cv (default), theory or a number")
    add(
        "--n-clusters",
        type=values.positive_int,
        metavar="K",
        help="ask for this many clusters, in place of --alpha; CORD gives the nearest it can",
    )
    add(
        "--template",
        type=_in_any_case(("atlas", "none")),
        metavar="atlas|none|FILE",
        help="the networks to find in everybody: the atlas's own (default, if it has any), "
        "or the *_template.npz that a group level wrote",
    )
    add("--train-sessions", **labels, help="cluster these sessions together; score on the rest")
    add(
        "--random-seed",
        type=values.non_negative_int,
        metavar="N",
        help="seeds every random choice (default: 0)",
    )

    add = parser.add_argument_group("testing a hypothesis, at the group level").add_argument
    add("--model", metavar="FORMULA", help='such as "diagnosis + age + site"')
    add(
        "--contrast",
        **several,
        metavar="TERM",
        help="the terms to test; without --model, they are the model",
    )
    add(
        "--participants-file",
        type=Path,
        metavar="TSV",
        help="the covariates (default: participants.tsv of the dataset or beside the scan list)",
    )
    add(
        "--n-permutations",
        type=values.positive_int,
        metavar="N",
        help="resamplings behind the corrected p-values (default: 5000)",
    )
    add(
        "--change",
        nargs=2,
        metavar=("FROM", "TO"),
        help="test the change between two sessions (default: the first session)",
    )
    add(
        "--family",
        metavar="COLUMN",
        help="the covariate that relatives share, or none if all are unrelated",
    )
    add(
        "--reference",
        **several,
        type=values.reference,
        metavar="COLUMN=LEVEL",
        help="the level that a factor's others are compared with, such as arm=placebo",
    )
    add("--where", metavar="CONDITION", help='test only these people, such as "age < 30"')
    add("--contrast-name", metavar="NAME", help="the contrast's label in the names of its files")
    add(
        "--nbs-p",
        type=values.probability,
        metavar="P",
        help="an edge with a smaller p may join a component (default: 0.001)",
    )

    add = parser.add_argument_group("running").add_argument
    add(
        "--nprocs",
        "--n-cpus",
        type=values.positive_int,
        metavar="N",
        help="CPUs to use (default: those this process may use)",
    )
    add(
        "--mem-mb",
        type=values.positive_int,
        metavar="MB",
        help="memory to stay within (default: what this process may use)",
    )
    add("-w", "--work-dir", type=Path, help="the cache for reruns (default: OUT_DIR/.cache)")
    add("--worker", "--worker-args", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    add("--no-reports", action="store_true", help="write no pages or figures")
    add("--reports-only", action="store_true", help="redraw the pages from written results")
    add(
        "--dry-run",
        action="store_true",
        help="show which files would be used and what their numbers show; write nothing",
    )
    add("-v", "--verbose", action="store_true", help="log every step")
    return parser


def _one_of(choices: tuple[str, ...]) -> dict[str, Any]:
    return {"choices": choices, "type": _in_any_case(choices)}


def _in_any_case(names: tuple[str, ...]) -> Callable[[str], str]:
    spelled = {name.lower(): name for name in names}
    return lambda text: spelled.get(text.lower(), text)


def _dummy_scans(text: str) -> int | Literal["auto"]:
    return "auto" if text.lower() == "auto" else values.non_negative_int(text)
