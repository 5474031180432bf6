"""Staging the group level's own files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cord_fmri.analysis.group import cohort_tables
from cord_fmri.analysis.group.cohort import STEP, Study
from cord_fmri.analysis.group.cohort_edges import edge_statistics
from cord_fmri.analysis.group.cohort_member import Contribution
from cord_fmri.analysis.group.cohort_networks import stage_networks
from cord_fmri.analysis.group.cohort_sums import CohortSums
from cord_fmri.analysis.group.pooled import POOLED, PooledBatch
from cord_fmri.analysis.subject.network_files import named_for_anatomy
from cord_fmri.clustering.pooling import FEWEST_TO_SHARE
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.scoring.retest import block_estimate
from cord_fmri.errors import counted, listing
from cord_fmri.inputs.names import session_title
from cord_fmri.results import provenance
from cord_fmri.results.schema import STATISTICS
from cord_fmri.results.template_file import NamedTemplate, template_bytes
from cord_fmri.results.writing import Writer


def stage_group(
    staging: Path, study: Study, sums: CohortSums | None, batches: Sequence[PooledBatch]
) -> None:
    """Voxelwise results have no `sums`."""
    writer = Writer(staging, study.entities, provenance.common_metadata(study.settings))
    writer = writer.described(Cohort=study.digest)
    people = [person for batch in batches for person in batch.people]
    scores = pd.concat([batch.scores for batch in batches], ignore_index=True)
    writer.table("scores", scores)
    writer.table("comparisons", cohort_tables.comparisons(scores))
    quality = [
        {"participant_id": person.participant_id, **row}
        for person in people
        for row in person.quality
    ]
    writer.table("quality", pd.DataFrame(quality))
    record: dict[str, Any] = {
        "Subjects": [member.subject for member in study.members],
        "LeftOut": study.left_out,
        "Skipped": {person.subject: person.skipped for person in people if person.skipped},
        "Methods": [POOLED],
        "CommonMethods": [],
        "Sessions": [],
        "Notes": [*study.notes, *_notes(study, sums, people)],
    }
    if sums:
        example = sums.first.example.arrays(study)
        regions = example.regions.assign(coverage=np.nan)
        image = example.region_image()
        record["Sessions"] = [_stage_visit(writer, study, sums, visit) for visit in sums.visits]
        record["Notes"] += _stage_template(writer, sums, regions)
        record["Notes"] += _stage_reliability(writer, study, people, regions)
        record["CommonMethods"] = stage_networks(writer, people, regions, image)
    writer.described(**record).sidecar("group")


def _notes(study: Study, sums: CohortSums | None, people: Sequence[Contribution]) -> list[str]:
    notes = _noise_notes(sums) if sums else ["Voxelwise results are compared but not pooled."]
    if sums and len(study.in_template) < len(study.members):
        notes.append(
            f"The template is that of the first {len(study.in_template):,} subjects, since a large "
            f"cohort's grows {STEP} at a time. Every subject is fitted to it."
        )
    firsts = Counter(member.visits[0] for member in study.members)
    if len(firsts) > 1:
        counts = [
            f"{session_title(visit) if visit else 'no session'} for {count}"
            for visit, count in firsts.items()
        ]
        notes.append(f"Subjects differ in the session that was clustered: {', '.join(counts)}.")
    unlike = [
        f"{person.participant_id} ({label})" for person in people for label in person.unlike_cohort
    ]
    if unlike:
        notes.append(
            "These scans do not resemble the others, so they have no pooled networks. They may be "
            f"noise or misregistered: {listing(unlike, 30)}."
        )
    return notes


def _noise_notes(sums: CohortSums) -> list[str]:
    noise = [
        f"sub-{subject} ({session_title(visit)})"
        for visit, summed in sums.visits.items()
        for subject in summed.noise
    ]
    notes = []
    if noise:
        notes.append(
            "These scans cannot be told from noise. They count in the mean matrices, reliabilities "
            f"and contrasts, but not in the cohort's networks or template: {listing(noise, 30)}."
        )
    if sums.first.n_subjects == 1:
        notes.append("There is only one subject, so nothing was pooled.")
    elif sums.first.cohort.n_subjects < 2:
        notes.append("Pooling needs two subjects whose first session is more than noise.")
    return notes


def _stage_visit(writer: Writer, study: Study, sums: CohortSums, visit: str) -> dict[str, Any]:
    """Its mean matrices and its networks, named like the template's. Returns its entry."""
    summed = sums.visits[visit]
    example, (pearson, whitened) = summed.example.arrays(study), summed.means()
    writer = writer.named(**({"ses": visit} if visit else {}))
    names = summed.example.region_names
    statistic = STATISTICS[study.settings["correlation"]]
    writer.matrix("correlation", pearson, names)
    writer.named(stat=statistic).matrix("whitened_correlation", whitened, names)
    labels, regions = summed.cohort.networks(), example.regions.assign(coverage=np.nan)
    named = named_for_anatomy(labels, regions, example.session.entities, sums.networks)
    found = Clustering(labels, block_estimate(pearson, labels))
    writer.named(seg="cohort").clustering(found, named, regions, example.region_image())
    return {
        "Label": session_title(visit),
        "Entities": writer.entities,
        "Subjects": summed.n_subjects,
        "SubjectsClustered": summed.cohort.n_subjects,
        "Methods": ["cohort"],
        "Recommended": "cohort",
    }


