"""The group workflow: sum over the subjects, pool each subject, then summarise."""

from itertools import pairwise

from pydra.compose import python, workflow

from cord_fmri.analysis.group.cohort import Study
from cord_fmri.analysis.group.contribution import contribution
from cord_fmri.analysis.group.files import group_files
from cord_fmri.analysis.group.sums import CohortSums, cohort_sums
from cord_fmri.pipeline.stored import Stored, store


@python.define
def Sum(study: Stored) -> Stored:
    loaded = study.load(Study)
    return store(cohort_sums(loaded) if loaded.poolable else None)


@python.define
def Pool(study: Stored, sums: Stored, batch: tuple[int, int]) -> Stored:
    loaded = study.load(Study)
    cohort = sums.load(CohortSums) if loaded.poolable else None
    return store([contribution(loaded, member, cohort) for member in loaded.members[slice(*batch)]])


@python.define
def Summarise(study: Stored, sums: Stored, batches: list[Stored]) -> Stored:
    loaded, people = study.load(Study), [each for batch in batches for each in batch.load(list)]
    return store(group_files(loaded, sums.load(CohortSums) if loaded.poolable else None, people))


@workflow.define(outputs=["files"])
def Group(study: Stored, n_batches: int) -> Stored:
    """Give the content of the group's files."""
    count = len(study.load(Study).members)
    ends = [count * batch // n_batches for batch in range(n_batches + 1)]
    sums = workflow.add(Sum(study=study)).out
    pooling = Pool(study=study, sums=sums).split(batch=list(pairwise(ends)))
    pooled = workflow.add(pooling.combine("batch")).out
    made: Stored = workflow.add(Summarise(study=study, sums=sums, batches=pooled)).out
    return made
