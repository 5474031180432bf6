"""The group level's own files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.cohort import Study
from cord_fmri.analysis.group.contribution import MEASURES, Contribution
from cord_fmri.analysis.group.edges import add_edge_reliability
from cord_fmri.analysis.group.maps import add_maps
from cord_fmri.analysis.group.networks import add_measures, add_places
from cord_fmri.analysis.group.retests import add_individuality, comparisons, map_comparisons
from cord_fmri.analysis.group.sums import CohortSums
from cord_fmri.analysis.methods import POOLED
from cord_fmri.analysis.naming.names import named_for_anatomy
from cord_fmri.clustering.pooling import FEWEST_TO_SHARE
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.scoring.retest import block_estimate
from cord_fmri.errors import counted, listing
from cord_fmri.files.atomic import Files
from cord_fmri.inputs.names import session_title
from cord_fmri.results import provenance
from cord_fmri.results.network_tables import from_one
from cord_fmri.results.pooled import pooled_archive
from cord_fmri.results.schema import COHORT, STATISTICS
from cord_fmri.results.template_file import NamedTemplate, template_bytes
from cord_fmri.results.writing import Writer


def group_files(study: Study, sums: CohortSums | None, people: Sequence[Contribution]) -> Files:
    """Make every file's content, with the record last. Voxels and maps have no `sums`."""
    common = provenance.common_metadata(study.settings) | {"Cohort": study.digest}
    writer = Writer(study.entities, common, study.everything)
    scores = pd.DataFrame(
        [
            {"participant_id": person.participant_id} | row
            for person in people
            for row in person.scores
        ]
    )
    is_map, notes = study.settings["atlas_kind"] == "map", _notes(study, sums, people)
    writer.table("scores", scores)
    writer.table("quality", study.quality)
    writer.table("comparisons", map_comparisons(scores) if is_map else comparisons(scores))
    record: dict[str, Any] = {
        "Date": str(date.today()),
        "Subjects": [member.subject for member in study.members],
        "LeftOut": study.left_out,
        "Skipped": {person.subject: person.skipped for person in people if person.skipped},
        "Methods": [],
        "CommonMethods": [],
        "Sessions": [],
        "Notes": notes,
        "Members": {member.subject: member.fingerprint for member in study.members},
        "Records": {member.subject: member.record.name for member in study.members},
        "Request": study.key,
    }
    if is_map:
        record["Maps"] = add_maps(writer, study, people, notes)
    if sums:
        regions, image = sums.first.regions, sums.first.example.region_image
        record["Sessions"] = [_add_visit(writer, study, sums, visit) for visit in sums.visits]
        record["Methods"] = _add_pooled(writer, sums, people)
        notes += _add_template(writer, study, sums)
        notes += _add_reliability(writer, study, people, regions)
        record["CommonMethods"] = add_places(writer, people, regions, image)
        add_measures(writer, people, MEASURES)
    return writer.finished("group", **record)


def _notes(study: Study, sums: CohortSums | None, people: Sequence[Contribution]) -> list[str]:
    notes = list(study.notes)
    if noise := [
        f"sub-{subject} ({session_title(visit)})"
        for visit, summed in (sums.visits if sums else {}).items()
        for subject in summed.noise
    ]:
        notes.append(
            "These scans cannot be told from noise. They count in the mean matrices, reliabilities "
            f"and contrasts, but not in the cohort's networks or template: {listing(noise, 30)}."
        )
    if sums and len(people) == 1:
        notes.append("There is only one subject, so nothing was pooled.")
    elif sums and sums.first.cohort.n_subjects < 2:
        notes.append("Pooling needs two subjects whose first session is more than noise.")
    if study.settings["atlas_kind"] == "voxels":
        notes.append("Voxelwise results are compared but not pooled.")
    if len(firsts := Counter(member.visits[0] for member in study.members)) > 1:
        counts = [
            f"{session_title(visit) if visit else 'no session'} for {count}"
            for visit, count in firsts.items()
        ]
        notes.append(f"Subjects differ in the session that was clustered: {', '.join(counts)}.")
    if unlike := [
        f"{person.participant_id} ({label})"
        for person in people
        for label in person.visits
        if person.pooled is not None and label not in person.pooled
    ]:
        notes.append(
            "These scans do not resemble the others, so they have no pooled networks. They may be "
            f"noise or misregistered: {listing(unlike, 30)}."
        )
    return notes


