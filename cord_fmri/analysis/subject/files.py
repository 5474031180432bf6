"""The files of one subject's analysis of regions or voxels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.methods import CORD, METHODS, TEMPLATE, by_preference
from cord_fmri.analysis.naming.names import named_for_anatomy
from cord_fmri.analysis.subject import record
from cord_fmri.analysis.subject.duration import duration_table
from cord_fmri.analysis.subject.fitting import fixed_networks
from cord_fmri.analysis.subject.measures import network_measures
from cord_fmri.analysis.subject.observations import Observations, crossed_halves
from cord_fmri.files.atomic import Files
from cord_fmri.files.writing import table_bytes
from cord_fmri.inputs.atlas import load_atlas
from cord_fmri.inputs.plan import Analysis
from cord_fmri.results.label_images import LabelImage
from cord_fmri.results.network_tables import PLACE_COLUMNS, agreement_tables
from cord_fmri.results.palette import ALONE, NamedLabels, atlas_networks
from cord_fmri.results.schema import ATLAS, STATISTICS
from cord_fmri.results.writing import Writer
from cord_fmri.signals.quality import mean_autocorrelation
from cord_fmri.signals.runs import Run
from cord_fmri.signals.sessions import Session

_REGION_COLUMNS = [*PLACE_COLUMNS, "network", "color"]
_SCORES = ["loss", "error_ratio", "ari", "retest_r", "explained"]
_OWN_TEMPLATE = (
    "This subject's own scans helped to make the template, so its template networks are not "
    "scored. Its pooled networks are, since the group level leaves each person out."
)


def analysis_files(
    analysis: Analysis,
    sessions: Sequence[Session],
    observed: Sequence[Observations],
    scores: Mapping[str, pd.DataFrame],
    skipped: dict[str, str],
) -> Files:
    """Make every file's content. `scores` has the tables of the scoring step, by output."""
    writer = record.subject_writer(analysis, sessions, _options(analysis, observed[0]))
    samples = [
        _Sample(record.session_writer(writer, analysis, session), session, data)
        for session, data in zip(sessions, observed, strict=True)
    ]
    for sample in samples:
        sample.add_networks(like=samples[0])
    notes = [
        f"{sample.session.label} does not resemble the template, so it has no {name} networks. It "
        "may be noise or misregistered. Check its registration and its cleaning."
        for sample in samples
        for name in sample.data.unmatched
    ]
    template, tables, unscored = observed[0].template, dict(scores), []
    if template and not template.scans.isdisjoint(record.scan_signatures(analysis)):
        notes, unscored = [_OWN_TEMPLATE, *notes], [TEMPLATE]
        table = tables["reproducibility"] = tables["reproducibility"].copy()
        table.loc[table["method"].isin([TEMPLATE, f"fixed-{TEMPLATE}"]), _SCORES] = np.nan
    if analysis.atlas.kind != "voxels":  # which are too many for series and matrices
        for sample in samples:
            sample.add_matrices()
            if not sample.session.part:
                sample.add_measures()
                for run in sample.session.runs:
                    _add_series(record.session_writer(writer, analysis, run), run)
        if not unscored and (duration := duration_table(sessions, observed)) is not None:
            tables["duration"] = duration
    for output, table in tables.items():
        writer.table(output, table)
    _add_agreement(writer, [sample for sample in samples if sample.session.scored], unscored)
    scored = tables["reproducibility"]["method"].unique().tolist()
    writer = writer.described(ScoredMethods=scored, UnscoredMethods=unscored)
    entries = [sample.entry() for sample in samples]
    return record.finished_files(writer, analysis, sessions, entries, notes, skipped)


def _options(analysis: Analysis, data: Observations) -> dict[str, Any]:
    """What the defaults of some options came to."""
    atlas, fitting = analysis.atlas, analysis.settings.fitting
    radii = load_atlas(atlas).radii if atlas.kind == "spheres" else None
    used = [] if radii is None or analysis.runs[0].extracted else np.unique(radii).tolist()
    options = {"radius": used[0] if len(used) == 1 else used or None}
    return options | (
        {} if fitting.template else {"template": "atlas" if data.template else "none"}
    )


