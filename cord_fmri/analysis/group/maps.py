"""The group level of maps: where each network lies, where people vary, and what comes back."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.group import cohort_tables
from cord_fmri.analysis.group.cohort import Study
from cord_fmri.analysis.group.cohort_member import Contribution
from cord_fmri.analysis.group.reliability import icc_interval, mean_interval
from cord_fmri.analysis.methods import TEMPLATE
from cord_fmri.clustering.arrays import Floats, ratio
from cord_fmri.clustering.maps.series import sample_of
from cord_fmri.errors import InputError
from cord_fmri.inputs.geometry import same_geometry
from cord_fmri.results.group_maps import VARIABILITY
from cord_fmri.results.maps import MapSessionResults, map_session
from cord_fmri.results.schema import OUTPUTS
from cord_fmri.results.subject import Results
from cord_fmri.results.writing import Writer

# People are compared with strangers on this many vertices, which gives the ARI to about 0.01.
COMPARED_VERTICES = 3000
MEASURES = ["area", "within"]
COMPARISON_COLUMNS = [
    *("scope", "measure", "method", "against", "n_subjects", "mean", "against_mean"),
    *("difference", "ci_low", "ci_high", "n_better"),
]


class MapSums:
    """Counts at each vertex, to which subjects are added one at a time."""

    def __init__(self, example: MapSessionResults) -> None:
        self.example, self.template = example, example.template
        shape = example.geometry.size, len(self.template.names)
        self.firsts = np.zeros(shape)  # first sessions with that network there
        self.membership = np.zeros(shape)
        self.retested, self.changed = np.zeros((2, shape[0]))
        self.sample = sample_of(self.template.labels >= 0, COMPARED_VERTICES)
        self.subjects: list[str] = []
        self.tables: list[pd.DataFrame] = []  # each session's measures
        self.pairs: list[Floats] = []  # two sessions x networks x measures
        self.notes: list[str] = []

    def add(self, results: Results, person: Contribution, scope: str) -> None:
        sessions = {own.label: map_session(own) for own in results.samples}
        if not same_geometry(sessions[person.first].geometry, self.example.geometry):
            raise InputError(
                f"sub-{person.subject} and sub-{self.example.entities['sub']} were mapped on "
                "different meshes or voxel grids. Resample their scans alike, or leave one out "
                "with --participant-label."
            )
        measured = {}
        for label, visit in person.visits.items():
            session, name = sessions[label], f"{person.participant_id} ({label})"
            if session.problem:
                self.notes.append(f"{name} has no map. {session.problem}")
                continue
            if label == person.first:
                labels = session.labels()
                self.firsts[labels >= 0, labels[labels >= 0]] += 1
                self.subjects.append(person.subject)
            table = _measures(session)
            if np.isnan(session.membership).all():
                self.notes.append(f"{name} is too short for areas and connectivity.")
            self.membership += np.nan_to_num(session.membership)
            measured[label] = table.iloc[:, 2:].to_numpy(float)
            keys = {"participant_id": person.participant_id, "session": visit or None}
            self.tables.append(pd.DataFrame(keys | {"method": TEMPLATE}, table.index).join(table))
        # A retest has no score if a scan has no map, or if the person helped to make the template.
        if person.scope == scope and results.scores["agreement"].head(1).notna().any():
            first, retest = (sessions[label].labels() for label in person.scored[:2])
            self.retested += (both := (first >= 0) & (retest >= 0))
            self.changed += both & (first != retest)
            for label, labels in zip(person.scored, (first, retest), strict=False):
                person.labels[TEMPLATE, label] = labels[self.sample]
            if measured.keys() >= set(person.scored[:2]):
                self.pairs.append(np.array([measured[label] for label in person.scored[:2]]))


def add_maps(
    writer: Writer, study: Study, people: Sequence[Contribution], scores: pd.DataFrame
) -> tuple[dict[str, Any] | None, list[str]]:
    """Add the group's files. Returns the record's entry, or None without any map, and notes."""
    sums = MapSums(map_session(study.results(study.members[0]).first))
    # Halves of a session agree more than sessions do, so the two are never mixed.
    scope = "between-session"
    if not any(person.scope == scope for person in people):
        scope = "within-session"
    for member, person in zip(study.members, people, strict=True):
        sums.add(study.results(member), person, scope)
    writer.table("comparisons", _comparisons(scores))
    if sums.tables:
        writer.table("networks", _with_reliability(writer, sums))
    if len(by_person := cohort_tables.individuality(people)):
        writer.table("individuality", by_person)
        writer.table("reliability", cohort_tables.reliability_table(by_person, {}, 0, scope))
    return _add_images(writer, study, sums) if sums.subjects else None, sums.notes


def _measures(session: MapSessionResults) -> pd.DataFrame:
    networks = session.networks()
    keys = networks[["index", "name"]].set_axis(["cluster", "cluster_name"], axis=1)
    pairs = session.connectivity().add_prefix("with_").set_axis(keys.index)
    return pd.concat([keys, networks[MEASURES], pairs], axis=1)


def _with_reliability(writer: Writer, sums: MapSums) -> pd.DataFrame:
    table = pd.concat(sums.tables)
    if not sums.pairs:
        return table
    figures = icc_interval(*np.swapaxes(sums.pairs, 0, 1))
    names = sums.template.names
    writer.named(seg=TEMPLATE).matrix("network_icc", figures[0][:, len(MEASURES) :], names)
    for place, measure in enumerate(MEASURES):
        for end, values in zip(("", "_low", "_high"), figures, strict=True):
            table[f"{measure}_icc{end}"] = values[table.index, place]
    return table


def _comparisons(scores: pd.DataFrame) -> pd.DataFrame:
    """Each person's map minus the fixed template. A person with several retests counts once."""
    rows = []
    for scope, table in scores.groupby("scope"):
        for measure in ("homogeneity", "explained"):
            columns = [measure, f"{measure}_fixed"]
            pairs = table.groupby("participant_id")[columns].mean().dropna().to_numpy(float)
            if len(pairs):
                gaps, names = pairs[:, 0] - pairs[:, 1], (TEMPLATE, f"fixed-{TEMPLATE}")
                figures = *pairs.mean(axis=0), *mean_interval(gaps), np.sum(gaps > 0)
                rows.append((scope, measure, *names, len(pairs), *figures))
    return pd.DataFrame(rows, columns=COMPARISON_COLUMNS)