def _stage_template(writer: Writer, sums: CohortSums, regions: pd.DataFrame) -> list[str]:
    cohort, networks = sums.first.cohort, sums.networks
    if cohort.n_subjects < FEWEST_TO_SHARE:
        return [f"No template was written: with under {FEWEST_TO_SHARE} people it would show each."]
    if len(networks.names) < 2:
        return ["No template was written, since the cohort's mean has no separate networks."]
    named = NamedTemplate(cohort.shareable_template(), networks.names, networks.colours)
    about = {key: value for key, value in writer.metadata.items() if key != "Cohort"}
    about["Subjects"] = cohort.n_subjects
    writer.file("template", template_bytes(named, regions, about))
    replace(writer, metadata=about).sidecar("template")
    return []


def _stage_reliability(
    writer: Writer, study: Study, everybody: Sequence[Contribution], regions: pd.DataFrame
) -> list[str]:
    """Halves of a session agree more than two sessions do, so the two kinds are never mixed."""
    for scope in ("between-session", "within-session"):
        people = [person for person in everybody if person.scope == scope]
        if len(people) > 1:
            break
    else:
        return ["Reliability needs two subjects with a retest, so it was not computed."]
    found = edge_statistics(study, people, regions[["x", "y", "z"]].to_numpy(float))
    by_person = cohort_tables.individuality(people)
    writer.table("individuality", by_person)
    writer.table("identity", found.identity)
    table = cohort_tables.reliability_table(by_person, found.measures, len(people), scope)
    writer.table("reliability", table)
    for output, values in (("icc", found.icc), ("qcfc", found.qcfc)):
        if np.isfinite(values).any():
            # Not from_edges, which clips: among few people an ICC can fall below -1.
            matrix = np.full((len(regions),) * 2, np.nan)
            upper = np.triu_indices(len(regions), 1)
            matrix[upper] = matrix.T[upper] = values
            writer.matrix(output, matrix, regions["name"].tolist())
    notes = []
    if others := len(everybody) - len(people):
        notes.append(
            f"Reliability is {scope}, without {counted(others, 'subject')} scored otherwise."
        )
    return notes + _identity_notes(found.identity)


def _identity_notes(identity: pd.DataFrame) -> list[str]:
    meanings = {
        1: "These retests resemble each other's owners more than their own, as swapped labels do",
        0: "These retests resemble someone else's first scan more than their owner's. A wrong "
        "label does that, but so does chance where scans are short",
    }
    notes = []
    for mutual, meaning in meanings.items():
        rows = identity[(identity["flagged"] == 1) & (identity["mutual"] == mutual)]
        names = rows["participant_id"] + " " + rows["retest"] + " (like " + rows["closest"] + ")"
        if len(rows):
            notes.append(f"{meaning}: {listing(names, 30)}.")
    return notes
