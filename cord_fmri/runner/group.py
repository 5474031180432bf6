"""Running the group workflow for one analysis, within the CPUs and memory, and its page."""

from concurrent.futures import Future, ProcessPoolExecutor
from math import ceil
from typing import Any

from cord_fmri.analysis.group.cohort import Study
from cord_fmri.errors import InputError
from cord_fmri.files.stamps import checksum, code_stamp, digest
from cord_fmri.inputs.settings import Settings
from cord_fmri.results.group import GroupResults, current_group_results
from cord_fmri.results.group_publishing import is_whole, published_group, unpublished_group
from cord_fmri.results.output_folder import CACHE
from cord_fmri.results.page_files import is_page_current, write_page
from cord_fmri.runner.events import destination
from cord_fmri.runner.jobs import CONTEXT, become_worker
from cord_fmri.runner.resources import LIBRARIES_MB

SMALLEST_BATCH = 4  # subjects; fewer do not repay the start of a process
# Measured bytes: for each scan, in the tables and in comparing it with the others; for each pair of
# regions, in a fit and in each visit's sums; and for each voxel of a network's probability image.
SCAN_BYTES, FIT_BYTES, VISIT_BYTES, VOXEL_BYTES = 200_000, 480, 96, 12
USUAL_NETWORKS = 20


class _BatchPool(ProcessPoolExecutor):
    """Processes for the jobs of a split task. The steps before and after it run in this process,
    which spares copying the cohort to a worker and loading the compiled kernels in each."""

    def submit(self, work: Any, /, *arguments: Any, **keywords: Any) -> Future[Any]:
        (job,) = arguments
        if job.state_index is not None:
            return super().submit(work, job)
        (done := Future[Any]()).set_result(work(job))
        return done


def run_group(study: Study, cpus: int, megabytes: int) -> GroupResults:
    """Give the published results if they are current. Else compute them, without publishing."""
    earlier = published_group(study.out_dir, study.entities)
    if earlier and is_whole(earlier, study.key, "all" if study.everything else "standard"):
        return earlier
    from cord_fmri.pipeline.group import Group
    from cord_fmri.pipeline.stored import held
    from cord_fmri.pipeline.submit import run_in_memory

    # Several workers need one more process, which waits for them.
    processes = megabytes // _process_megabytes(study, megabytes) - 1
    nprocs = max(1, min(cpus, processes, ceil(len(study.members) / SMALLEST_BATCH)))
    pool = None
    if nprocs > 1:
        pool = _BatchPool(nprocs, CONTEXT, become_worker, (destination(),))
    made = run_in_memory(Group(study=held(study), n_batches=nprocs), study.out_dir / CACHE, pool)
    return unpublished_group(study.out_dir, study.entities, made)


def draw_group_page(settings: Settings, again: bool) -> None:
    """Draw the page, under the group's lock. A current page stays, unless `again`."""
    out_dir = settings.out_dir
    if not (groups := current_group_results(out_dir)):
        raise InputError(f"{out_dir} has no current group results. Run the group level.")
    shown = [group.path("group") for group in groups]
    shown += [each.path("tests", ".json") for group in groups for each in group.contrasts]
    key = digest([checksum(record) for record in shown], code_stamp())
    if again or not is_page_current(out_dir, "group", key, settings.outputs):
        from cord_fmri.report.pages.page import group_page

        files = group_page(groups, settings.outputs == "all")
        write_page(out_dir, "group", files, key, settings.outputs)


def _process_megabytes(study: Study, allowed: int) -> int:
    """The most that one process takes, at any step."""
    scans = sum(max(len(member.visits), 2) for member in study.members)
    visits = len({visit for member in study.members for visit in member.visits})
    data = scans * SCAN_BYTES
    if study.poolable:
        first = study.results(study.members[0]).first
        data += len(first.regions) ** 2 * (FIT_BYTES + visits * VISIT_BYTES)
        if study.has_networks and (image := first.region_image):
            data += VOXEL_BYTES * image.rows.size * (study.settings["n_clusters"] or USUAL_NETWORKS)
    needed = LIBRARIES_MB + data // 2**20
    if needed > allowed:
        raise InputError(
            f"The group level of {study.name} needs about {needed:,} MB of memory, and may use "
            f"{allowed:,} MB. Raise --mem-mb or the job's memory."
        )
    return needed
