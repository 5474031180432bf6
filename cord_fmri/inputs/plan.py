"""Deciding which scans of a subject are analysed together, and in which order."""

import logging
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from cord_fmri.errors import InputError, listing
from cord_fmri.inputs import names
from cord_fmri.inputs.atlas_files import AtlasFiles, refuse_unused_table
from cord_fmri.inputs.filters import NoMatchError, select
from cord_fmri.inputs.folder_scans import FolderScans
from cord_fmri.inputs.listed_scans import ListedScans
from cord_fmri.inputs.names import BidsFile, acquisition, find_label
from cord_fmri.inputs.scans import Scan, output_entities
from cord_fmri.inputs.sessions import training_labels
from cord_fmri.inputs.settings import Regions, Selection, Settings

__all__ = ["Analysis", "NoMatchError", "Plan", "make_plan"]

# Each kind of input answers the same questions, which `make_plan` asks in turn.
_Scans = FolderScans | ListedScans

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analysis:
    """The runs of one subject, task and acquisition, with their sessions in order.

    Attributes
    ----------
    name : str
        Such as "task-rest_atlas-Power264".
    atlas : AtlasFiles
        The atlas, or a map's template.
    runs : tuple of Scan
        In the order of their sessions.
    """

    subject: str
    name: str
    root: Path  # the derivatives, or the scan list
    atlas: AtlasFiles
    runs: tuple[Scan, ...]
    ordered_by: str
    lost: tuple[str, ...] = ()  # selected runs and sessions that have no usable file
    settings: Settings = field(default=Settings(Path(), Path()), repr=False)


@dataclass
class Plan:
    """One subject's analyses, and the analyses and files that were left out."""

    settings: Settings
    root: Path  # the scan list, or the derivatives: `bids_dir` or a folder inside it
    subject: str
    analyses: list[Analysis] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # analyses by name, with the error
    unused: dict[Path, str] = field(default_factory=dict)  # files, with the reason

    @property
    def selection(self) -> Selection:
        return self.settings.selection

    @property
    def regions(self) -> Regions:
        return self.settings.regions


def make_plan(settings: Settings, root: Path, subject: str) -> Plan:
    """Plan a subject's analyses. Raise `NoMatchError` if the selection leaves nothing."""
    regions = settings.regions
    if not (regions.map and (regions.atlas or regions.voxelwise)):
        return _filled(Plan(settings, root, subject))
    maps, atlases = (
        _filled(Plan(replace(settings, regions=part), root, subject))
        for part in (Regions(map=regions.map), replace(regions, map=None))
    )
    # Maps come first, and leave in the cache the series of an atlas that has the same images.
    analyses = [*(_sharing(own, atlases.analyses) for own in maps.analyses), *atlases.analyses]
    refused = maps.refused | atlases.refused
    if same := {own.name for own in maps.analyses} & {own.name for own in atlases.analyses}:
        raise InputError(f"--map and --atlas would both write {min(same)}. Rename one's file.")
    unused = {path: reason for path, reason in atlases.unused.items() if path in maps.unused}
    return Plan(settings, root, subject, analyses, refused, unused)


def _sharing(own: Analysis, others: list[Analysis]) -> Analysis:
    sources = {run.source for run in own.runs}
    alike = (other.atlas for other in others if sources & {run.source for run in other.runs})
    return replace(own, atlas=replace(own.atlas, beside=next(alike, None)))


def _filled(plan: Plan) -> Plan:
    scans = ListedScans(plan) if plan.root.is_file() else FolderScans(plan)
    candidates, wanted = scans.candidates(), plan.selection.sessions
    # A retest may be absent, but must not take the place of the session to cluster.
    is_absent = wanted and not any(names.same_label(wanted[0], file.session) for file in candidates)
    if is_absent and not plan.settings.fitting.train_sessions:
        raise NoMatchError(
            f"sub-{plan.subject} has no scan in session {wanted[0]}, which --session-label names "
            "first, to be clustered. To cluster another, run this subject apart."
        )
    files, regions = select(candidates, plan.selection, plan.unused), plan.regions
    if (regions.map or regions.voxelwise) and not any(names.is_image(file.path) for file in files):
        option = "--map" if regions.map else "--voxelwise"
        raise InputError(f"{option} needs images, but {files[0].path} holds series. Drop it.")
    atlas, files = scans.for_atlas(files)
    groups: dict[object, list[BidsFile]] = defaultdict(list)
    for file in files:
        groups[names.entities_key(_analysis_entities(file, atlas))].append(file)
    named = {names.stem(_analysis_entities(group[0], atlas)): group for group in groups.values()}
    for name, group in sorted(named.items()):
        try:
            plan.analyses.append(_analysis(plan, scans, name, group, atlas))
        except InputError as error:
            plan.refused[name] = str(error)
    return plan


