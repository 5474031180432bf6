"""What each subject contributes to the group's tables: scores, measures and pooled networks."""

from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from cord_fmri.analysis.group.cohort import Member, Study
from cord_fmri.analysis.group.sums import CohortSums
from cord_fmri.analysis.methods import POOLED
from cord_fmri.analysis.subject.measures import network_measures
from cord_fmri.analysis.subject.observations import crossed_halves, halves
from cord_fmri.analysis.subject.scores import TableRow, method_rows, row, unscored_row
from cord_fmri.clustering.arrays import Floats, Integers
from cord_fmri.clustering.matrices.missing import submatrix, usable
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.scoring import Baselines
from cord_fmri.clustering.template import Template, fit_template
from cord_fmri.clustering.template.networks import profiles
from cord_fmri.results.pooled import PooledFit, effective_size, stable_estimate
from cord_fmri.results.session import SessionResults

MEASURES = ["size", "within", "between", "segregation"]
T = TypeVar("T")


class Measured(NamedTuple):
    """One session's measures of networks that are the same in everybody."""

    names: list[str]
    values: Floats  # a row a network: its measures, then its connectivity with each network


@dataclass
class Contribution:
    """One subject's part. Sessions, and the parts of a lone session, go by their labels."""

    subject: str
    scope: str
    visits: dict[str, str]  # of each whole session
    scored: list[str]  # what was clustered, then its retests
    motion: float | None  # the mean FD of what was clustered
    skipped: dict[str, str]  # runs and sessions, with the reason
    unscored: list[str]  # methods whose template the person's own scans helped to make
    scores: list[TableRow]
    pooled: dict[str, PooledFit] | None = None  # of the sessions that resemble the cohort
    # By method and session.
    labels: dict[tuple[str, str], Integers] = field(default_factory=dict)
    networks: dict[tuple[str, str], Measured] = field(default_factory=dict)

    @property
    def participant_id(self) -> str:
        return f"sub-{self.subject}"

    @property
    def first(self) -> str:
        return next(iter(self.visits))

    def retested(self, found: dict[tuple[str, str], T], method: str) -> tuple[T, T] | None:
        """What `labels` or `networks` has of the clustered session and its first retest."""
        pair = [found[method, label] for label in self.scored[:2] if (method, label) in found]
        return (pair[0], pair[1]) if len(pair) == 2 and method not in self.unscored else None


@dataclass(frozen=True)
class _Scan:
    """A session's Pearson matrices, over all regions, with NaN for the unusable."""

    session: SessionResults

    @cached_property
    def pearson(self) -> Floats:
        return self.session.pearson()

    @cached_property
    def halves(self) -> Floats:
        kept = usable(self.pearson)
        return halves(self.session.timeseries().to_numpy()[:, kept], kept)


def contribution(study: Study, member: Member, sums: CohortSums | None) -> Contribution:
    """Gather a member's part in the group's tables. Voxels and maps have no `sums`."""
    results = study.results(member)
    person = Contribution(
        member.subject,
        results.record["Scope"],
        dict(zip((session.label for session in results.sessions), member.visits, strict=True)),
        [session.label for session in (results.clustered, *results.retests)],
        results.clustered.quality.get("mean_fd"),
        results.record["Skipped"],
        results.record.get("UnscoredMethods", []),
        results._score_rows,
    )
    if sums is None:
        return person
    scans = {session.label: _Scan(session) for session in results.samples}
    for scan in scans.values():
        _add_own_networks(person, scan, sums)
    if study.has_networks:
        # Only first sessions are in the cohort, so no retest shapes anybody's fit.
        own = scans[person.first].pearson, None, effective_size(results.first)
        if (others := sums.first.cohort.template(without=own)).n_subjects:
            fits = _add_pooled(person, scans, others, sums.networks.names)
            _add_scores(person, scans, fits, others, study.settings["random_seed"])
    return person