def _add_visit(writer: Writer, study: Study, sums: CohortSums, visit: str) -> dict[str, Any]:
    """Add a visit's mean matrices and networks, named like the template's. Returns its entry."""
    summed = sums.visits[visit]
    example, (pearson, whitened) = summed.example, summed.means()
    writer = writer.named(**({"ses": visit} if visit else {}))
    names = summed.regions["name"].tolist()
    statistic = STATISTICS[study.settings["correlation"]]
    writer.matrix("correlation", pearson, names)
    if study.has_networks:
        writer.named(stat=statistic).matrix("whitened_correlation", whitened, names)
    labels, regions = summed.cohort.networks(), summed.regions
    named = named_for_anatomy(labels, regions, example.entities, sums.networks)
    found = Clustering(labels, block_estimate(pearson, labels))
    writer.named(seg=COHORT).clustering(found, named, regions, example.region_image)
    writer.named(seg=COHORT).matrix("estimate", found.estimate, names)
    return {
        "Label": session_title(visit),
        "Entities": writer.entities,
        "Subjects": summed.n_subjects,
        "SubjectsClustered": summed.cohort.n_subjects,
        "Methods": [COHORT],
        "Recommended": COHORT,
    }


def _add_pooled(writer: Writer, sums: CohortSums, people: Sequence[Contribution]) -> list[str]:
    """Add the whole sessions' pooled networks as a table, and what Python needs for the rest."""
    fits = {
        (own.subject, label): fit for own in people for label, fit in (own.pooled or {}).items()
    }
    if not fits:
        return []
    writer.file("arrays", pooled_archive(sums.first.cohort, sums.networks, fits))
    regions = {column: sums.first.regions[column].tolist() for column in ("index", "name")}
    names, size = np.array([*sums.networks.names, None], object), len(regions["name"])
    if tables := [
        {"participant_id": [person.participant_id] * size, "session": [visit or None] * size}
        | regions
        | {"cluster": from_one(fit["labels"]), "cluster_name": names[fit["labels"]]}
        | {"confidence": fit["confidence"]}
        for person in people
        for label, visit in person.visits.items()
        if (fit := fits.get((person.subject, label)))
    ]:
        writer.named(seg=POOLED).table("nodes", *tables)
    return [POOLED]


def _add_template(writer: Writer, study: Study, sums: CohortSums) -> list[str]:
    cohort, networks = sums.first.cohort, sums.networks
    if cohort.n_subjects < FEWEST_TO_SHARE:
        return [f"No template was written: with under {FEWEST_TO_SHARE} people it would show each."]
    if len(networks.names) < 2:
        return ["No template was written, since the cohort's mean has no separate networks."]
    named = NamedTemplate(
        cohort.shareable_template(), networks.names, networks.colours, study.scans
    )
    about = provenance.common_metadata(study.settings) | {"Subjects": cohort.n_subjects}
    writer.file("template", template_bytes(named, sums.first.regions, about))
    replace(writer, common=about).sidecar("template")
    return []


def _add_reliability(
    writer: Writer, study: Study, everybody: Sequence[Contribution], regions: pd.DataFrame
) -> list[str]:
    """Add the reliability of one scope only: halves of a session agree more than sessions do."""
    for scope in ("between-session", "within-session"):
        people = [person for person in everybody if person.scope == scope]
        if len(people) > 1:
            break
    else:
        return ["Reliability needs two subjects with a retest, so it was not computed."]
    add_individuality(writer, people, add_edge_reliability(writer, study, people, regions))
    if others := len(everybody) - len(people):
        return [f"Reliability is {scope}, without {counted(others, 'subject')} scored otherwise."]
    return []
