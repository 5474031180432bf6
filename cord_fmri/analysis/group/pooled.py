"""Each subject's `seg-pooled` results: their fit against the template of the other subjects."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from cord_fmri.analysis.group.cohort import Member, Study
from cord_fmri.analysis.group.cohort_baselines import CachedBaselines
from cord_fmri.analysis.group.cohort_member import Contribution, own_contribution, own_scores
from cord_fmri.analysis.group.cohort_sums import CohortSums
from cord_fmri.analysis.group.pooled_cache import Additions, keep_additions, recall_additions
from cord_fmri.analysis.subject.agreement_tables import agreement_tables
from cord_fmri.analysis.subject.arrays import SessionArrays, subject_arrays
from cord_fmri.analysis.subject.network_files import crossed_halves, stage_measures
from cord_fmri.analysis.subject.scores import TableRow, method_rows, row, unscored_row
from cord_fmri.clustering.arrays import Floats
from cord_fmri.clustering.matrices.missing import spread_matrix, submatrix, usable
from cord_fmri.clustering.matrices.semidefinite import semidefinite
from cord_fmri.clustering.result import Clustering
from cord_fmri.clustering.template import Template, fit_template
from cord_fmri.files.writing import table_bytes
from cord_fmri.results import provenance
from cord_fmri.results.group_publishing import remove_additions
from cord_fmri.results.ledger import Ledger
from cord_fmri.results.ledger_parts import ADDED
from cord_fmri.results.locks import locked
from cord_fmri.results.palette import NamedLabels
from cord_fmri.results.subject import Results
from cord_fmri.results.writing import Writer

POOLED = "pooled"


@dataclass(frozen=True)
class PooledBatch:
    people: list[Contribution]
    scores: pd.DataFrame


def pool_subjects(study: Study, members: Sequence[Member], sums: CohortSums | None) -> PooledBatch:
    """Add the pooled files and rows to each subject's own. Voxelwise results have no `sums`."""
    people, rows = [], []
    for member in members:
        with locked(study.out_dir, member.subject) as staging:
            person, scores = _pool_subject(staging, study, member, sums)
        people.append(person)
        rows += [{"participant_id": person.participant_id, **row} for row in scores]
    return PooledBatch(people, pd.DataFrame(rows))


def _pool_subject(
    staging: Path, study: Study, member: Member, sums: CohortSums | None
) -> tuple[Contribution, list[TableRow]]:
    results = study.results(member)
    arrays = {own.session.label: own for own in subject_arrays(results)} if sums else {}
    person, scores = own_contribution(results, member, arrays), own_scores(results)
    ledger, part = Ledger(study.out_dir, person.participant_id), study.name + ADDED
    if added := _still_in_place(study, member, results, ledger):
        ledger.keys[part] = study.digest
        ledger.save()
    else:
        remove_additions(ledger, study.name)
        if sums and (others := _template_of_others(study, member, sums, arrays[person.first])):
            pooled = _PooledSubject(study, member, person, arrays, others, sums.networks)
            added = pooled.additions(staging, results, scores)
        ledger.publish(part, staging, study.digest)
        if added is None:
            return person, scores
        ledger.rewrite_all(dict(_extended(results, *entry) for entry in added.lines.items()))
        if study.is_large:
            keep_additions(study, member, added)
    person.unlike_cohort = [label for label in person.visits if label not in added.labels]
    person.labels |= {(POOLED, label): labels for label, labels in added.labels.items()}
    person.networks |= {(POOLED, label): tables for label, tables in added.networks.items()}
    return person, scores + added.scores


def _still_in_place(
    study: Study, member: Member, results: Results, ledger: Ledger
) -> Additions | None:
    """What an earlier run added from the same template, if all its files and rows are there."""
    files = ledger.parts.get(study.name + ADDED)
    if files is None or (added := recall_additions(study, member)) is None:
        return None
    tables = ((results.path(output), lines.encode()) for output, lines in added.lines.items())
    has_rows = all(path.read_bytes().endswith(lines) for path, lines in tables)
    return added if has_rows and not ledger.changed(files) else None


def _template_of_others(
    study: Study, member: Member, sums: CohortSums, first: SessionArrays
) -> Template | None:
    """Only first sessions are in the cohort, so no retest shapes anybody's fit."""
    if member in study.in_template:
        others = sums.first.cohort.template((first.pearson, None, first.n_effective))
    else:
        others = sums.first.cohort.template_for_newcomer()
    return others if others.n_subjects else None