def _add_own_networks(person: Contribution, scan: _Scan, sums: CohortSums) -> None:
    """Add a session's labels, and measures that mean the same whichever regions it lacks."""
    session, label, coverage = scan.session, scan.session.label, sums.coverage
    if label in person.visits and sums.fixed.names:
        labels = coverage.shared(sums.fixed.labels)
        splits = [(labels, coverage.filled(scan.pearson))]
        person.networks[sums.fixed_method, label] = _measured(sums.fixed.names, labels, splits)[0]
    for method in session.methods:
        if label in (person.first, *person.scored[:2]):
            person.labels[method, label] = session.labels(method)
        if session.has("networks", seg=method):
            person.networks[method, label] = _own_measures(scan, method, sums)


def _own_measures(scan: _Scan, method: str, sums: CohortSums) -> Measured:
    """Read the subject's measures, or take them again if the cohort's scans differ in regions."""
    session, coverage = scan.session, sums.coverage
    rows = session._rows("networks", seg=method)
    names = [network["cluster_name"] for network in rows]
    has_gaps = np.any((coverage.lacking > 0) & (coverage.lacking < 1))
    if not (has_gaps and session.has("half_labels", seg=method)):
        measures = [[network[name] for name in MEASURES] for network in rows]
        return Measured(names, np.hstack([measures, session.array("network_matrix", seg=method)]))
    gaps, by_half = ~usable(scan.pearson), session.array("half_labels", seg=method).astype(np.int64)
    splits = [
        (coverage.placed(labels, gaps), coverage.filled(other_half))
        for labels, other_half in zip(by_half, scan.halves[::-1], strict=True)
    ]
    return _measured(names, coverage.placed(session.labels(method), gaps), splits)[0]


def _measured(
    names: list[str], labels: Integers, splits: list[tuple[Integers, Floats]]
) -> tuple[Measured, dict[str, Floats]]:
    """Measure networks on (labels, matrix) pairs. Also returns all of `network_measures`."""
    found = vars(network_measures(splits, len(names)))
    columns = found | {"size": np.bincount(labels[labels >= 0], minlength=len(names))}
    values = np.column_stack([columns[name] for name in (*MEASURES, "matrix")])
    return Measured(names, values), found


def _add_pooled(
    person: Contribution, scans: dict[str, _Scan], others: Template, names: list[str]
) -> dict[str, Clustering]:
    """Fit each session, add those that resemble the template to `person`, and return them."""
    fits, person.pooled, latest = {}, {}, deque[tuple[Floats, Floats]](maxlen=2)
    for label, scan in scans.items():
        own, of_halves = _profiles(scan.pearson, latest), None
        if label in person.visits:
            of_halves = np.array([_profiles(half, latest) for half in scan.halves])
        given = effective_size(scan.session), stable_estimate(scan.session)
        fit = fit_template(scan.pearson, others, *given, profiles=own, half_profiles=of_halves)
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
        if of_halves is not None:
            splits = crossed_halves(scan.halves, others, of_halves)
            person.networks[POOLED, label], measures = _measured(names, fit.labels, splits)
            person.pooled[label] |= measures
    return fits


def _profiles(pearson: Floats, latest: deque[tuple[Floats, Floats]]) -> Floats:
    """Work out a matrix's profiles, which take most of a fit's time, unless `latest` has them.

    If a lone run was cleaned elsewhere, its parts' matrices equal its halves', but for rounding.
    """
    present = submatrix(pearson, usable(pearson))
    for matrix, found in latest:
        if matrix.shape == present.shape and np.abs(matrix - present).max() < 1e-6:
            return found
    latest.append((present, found := profiles(present)))
    return found


def _add_scores(
    person: Contribution,
    scans: dict[str, _Scan],
    fits: dict[str, Clustering],
    others: Template,
    seed: int,
) -> None:
    """Score the pooled fit. Its rows take their sessions and quality from the person's own."""
    clustered, *retests = person.scored
    if (fit := fits.get(clustered)) is None:
        return
    if not retests:
        person.scores.append(person.scores[0] | unscored_row(POOLED, fit.labels))
    for retest in retests:
        baselines = Baselines(scans[clustered].pearson, scans[retest].pearson, seed=seed)
        added = method_rows(POOLED, fit, fits.get(retest), baselines)
        added.append(row(f"fixed-{POOLED}", baselines.atlas(others.labels), "denoised", POOLED))
        context = next(own for own in person.scores if own["retest"] == retest)
        person.scores += [context | found for found in added]