def _add_images(writer: Writer, study: Study, sums: MapSums) -> dict[str, Any]:
    geometry, counts, total = sums.example.geometry, sums.firsts, sums.firsts.sum(axis=1)
    probability = ratio(counts, total[:, None])
    between = 1 - ratio(np.sum(counts * (counts - 1), axis=1), total * (total - 1))
    within = ratio(sums.changed, sums.retested)
    variability = np.column_stack([between, within, between - within])
    networks = sums.example.table("clusters", seg="atlas")[["index", "name", "color"]]
    about = {
        "Networks": networks.to_dict("records"),
        "Subjects": sums.subjects,
        "Scans": sorted(study.scans),
    }
    images, names = writer.named(seg=TEMPLATE).described(**about), []
    for side, extension, content in geometry.encoded(
        np.nan_to_num(probability).astype(np.float32), names=sums.template.names
    ):
        images.named(**side).file("probability", content, extension)
        images.named(**side).sidecar("probability")
        names.append(OUTPUTS["probability"].name({**images.entities, **side}, extension))
    for side, extension, content in geometry.encoded(
        variability.astype(np.float32), names=VARIABILITY
    ):
        images.named(**side).file("variability", content, extension)
    membership = ratio(sums.membership, sums.membership.sum(axis=1, keepdims=True))
    arrays = {"probability": probability, "variability": variability, "membership": membership}
    kept: dict[str, Any] = {key: values.astype(np.float32) for key, values in arrays.items()}
    kept |= geometry.arrays() | {"template": sums.template.labels}
    np.savez_compressed(archive := BytesIO(), **kept)
    images.file("arrays", archive.getvalue())
    return {"Networks": about["Networks"], "Entities": images.entities, "Image": names[0]}