@dataclass(frozen=True)
class _PooledSubject:
    """Sessions go by their labels."""

    study: Study
    member: Member
    person: Contribution
    arrays: dict[str, SessionArrays]
    others: Template
    networks: NamedLabels

    @cached_property
    def fits(self) -> dict[str, Clustering]:
        """Of those sessions that resemble the template."""
        fits = {label: _fit(own, self.others) for label, own in self.arrays.items()}
        return {label: fit for label, fit in fits.items() if fit.details["Resembles"]}

    def additions(self, staging: Path, results: Results, own_rows: list[TableRow]) -> Additions:
        """Stage the files, and return the rest."""
        labels, networks = {label: fit.labels for label, fit in self.fits.items()}, {}
        for label, fit in self.fits.items():
            own, named = self.arrays[label], self._named(label)
            writer = self._writer(staging, label)
            writer.clustering(fit, named, own.regions, own.region_image())
            if label in self.person.visits:
                splits = crossed_halves(own.halves, self.others, own.half_profiles)
                networks[label] = stage_measures(writer, named, splits, own.regions)
        if self.person.scored[0] not in self.fits:
            return Additions(labels, networks)
        scores = self._scores(own_rows)
        tables = {"reproducibility": [pd.DataFrame(scores, dtype=object)], **self._agreement()}
        lines = {output: _lines(results.path(output), tables[output]) for output in tables}
        return Additions(labels, networks, scores, lines)

    def _scores(self, own_rows: list[TableRow]) -> list[TableRow]:
        """Each new row takes its sessions' labels and quality figures from one of `own_rows`."""
        clustered, *retests = self.person.scored
        fit, R = self.fits[clustered], self.arrays[clustered].pearson
        if not retests:
            return [own_rows[0] | unscored_row(POOLED, fit.labels)]
        estimates, rows = _plain_estimates(R, self.others), []
        for place, retest in enumerate(retests):
            later = self.arrays[retest].pearson
            baselines = CachedBaselines(R, later, self.study, self.member, place)
            added = method_rows(POOLED, fit, self.fits.get(retest), baselines)
            fixed = baselines.atlas(self.others.labels)
            added.append(row("fixed-pooled", fixed, "denoised", POOLED))
            for name, estimate in estimates.items():
                added.append(row(name, baselines.scorer.score(estimate), "denoised"))
            context = next(own for own in own_rows if own["retest"] == retest)
            rows += [context | found for found in added]
        return rows

    def _agreement(self) -> dict[str, list[pd.DataFrame]]:
        """The rows for the "dice" and "agreement" tables, from each retest."""
        clustered, *retests = self.person.scored
        first, regions = self._named(clustered), self.arrays[clustered].regions
        tables = defaultdict(list)
        for retest in (label for label in retests if label in self.fits):
            found = agreement_tables(POOLED, retest, first, self._named(retest), regions)
            for output, table in found.items():
                tables[output].append(table)
        return tables

    def _named(self, label: str) -> NamedLabels:
        return replace(self.networks, labels=self.fits[label].labels)

    def _writer(self, staging: Path, label: str) -> Writer:
        study, session = self.study, self.arrays[label].session
        matrices = session.path("correlation"), session.path("estimate", seg="stable")
        writer = Writer(staging, session.entities, provenance.common_metadata(study.settings))
        return writer.named(seg=POOLED).described(
            Cohort=study.template_digest,
            OtherSubjects=self.others.n_subjects,
            Sample=label,
            Sources=[f"bids::{path.relative_to(study.out_dir).as_posix()}" for path in matrices],
            Borrowed=self.fits[label].weight,
        )


def _fit(own: SessionArrays, others: Template) -> Clustering:
    halves = None if own.session.whole else own.half_profiles
    return fit_template(
        own.pearson,
        others,
        own.n_effective,
        own.stable(),
        profiles=own.profiles(),
        half_profiles=halves,
    )


def _plain_estimates(R: Floats, others: Template) -> dict[str, Floats]:
    """What the cohort offers without any networks: the others' mean, and half of it with half R."""
    assert others.matrix is not None
    kept = usable(R)
    mean = np.where(np.isfinite(others.matrix), others.matrix, R)
    estimates = {"others-mean": mean, "blend": (mean + R) / 2}
    return {
        name: spread_matrix(semidefinite(submatrix(estimate, kept)), kept)
        for name, estimate in estimates.items()
    }


def _lines(path: Path, tables: list[pd.DataFrame]) -> str:
    """The tables' rows, with the columns of the file that they will extend."""
    columns = path.read_bytes().partition(b"\n")[0].decode().split("\t")
    return "".join(table_bytes(table[columns], header=False).decode() for table in tables)


def _extended(results: Results, output: str, lines: str) -> tuple[str, bytes]:
    """A table's name and new content. Its own rows stay as they are, so ours can be taken out."""
    path = results.path(output)
    return path.relative_to(results.out_dir).as_posix(), path.read_bytes() + lines.encode()
