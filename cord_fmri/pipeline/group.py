"""The group workflow: sum over the subjects, pool each subject, then summarise."""

from math import ceil
from pathlib import Path

from pydra.compose import python, workflow

from cord_fmri.analysis.group.cohort import STEP, Study
from cord_fmri.analysis.group.cohort_files import stage_group
from cord_fmri.analysis.group.cohort_sums import CohortSums, sum_subjects, total
from cord_fmri.analysis.group.pooled import PooledBatch, pool_subjects
from cord_fmri.pipeline.stored import Stored, store


@python.define
def Sum(study: Stored, batch: int) -> Stored:
    loaded = study.load(Study)
    # Batches of one size make the sums round alike, on any CPUs and with any later subjects.
    return store(sum_subjects(loaded, loaded.batch(batch, STEP)) if loaded.poolable else {})


@python.define
def Total(study: Stored, sums: list[Stored]) -> Stored:
    loaded = study.load(Study)
    return store(total(loaded, (part.load(dict) for part in sums)) if loaded.poolable else None)


@python.define
def Pool(study: Stored, sums: Stored, batch: int, size: int) -> Stored:
    loaded = study.load(Study)
    cohort = sums.load(CohortSums) if loaded.poolable else None
    return store(pool_subjects(loaded, loaded.batch(batch, size), cohort))


@python.define
def Summarise(study: Stored, sums: Stored, batches: list[Stored], staging: Path) -> Path:
    loaded = study.load(Study)
    cohort = sums.load(CohortSums) if loaded.poolable else None
    stage_group(staging, loaded, cohort, [batch.load(PooledBatch) for batch in batches])
    return staging


@workflow.define
def Group(study: Stored, n_subjects: int, pool_size: int, staging: Path) -> Path:
    summing = Sum(study=study).split(batch=list(range(ceil(n_subjects / STEP))))
    sums = workflow.add(Total(study=study, sums=workflow.add(summing.combine("batch")).out)).out
    batches = list(range(ceil(n_subjects / pool_size)))
    pooling = Pool(study=study, sums=sums, size=pool_size).split(batch=batches)
    pooled = workflow.add(pooling.combine("batch")).out
    staged: Path = workflow.add(
        Summarise(study=study, sums=sums, batches=pooled, staging=staging)
    ).out
    return staged
