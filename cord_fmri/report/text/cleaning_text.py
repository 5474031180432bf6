"""The methods paragraph's sentences on regions and cleaning, from what the results record."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from cord_fmri.errors import counted
from cord_fmri.report.text.references import atlas_work
from cord_fmri.report.text.words import joined, span
from cord_fmri.results.session import SessionResults
from cord_fmri.signals.outliers import TIMES_MEDIAN

_MOTION = "24 motion terms (six parameters, their derivatives, and the squares of both)"
_CONFOUNDS = {
    "simple": [_MOTION, "the mean signals of white matter and of cerebrospinal fluid"],
    "simple+gsr": [_MOTION, "the mean white matter, cerebrospinal fluid and global signals"],
    "36P": [
        "36 parameters (six of motion and the white matter, cerebrospinal fluid and global "
        "signals, with their derivatives and the squares of both; Satterthwaite et al., 2013)"
    ],
    "acompcor": ["six motion parameters with their derivatives"],
    "motion": ["six motion parameters"],
    "none": [],
}


def cleaning_sentences(
    settings: dict[str, Any], sessions: Sequence[SessionResults]
) -> Iterator[str]:
    """Describe the regions and the cleaning of these whole sessions."""
    yield _regions(settings)
    yield from _censoring(settings, [session.quality for session in sessions])
    runs = [run.details for session in sessions for run in session.runs]
    # Format 1 took all extracted series as cleaned.
    cleaned = settings.get("cleaned", settings["input"] != "images")
    if cleaned:
        yield "The data came denoised, and no further confounds were removed."
    else:
        yield _regression(settings, [run["Regressors"] for run in runs if "Regressors" in run])
    if cutoff := settings["low_pass"]:
        what = (
            "The series" if cleaned else "For that regression, the series and the confounds alike"
        )
        yield f"{what} were low-pass filtered at {cutoff:g} Hz, by a fit to slower cosines."
    corrections = Counter(text for own in sessions for text in own.record.get("Corrections", ()))
    for text, count in corrections.items():
        yield f"In {counted(count, 'run')}, {text}."
    if settings["prewhiten"]:
        widths = [run["SmoothingSeconds"] for run in runs if "SmoothingSeconds" in run]
        yield _whitening(settings["prewhiten"], sessions, widths)
    if any(len(session.runs) > 1 for session in sessions):
        yield "Each session's runs were standardised and joined."


def _regions(settings: dict[str, Any]) -> str:
    name = settings["atlas"]
    atlas = f"the {name} atlas" + "".join(f" ({words})" for words in atlas_work(name))
    if settings["atlas_kind"] == "map":
        return f"Each vertex or voxel of the cortex was analysed, with {atlas} as the template."
    if settings["input"] != "images":
        return f"Another pipeline had extracted the series of the regions of {atlas}."
    if settings["atlas_kind"] == "voxels":
        return f"Each voxel of the {name} mask that had signal was a variable of its own."
    where = "each region"
    if settings["atlas_kind"] == "spheres" and settings["radius"]:
        radius = settings["radius"]
        radii = radius if isinstance(radius, list) else [radius]
        where = f"a sphere of radius {span(radii)} mm about each centre"
    text = f"The preprocessed BOLD signal was averaged in {where} of {atlas}"
    if least := settings["min_coverage"]:
        text += f"; a region needed signal in {100 * least:g}% of its voxels"
    return f"{text}."


def _censoring(settings: dict[str, Any], figures: list[dict[str, Any]]) -> Iterator[str]:
    reasons = ("dummy", "missing", "motion", "outlier")
    lost = {name: sum(own.get(f"dropped_{name}", 0) for own in figures) for name in reasons}
    if not (total := sum(lost.values()) + sum(own["volumes_kept"] for own in figures)):
        return
    limit, moved = settings["fd_thresh"], "had been censored by the earlier pipeline"
    if limit:
        moved = f"had a framewise displacement (Power et al., 2012) over {limit:g} mm"
    causes = {
        "dummy": "came before the signal was steady",
        "missing": "were blank",
        "motion": moved,
        "outlier": f"had an amplitude or DVARS over {TIMES_MEDIAN:g} times their run's median",
    }
    if told := [f"{count:,} that {causes[name]}" for name, count in lost.items() if count]:
        yield f"Of {counted(total, 'volume')}, these were left out: {joined(told)}."
    else:
        yield f"All {total:,} volumes were kept."
    if not any(own["mean_fd"] is not None for own in figures):
        yield "Head motion was not known volume by volume."
    elif limit and not lost["motion"]:
        yield f"No volume {moved}."


def _regression(settings: dict[str, Any], by_run: list[list[str]]) -> str:
    removed = ["the mean", *_CONFOUNDS[settings["denoise"]]]
    if settings["denoise"] == "acompcor":
        counts = [sum("_comp_cor_" in name for name in names) for names in by_run]
        count = f"{span(counts)} " if counts else ""
        removed.append(f"{count}anatomical CompCor components (Behzadi et al., 2007)")
    if patterns := settings["confounds"]:
        removed.append(f"the confounds table's columns {joined(patterns)}")
    drifts = [sum("cosine" in name or "drift" in name for name in names) for names in by_run]
    if any(drifts) or (settings["high_pass"] and not by_run):
        own_only = settings["high_pass"] and not any(
            "_comp_cor_" in name for names in by_run for name in names
        )
        below = f" below {settings['high_pass']:.3g} Hz" if own_only else ""
        removed.append(f"{span(drifts) + ' ' if drifts else ''}cosine drifts{below}")
    return f"One regression on each run's kept volumes removed {joined(removed)}."


def _whitening(mode: str, sessions: Sequence[SessionResults], widths: list[float]) -> str:
    if mode == "none":
        return "The series were not prewhitened."
    which = "one filter for all the series of a run" if mode == "shared" else "a filter a series"
    orders = [session.quality["ar_order"] for session in sessions]
    order = f", of order up to {max(orders)}" if orders else ""
    text = f"The series were prewhitened by Burg's autoregressive method, with {which}{order}"
    if smoothed := [width for width in widths if width]:
        runs = (
            "" if len(smoothed) == len(widths) else f" in {len(smoothed):,} of {len(widths):,} runs"
        )
        text += f", and then{runs} smoothed in time by a Gaussian of SD {span(smoothed, '.1f')} s"
    return f"{text}."