def _analysis_entities(file: BidsFile, atlas: AtlasFiles) -> dict[str, str]:
    return names.analysis_entities(output_entities(file, atlas.name))


def _analysis(
    plan: Plan, scans: _Scans, name: str, files: list[BidsFile], atlas: AtlasFiles
) -> Analysis:
    atlas, files = scans.runs(files, atlas)
    refuse_unused_table(atlas, plan.regions)
    if plan.regions.table and atlas.kind == "voxels":
        _log.warning("--atlas-table has no effect with --voxelwise, which uses no labels.")
    if plan.regions.radius and atlas.kind != "spheres":
        _log.warning(f"--radius has no effect, since atlas {atlas.name} is not made of spheres.")
    _refuse_alike_names(files)
    order, ordered_by = _session_order(plan, scans, files, name)

    def position(file: BidsFile) -> tuple[object, ...]:
        within = [names.natural_order(file.entities.get(key, "")) for key in names.RUN_KEYS]
        return order.index(file.session), *within

    runs = tuple(scans.scan(file, atlas) for file in sorted(files, key=position))
    if (tr := plan.selection.tr) and all(run.repetition_time != tr for run in runs):
        _log.warning(
            f"--tr {tr:g} is only for scans that state no repetition time, and those of "
            f"sub-{plan.subject} state {runs[0].repetition_time:g} s, which is used."
        )
    lost = _lost(plan, files, scans.files)
    return Analysis(plan.subject, name, plan.root, atlas, runs, ordered_by, lost, plan.settings)


def _lost(plan: Plan, used: list[BidsFile], everything: list[BidsFile]) -> tuple[str, ...]:
    """Name the selected runs that left a file or a row but no usable scan, and absent sessions."""
    # A sidecar that runs inherit, or a table that joins them, is not a run. A scan list's row is.
    seen = [] if plan.root.is_file() else [acquisition(file.entities).items() for file in used]
    traces = [
        file
        for file in everything
        if file.suffix in ("bold", "timeseries", "regressors")
        and not any(acquisition(file.entities).items() <= run for run in seen)
        and file.analysis == used[0].analysis
    ]
    selected = select([*used, *traces], plan.selection, {})
    lost = {names.stem(acquisition(file.entities)) for file in selected if file in traces}
    for label in plan.selection.sessions:
        if not any(names.same_label(label, file.session) for file in selected):
            lost.add(f"sub-{plan.subject}_ses-{label}")
    return tuple(sorted(lost))


def _session_order(
    plan: Plan, scans: _Scans, files: list[BidsFile], name: str
) -> tuple[list[str], str]:
    found, wanted = list(dict.fromkeys(file.session for file in files)), plan.selection.sessions
    named = list(dict.fromkeys(filter(None, (find_label(label, found) for label in wanted))))
    if training := training_labels(plan.settings.fitting.train_sessions, found, plan.subject):
        # These are clustered, and the order of the retests changes no score.
        retests = named or sorted(found, key=names.natural_order)
        if not named:
            with suppress(InputError):
                retests, _ = scans.in_time_order([own for own in found if own not in training])
        return list(dict.fromkeys([*training, *retests])), "--train-sessions"
    if not wanted:
        return scans.in_time_order(found)
    if not find_label(wanted[0], found):
        raise InputError(
            f"sub-{plan.subject} has no usable run of {name} in session {wanted[0]}, which "
            f"--session-label names first, only in {listing(found)}. Leave it out with --task-id, "
            "or run it apart."
        )
    return named, "--session-label"


def _refuse_alike_names(files: list[BidsFile]) -> None:
    """Refuse names such as run-1 and run-01: they may be one scan or two, and outputs collide."""

    def run(file: BidsFile) -> object:
        return names.entities_key(names.without(output_entities(file, ""), *names.GRID_KEYS))

    for first, second in names.clashes(files, run):
        raise InputError(
            f"{first.path} and {second.path} name the same run, as when two versions of a "
            "pipeline wrote into one folder. Remove one, or choose with --bids-filter-file."
        )
    spellings: dict[object, BidsFile] = {}
    for file in files:
        for key, label in names.without(file.entities, *names.RUN_KEYS, *names.GRID_KEYS).items():
            other = spellings.setdefault((key, names.label_key(label)), file)
            if other.entities[key] != label:
                raise InputError(
                    f"{other.path} has {key}-{other.entities[key]} and {file.path} has "
                    f"{key}-{label}. Spell them alike if they mean the same; else rename one."
                )
