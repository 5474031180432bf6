"""Each subject's pooled networks: their fit against the template of the other subjects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.cohort import Member, Study
from cord_fmri.analysis.group.cohort_member import Contribution, own_contribution
from cord_fmri.analysis.group.cohort_sums import CohortSums
from cord_fmri.analysis.group.shared_measures import SharedMeasures
from cord_fmri.analysis.methods import POOLED
from cord_fmri.analysis.subject.arrays import SessionArrays
from cord_fmri.analysis.subject.measures import network_measures
from cord_fmri.analysis.subject.network_files import MEASURES, NetworkTables, crossed_halves
from cord_fmri.analysis.subject.scores import TableRow, method_rows, row, unscored_row
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.scoring import Baselines
from cord_fmri.clustering.template import Template, fit_template
from cord_fmri.results.pooled import effective_size, stable_estimate


@dataclass(frozen=True)
class PooledBatch:
    people: list[Contribution]
    scores: pd.DataFrame


def pool_subjects(study: Study, members: Sequence[Member], sums: CohortSums | None) -> PooledBatch:
    """Gather each member's part in the group's tables. Voxelwise results have no `sums`."""
    people, rows, shared = [], [], sums and SharedMeasures(sums)
    for member in members:
        results = study.results(member)
        arrays = {own.label: SessionArrays(own) for own in results.samples} if sums else {}
        person = own_contribution(results, member, arrays)
        if shared:
            person.networks |= shared.of({label: arrays[label] for label in person.visits})
        scores: list[TableRow] = results.scores.to_dict("records")  # type: ignore[assignment]
        if sums and study.has_networks:
            # Only first sessions are in the cohort, so no retest shapes anybody's fit.
            first = arrays[person.first]
            own = first.pearson, None, effective_size(first.session)
            if (others := sums.first.cohort.template(without=own)).n_subjects:
                fits = _pool(person, arrays, others, sums.networks.names)
                scores += _scores(person, arrays, fits, others, scores, study)
        people.append(person)
        rows += [{"participant_id": person.participant_id, **row} for row in scores]
    return PooledBatch(people, pd.DataFrame(rows))


def _pool(
    person: Contribution, arrays: dict[str, SessionArrays], others: Template, names: list[str]
) -> dict[str, Clustering]:
    """Fit each session, add those that resemble the template to `person`, and return them."""
    fits, person.pooled = {}, {}
    for label, own in arrays.items():
        session, whole = own.session, label in person.visits
        halves = own.half_profiles if whole else None
        size, stable = effective_size(session), stable_estimate(session)
        fit = fit_template(own.pearson, others, size, stable, half_profiles=halves)
        if not fit.details["Resembles"]:
            continue
        fits[label], person.labels[POOLED, label] = fit, fit.labels
        person.pooled[label] = kept = {
            "labels": fit.labels.astype(np.int32),
            "confidence": fit.confidence,
            "Borrowed": fit.weight,
            "Resemblance": fit.details["Resemblance"],
            "OtherSubjects": others.n_subjects,
        }
        if whole:
            splits = crossed_halves(own.halves, others, own.half_profiles)
            kept |= vars(network_measures(splits, len(names)))
            kept["size"] = np.bincount(fit.labels[fit.labels >= 0], minlength=len(names))
            measures = np.column_stack([kept[name] for name in MEASURES])
            person.networks[POOLED, label] = NetworkTables(names, measures, kept["matrix"])
    return fits


def _scores(
    person: Contribution,
    arrays: dict[str, SessionArrays],
    fits: dict[str, Clustering],
    others: Template,
    own_rows: list[TableRow],
    study: Study,
) -> list[TableRow]:
    """Each new row takes its sessions' labels and quality figures from one of `own_rows`."""
    clustered, *retests = person.scored
    if (fit := fits.get(clustered)) is None:
        return []
    if not retests:
        return [own_rows[0] | unscored_row(POOLED, fit.labels)]
    rows = []
    for retest in retests:
        matrices = arrays[clustered].pearson, arrays[retest].pearson
        baselines = Baselines(*matrices, seed=study.settings["random_seed"])
        added = method_rows(POOLED, fit, fits.get(retest), baselines)
        added.append(row(f"fixed-{POOLED}", baselines.atlas(others.labels), "denoised", POOLED))
        context = next(own for own in own_rows if own["retest"] == retest)
        rows += [context | found for found in added]
    return rows
