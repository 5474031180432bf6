"""The group workflow: sum over the subjects, pool each subject, then summarise."""

from dataclasses import dataclass
from math import ceil

from pydra.compose import python, workflow

from cord_fmri.analysis.group.cohort import Study
from cord_fmri.analysis.group.cohort_files import group_files
from cord_fmri.analysis.group.cohort_sums import CohortSums, cohort_sums
from cord_fmri.analysis.group.pooled import PooledBatch, pool_subjects
from cord_fmri.files.atomic import Files
from cord_fmri.pipeline.stored import Stored, store


@dataclass(frozen=True)
class GroupFiles:
    """A wrapper, since Pydra would search a plain dictionary for paths, byte by byte."""

    files: Files


@python.define
def Sum(study: Stored) -> Stored:
    loaded = study.load(Study)
    return store(cohort_sums(loaded) if loaded.poolable else None)


@python.define
def Pool(study: Stored, sums: Stored, batch: int, size: int) -> Stored:
    loaded = study.load(Study)
    cohort = sums.load(CohortSums) if loaded.poolable else None
    return store(pool_subjects(loaded, loaded.batch(batch, size), cohort))


@python.define
def Summarise(study: Stored, sums: Stored, batches: list[Stored]) -> GroupFiles:
    loaded = study.load(Study)
    cohort = sums.load(CohortSums) if loaded.poolable else None
    return GroupFiles(group_files(loaded, cohort, [batch.load(PooledBatch) for batch in batches]))


@workflow.define
def Group(study: Stored, n_subjects: int, pool_size: int) -> GroupFiles:
    """Give the content of the group's files."""
    sums = workflow.add(Sum(study=study)).out
    batches = list(range(ceil(n_subjects / pool_size)))
    pooling = Pool(study=study, sums=sums, size=pool_size).split(batch=batches)
    pooled = workflow.add(pooling.combine("batch")).out
    made: GroupFiles = workflow.add(Summarise(study=study, sums=sums, batches=pooled)).out
    return made
