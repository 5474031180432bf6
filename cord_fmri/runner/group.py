"""Running the group workflow for one analysis, within the CPUs and memory."""

from functools import partial
from math import ceil

from cord_fmri.analysis.group.cohort import Study
from cord_fmri.analysis.group.cohort_edges import EDGES_AT_ONCE, PAIRS_AT_ONCE
from cord_fmri.analysis.subject.arrays import session_arrays
from cord_fmri.errors import InputError
from cord_fmri.files.stamps import digest
from cord_fmri.results.group_publishing import begin_group, group_lock, publish_group
from cord_fmri.results.ledger import Ledger
from cord_fmri.results.locks import GROUP
from cord_fmri.results.records import group_record
from cord_fmri.runner.resources import LIBRARIES_MB

# A Pydra task costs as much as pooling several subjects, so batches are large.
POOL_BATCH, SMALLEST_POOL_BATCH = 100, 4
# Measured: copies of a regions x regions matrix in a fit, and in each visit's sums.
MATRIX_COPIES, VISIT_COPIES = 60, 12
# Bytes for a scan's rows in the tables, and for a region of it; for an entry of scans x edges, of
# scans x scans, and of networks x voxels.
TABLE_BYTES, LABEL_BYTES, EDGE_BYTES, PAIR_BYTES, MAP_BYTES = 70_000, 50, 12, 48, 12
USUAL_NETWORKS = 20


def run_group(study: Study, cpus: int, megabytes: int) -> bool:
    """Returns False if the results that are there are current, and so nothing was done."""
    key = digest(study.fingerprint, study.left_out)
    with group_lock(study.out_dir) as staging:
        if _is_current(study, key):
            return False
        from cord_fmri.pipeline.group import Group
        from cord_fmri.runner.workflows import run_workflow

        # Several workers need one more process, which waits for them.
        processes = megabytes // _process_megabytes(study, megabytes) - 1
        subjects = [member.subject for member in study.members]
        begin_group(study.out_dir, study.name, study.template_fingerprint, subjects)
        study.check_unchanged(*study.members)
        count = len(study.members)
        nprocs = max(1, min(cpus, processes, ceil(count / SMALLEST_POOL_BATCH)))
        rounds = ceil(count / (nprocs * POOL_BATCH))
        size = ceil(count / (nprocs * rounds))
        workflow = partial(Group, n_subjects=count, pool_size=size, staging=staging)
        run_workflow(lambda given: workflow(study=given), study, study.work_dir, GROUP, nprocs)
        in_template = [member.subject for member in study.template_members]
        lasting = [study.template_fingerprint, *in_template]
        publish_group(study.out_dir, study.name, staging, key, lasting if study.is_large else [])
    return True


def _is_current(study: Study, key: str) -> bool:
    record = group_record(study.out_dir, study.name)
    ledger = Ledger(study.out_dir, "group")
    return record.exists() and ledger.is_current(study.name, key) and study.additions_are_whole()


def _process_megabytes(study: Study, allowed: int) -> int:
    """The most that one process takes, at any step."""
    needed = LIBRARIES_MB + _data_bytes(study) // 2**20
    if needed > allowed:
        raise InputError(
            f"The group level of {study.name} needs about {needed:,} MB of memory, and may use "
            f"{allowed:,} MB. Raise --mem-mb or the job's memory."
        )
    return needed


def _data_bytes(study: Study) -> int:
    scans = sum(max(len(member.visits), 2) for member in study.members)
    if not study.poolable:
        return scans * TABLE_BYTES
    example = session_arrays(study.results(study.members[0]).first)
    regions, image = len(example.region_names()), example.region_image()
    visits = len({visit for member in study.members for visit in member.visits})
    held = scans * (TABLE_BYTES + LABEL_BYTES * regions) + 8 * VISIT_COPIES * visits * regions**2
    # One after the other: fitting, comparing all scans, and the probability maps.
    fitting = 8 * MATRIX_COPIES * regions**2
    comparing = EDGE_BYTES * min(scans * regions**2 // 2, EDGES_AT_ONCE)
    comparing += PAIR_BYTES * min(scans**2, PAIRS_AT_ONCE)
    networks = study.settings["n_clusters"] or USUAL_NETWORKS
    return held + max(fitting, comparing, MAP_BYTES * networks * image.rows.size if image else 0)
