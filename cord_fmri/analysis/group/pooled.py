"""Each subject's pooled networks: their fit against the template of the other subjects."""

import numpy as np

from cord_fmri.analysis.group.cohort import Member, Study
from cord_fmri.analysis.group.contribution import (
    Contribution,
    add_own_networks,
    half_matrices,
    measured,
)
from cord_fmri.analysis.group.sums import CohortSums
from cord_fmri.analysis.methods import POOLED
from cord_fmri.analysis.subject.observations import crossed_halves
from cord_fmri.analysis.subject.scores import method_rows, row, unscored_row
from cord_fmri.clustering.arrays import Floats
from cord_fmri.clustering.matrices.missing import submatrix, usable
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.scoring import Baselines
from cord_fmri.clustering.template import Template, fit_template
from cord_fmri.clustering.template.networks import profiles
from cord_fmri.results.pooled import effective_size, stable_estimate
from cord_fmri.results.subject import Results


def contribution(study: Study, member: Member, sums: CohortSums | None) -> Contribution:
    """Gather a member's part in the group's tables. Voxels and maps have no `sums`."""
    results = study.results(member)
    person = Contribution.of(results, member)
    if sums is None:
        return person
    for session in results.samples:
        add_own_networks(person, session, sums)
    if study.has_networks:
        # Only first sessions are in the cohort, so no retest shapes anybody's fit.
        own = results.first.pearson(), None, effective_size(results.first)
        if (others := sums.first.cohort.template(without=own)).n_subjects:
            fits = _pool(person, results, others, sums.networks.names)
            _score(person, results, fits, others)
    return person


def _pool(
    person: Contribution, results: Results, others: Template, names: list[str]
) -> dict[str, Clustering]:
    """Fit each session, add those that resemble the template to `person`, and return them."""
    fits, person.pooled = {}, {}
    known: list[tuple[Floats, Floats]] = []
    for session in results.samples:
        label, pearson = session.label, session.pearson()
        halves = half_matrices(session) if label in person.visits else None
        of_halves = None if halves is None else np.array([_profiles(R, known) for R in halves])
        given = effective_size(session), stable_estimate(session)
        own = _profiles(pearson, known)
        fit = fit_template(pearson, others, *given, profiles=own, half_profiles=of_halves)
        if not fit.details["Resembles"]:
            continue
        fits[label], person.labels[POOLED, label] = fit, fit.labels
        person.pooled[label] = {
            "labels": fit.labels.astype(np.int32),
            "confidence": fit.confidence,
            "Borrowed": fit.weight,
            "Resemblance": fit.details["Resemblance"],
            "OtherSubjects": others.n_subjects,
        }
        if halves is not None and of_halves is not None:
            splits = crossed_halves(halves, others, of_halves)
            person.networks[POOLED, label], measures = measured(names, fit.labels, splits)
            person.pooled[label] |= measures
    return fits


def _profiles(pearson: Floats, known: list[tuple[Floats, Floats]]) -> Floats:
    """Work out a matrix's profiles, which take most of a fit's time, unless they are `known`.

    The parts of a lone run that was cleaned elsewhere are its halves, in single precision.
    """
    present = submatrix(pearson, usable(pearson))
    for matrix, found in known:
        if matrix.shape == present.shape and np.abs(matrix - present).max() < 1e-6:
            return found
    known.append((present, profiles(present)))
    return known[-1][1]


def _score(
    person: Contribution, results: Results, fits: dict[str, Clustering], others: Template
) -> None:
    """Add rows of scores, with the sessions' labels and quality figures of the person's own."""
    if (fit := fits.get(results.clustered.label)) is None:
        return
    if not results.retests:
        person.scores.append(person.scores[0] | unscored_row(POOLED, fit.labels))
    for retest in results.retests:
        matrices = results.clustered.pearson(), retest.pearson()
        baselines = Baselines(*matrices, seed=results.settings["random_seed"])
        added = method_rows(POOLED, fit, fits.get(retest.label), baselines)
        added.append(row(f"fixed-{POOLED}", baselines.atlas(others.labels), "denoised", POOLED))
        context = next(own for own in person.scores if own["retest"] == retest.label)
        person.scores += [context | found for found in added]