class _Sample:
    """The files of one session, or of a part of one."""

    def __init__(self, writer: Writer, session: Session, data: Observations) -> None:
        self.writer, self.session, self.data = writer, session, data
        # A DataFrame is slow to give each table its columns.
        self.regions = {name: session.regions[name].to_numpy() for name in _REGION_COLUMNS}
        self.names = self.regions["name"].tolist()
        members = session.runs[0].raw.members
        self.image = LabelImage(members.region_map(), members.grid) if members else None
        self.networks: dict[str, NamedLabels] = {}  # by method

    def add_networks(self, like: "_Sample") -> None:
        """Add each method's networks, named `like` the first session's."""
        session, template = self.session, self.data.template
        for method, fit in self.data.found.items():
            if METHODS[method].common and template:
                named = NamedLabels(fit.labels, template.names, template.colours)
            else:
                earlier = like.networks.get(method)
                named = named_for_anatomy(fit.labels, session.regions, session.entities, earlier)
            self.networks[method] = named
            writer = self.writer.named(seg=method)
            writer.clustering(fit, named, self.regions, self.image)
            if method == CORD and like is self:
                writer = replace(writer, optional=frozenset())
            # Voxels are too many for a matrix of their own, so theirs is between these clusters.
            tabulated = [named.names[cluster] for cluster in fit.details.get("tabulated", ())]
            writer.described_by(fit).matrix("estimate", fit.estimate, tabulated or self.names)

    def add_matrices(self) -> None:
        """Add the correlations, and the regions that they are between."""
        writer, data, colours = self.writer, self.data, [ALONE] * len(self.names)
        if known := atlas_networks(self.regions):
            colours = [known.colours[label] if label >= 0 else ALONE for label in known.labels]
        writer.packed[writer.name("places")] = table_bytes({**self.regions, "color": colours})
        if not self.session.part:
            table = {"index": np.arange(len(colours)) + 1, "name": self.names, "color": colours}
            writer.segmentation("regions", table, self.image)
        writer.matrix("correlation", data.matrix("denoised"), self.names)
        if data.found:
            writer = writer.named(stat=STATISTICS[data.options.correlation])
            writer.matrix("whitened_correlation", data.matrix("whitened"), self.names)

    def add_measures(self) -> None:
        """Add the measures of the atlas's networks, and of the person's template networks."""
        data = self.data
        if fixed := fixed_networks(self.session.regions):
            fixed = replace(fixed, labels=np.where(data.usable, fixed.labels, -1))
            measured = network_measures([(fixed.labels, data.matrix("denoised"))], len(fixed.names))
            self.writer.named(seg=ATLAS).measures(fixed, vars(measured), self.regions)
        if (own := self.networks.get(TEMPLATE)) and data.template:
            splits = crossed_halves(data.halves, data.template.template, data.half_profiles)
            writer = self.writer.named(seg=TEMPLATE)
            writer.measures(own, vars(network_measures(splits, len(own.names))), self.regions)
            writer.array("half_labels", np.array([labels for labels, _ in splits], np.int32))

    def entry(self) -> dict[str, Any]:
        """This session's entry in the subject's record."""
        found, (before, after) = self.data.found, mean_autocorrelation(self.session)
        return record.described_session(self.session) | {
            "Methods": list(found),
            "Clusters": {name: len({*fit.labels.tolist()} - {-1}) for name, fit in found.items()},
            "Recommended": next(iter(by_preference(list(found))), ""),
            "AutocorrelationBefore": before,
            "AutocorrelationAfter": after,
        }


def _add_series(writer: Writer, run: Run) -> None:
    names = run.raw.rois["name"].tolist()
    denoised = writer.described(**run.description(whitened=False))
    denoised.matrix("timeseries", run.series(whitened=False), names)
    denoised.sidecar("timeseries", always=True)  # no other file has its repetition time
    whitened = writer.described(**run.description(whitened=True))
    whitened.matrix("whitened", run.series(whitened=True), names)
    whitened.details("whitened")


def _add_agreement(writer: Writer, scored: list[_Sample], unscored: list[str]) -> None:
    first, *retests = scored
    tables = [
        agreement_tables(
            own,
            retest.networks[name],
            first.regions,
            METHODS[name].common,
            name,
            retest.session.label,
        )
        for retest in retests
        for name, own in first.networks.items()
        if name in retest.networks and name not in unscored
    ]
    for output in tables[0] if tables else ():
        writer.table(output, *(pair[output] for pair in tables))
