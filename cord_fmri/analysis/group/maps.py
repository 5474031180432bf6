"""The group level of maps: where each network lies, where people vary, and what comes back."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np

from cord_fmri.analysis.group.cohort import Study
from cord_fmri.analysis.group.contribution import Contribution, Measured
from cord_fmri.analysis.group.networks import NetworkCounts, add_measures, widest_scope
from cord_fmri.analysis.group.retests import add_individuality
from cord_fmri.analysis.methods import TEMPLATE
from cord_fmri.clustering.arrays import Floats, ratio
from cord_fmri.clustering.maps.series import sample_of
from cord_fmri.errors import InputError
from cord_fmri.inputs.geometry import same_geometry
from cord_fmri.results.group_maps import VARIABILITY
from cord_fmri.results.maps import MapSessionResults, map_session
from cord_fmri.results.schema import OUTPUTS
from cord_fmri.results.writing import Writer

# People are compared with strangers on this many vertices, which gives the ARI to about 0.01.
COMPARED_VERTICES = 3000
MEASURES = ["area", "within"]


def add_maps(
    writer: Writer, study: Study, people: Sequence[Contribution], notes: list[str]
) -> dict[str, Any] | None:
    """Add the group's files and notes. Returns the record's entry, or None without any map."""
    example = map_session(study.results(study.members[0]).first)
    names = example.template.names
    sample = sample_of(example.template.labels >= 0, COMPARED_VERTICES)
    shape = example.geometry.size, len(names)
    counts, membership, mapped = NetworkCounts(*shape), np.zeros(shape), []
    compared = {person.subject for person in widest_scope(people)}
    for member, person in zip(study.members, people, strict=True):
        sessions = {own.label: map_session(own) for own in study.results(member).samples}
        _check_geometry(sessions[person.first], example)
        for label in person.visits:
            session, scan = sessions[label], f"{person.participant_id} ({label})"
            if session.problem:
                notes.append(f"{scan} has no map. {session.problem}")
                continue
            if label == person.first:
                counts.add(session.labels())
                mapped.append(person.subject)
            if np.isnan(shares := session.membership).all():
                notes.append(f"{scan} is too short for areas and connectivity.")
            membership += np.nan_to_num(shares)
            values = np.column_stack([session.networks()[MEASURES], session.connectivity()])
            person.networks[TEMPLATE, label] = Measured(names, values)
        # A retest has no score if a scan has no map, or if the person helped to make the template.
        if person.scored[1:] and np.isfinite(person.scores[0]["agreement"]):
            labels = {label: sessions[label].labels() for label in person.scored[:2]}
            if person.subject in compared:
                counts.add_retest(*labels.values())
                person.labels = {(TEMPLATE, label): own[sample] for label, own in labels.items()}
        else:
            person.unscored = [TEMPLATE]
    add_measures(writer, people, MEASURES)
    add_individuality(writer, [person for person in people if person.labels], {})
    writer = writer.described(Subjects=mapped, Scans=sorted(study.scans))
    return _add_images(writer, example, counts, membership) if mapped else None


def _check_geometry(session: MapSessionResults, example: MapSessionResults) -> None:
    if not same_geometry(session.geometry, example.geometry):
        raise InputError(
            f"sub-{session.entities['sub']} and sub-{example.entities['sub']} were mapped on "
            "different meshes or voxel grids. Resample their scans alike, or leave one out "
            "with --participant-label."
        )


def _add_images(
    writer: Writer, example: MapSessionResults, counts: NetworkCounts, membership: Floats
) -> dict[str, Any]:
    geometry, template = example.geometry, example.template
    networks = example.table("clusters", seg="atlas")[["index", "name", "color"]].to_dict("records")
    writer, images = writer.named(seg=TEMPLATE).described(Networks=networks), []
    arrays: dict[str, Any] = {
        "probability": counts.probability().astype(np.float32),
        "variability": counts.variability().astype(np.float32),
        "membership": ratio(membership, membership.sum(axis=1, keepdims=True)).astype(np.float32),
    }
    shares = np.nan_to_num(arrays["probability"])
    for side, extension, content in geometry.encoded(shares, names=template.names):
        writer.named(**side).file("probability", content, extension)
        writer.named(**side).sidecar("probability")
        images.append(OUTPUTS["probability"].name({**writer.entities, **side}, extension))
    for side, extension, content in geometry.encoded(arrays["variability"], names=VARIABILITY):
        writer.named(**side).file("variability", content, extension)
    arrays |= geometry.arrays() | {"template": template.labels}
    np.savez_compressed(archive := BytesIO(), **arrays)
    writer.file("arrays", archive.getvalue())
    return {"Networks": networks, "Entities": writer.entities, "Image": images[0]}
