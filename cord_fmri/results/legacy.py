"""Reading output formats 1 and 2: whatever their folders lack is worked out on opening."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from cord_fmri.errors import InputError
from cord_fmri.files.json_files import read_json
from cord_fmri.inputs.names import Entities, analysis_entities, files_in
from cord_fmri.results.schema import COHORT, CORD, OUTPUTS, POOLED, STABLE

if TYPE_CHECKING:
    import pandas as pd

    from cord_fmri.results.session import SessionResults

LEDGER = ".files.json"  # where format 2 kept its checksums, in sub-X/ and in group/
# Defaults for the score columns that format 1 lacks. It scored only against the whitened matrix.
NEWER_SCORES = {
    "retest_r": float("nan"),
    "explained": float("nan"),
    "matrix": "whitened",
    "baseline_of": None,
}
_NEWER_SETTINGS: dict[str, Any] = {
    "low_pass": None,
    "confounds": [],
    "template": "none",
    "train_sessions": [],
}


def is_legacy(record: dict[str, Any]) -> bool:
    return bool(record["FormatVersion"] < 3)


def upgraded_record(record: dict[str, Any]) -> dict[str, Any]:
    """A subject's or the group's record, with the entries that format 1 lacks."""
    if record["FormatVersion"] > 1 or "Settings" not in record:
        return record
    upgraded = record | {"Settings": _NEWER_SETTINGS | record["Settings"]}
    if "Samples" not in record:
        methods = {"Methods": [COHORT], "Recommended": COHORT}
        sessions = [methods | session for session in record["Sessions"]]
        return upgraded | {"Sessions": sessions, "Methods": [POOLED], "LeftOut": {}, "Skipped": {}}
    names = [CORD] if record["Settings"]["atlas_kind"] == "voxels" else [CORD, STABLE]
    methods = {"Methods": names, "Recommended": names[-1]}
    baselines = ["kmeans", "average", "ward", "atlas", "raw", "ledoit-wolf", "identity"]
    return upgraded | {
        "Samples": [methods | session for session in record["Samples"]],
        "ScoredMethods": [*names, *baselines],
        "Selection": {"bold_desc": "preproc", "tr": None} | record["Selection"],
        "Inputs": [[source, None] for source in record["Sources"]],
    }


def series_in_format_1(whole: "SessionResults", entities: Entities) -> "pd.DataFrame":
    """Read the series of a session, or of the part that `entities` name, from format 1."""
    if entities == whole.entities:
        return whole.timeseries()
    part = int(entities["desc"].removeprefix("part")) - 1
    if len(whole.runs) > 1:
        return whole.runs[part].timeseries().dropna(how="all")
    series = whole.timeseries()
    return series.iloc[len(series) // 2 :] if part else series.iloc[: len(series) // 2]


def subject_files(out_dir: Path, record: dict[str, Any]) -> dict[str, str | None]:
    """One analysis's files, with the pooled ones that a group level put among them."""
    pooled = [
        output.name(sample["Entities"] | {"seg": POOLED}, extension)
        for sample in record["Samples"]
        for output in OUTPUTS.values()
        for extension in (output.extension, ".json", ".nii.gz", ".dlabel.nii")
    ]
    known = _checksums(out_dir / f"sub-{record['Samples'][0]['Entities']['sub']}")
    names = [*record["Files"], *(name for name in pooled if (out_dir / name).exists())]
    return {name: known.get(name) for name in names}


def group_files(record: Path) -> list[str]:
    """The files of a group's analysis, or of a contrast, given the path of its record."""
    files, suffixes = files_in(record.parent), {output.suffix for output in OUTPUTS.values()}
    (own,) = (file.entities for file in files if file.path == record)
    return [
        f"group/{file.path.name}"
        for file in files
        if file.suffix in suffixes
        and file.entities.get("desc", "denoised") == "denoised"
        and analysis_entities(file.entities) == own
    ]


def page_files(out_dir: Path, folder: str, text: str) -> dict[str, str | None]:
    """List an old page and its figures, with checksums, from its HTML; empty if it is not ours."""
    if "· cord_fmri</title>" not in text:
        return {}
    figures = re.findall(r'<a href="([^"]+/figures/[^"]+\.svg)">', text)
    known = _checksums(out_dir / folder)
    return {name: known.get(name) for name in (*map(unquote, figures), f"{folder}.html")}


def _checksums(folder: Path) -> dict[str, str]:
    with suppress(InputError, LookupError, AttributeError):
        parts = read_json(folder / LEDGER)["Parts"].values()
        return {name: known[-1] for files in parts for name, known in files.items() if known}
    return {}
