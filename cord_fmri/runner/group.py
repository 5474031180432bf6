"""Running the group workflow for one analysis, within the CPUs and memory, and its page."""

from concurrent.futures import ProcessPoolExecutor
from math import ceil

from cord_fmri.analysis.group.cohort import Study
from cord_fmri.analysis.group.cohort_edges import EDGES_AT_ONCE, PAIRS_AT_ONCE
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

# A Pydra task costs as much as pooling several subjects, so batches are large.
POOL_BATCH, SMALLEST_POOL_BATCH = 100, 4
# Measured: copies of a regions x regions matrix in a fit, and in each visit's sums.
MATRIX_COPIES, VISIT_COPIES = 60, 12
# Bytes for a scan's rows in the tables, and for a region of it; for an entry of scans x edges, of
# scans x scans, and of networks x voxels.
TABLE_BYTES, LABEL_BYTES, EDGE_BYTES, PAIR_BYTES, MAP_BYTES = 70_000, 50, 12, 48, 12
USUAL_NETWORKS = 20


def run_group(study: Study, cpus: int, megabytes: int) -> GroupResults:
    """Give the results that are in place, if they are these very ones; else unpublished ones."""
    earlier = published_group(study.out_dir, study.entities)
    if earlier and is_whole(earlier, study.key, "all" if study.everything else "standard"):
        return earlier
    from cord_fmri.pipeline.group import Group
    from cord_fmri.pipeline.stored import held
    from cord_fmri.pipeline.submit import run_in_memory

    # Several workers need one more process, which waits for them.
    processes = megabytes // _process_megabytes(study, megabytes) - 1
    count = len(study.members)
    nprocs = max(1, min(cpus, processes, ceil(count / SMALLEST_POOL_BATCH)))
    rounds = ceil(count / (nprocs * POOL_BATCH))
    workflow = Group(study=held(study), n_subjects=count, pool_size=ceil(count / (nprocs * rounds)))
    pool = None
    if nprocs > 1:
        pool = ProcessPoolExecutor(nprocs, CONTEXT, become_worker, (destination(),))
    made = run_in_memory(workflow, study.out_dir / CACHE, pool)
    return unpublished_group(study.out_dir, study.entities, made.out.files)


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
    example = study.results(study.members[0]).first
    regions, image = len(example.regions), example.region_image
    visits = len({visit for member in study.members for visit in member.visits})
    held = scans * (TABLE_BYTES + LABEL_BYTES * regions) + 8 * VISIT_COPIES * visits * regions**2
    # One after the other: fitting, comparing all scans, and the probability maps.
    fitting = 8 * MATRIX_COPIES * regions**2
    comparing = EDGE_BYTES * min(scans * regions**2 // 2, EDGES_AT_ONCE)
    comparing += PAIR_BYTES * min(scans**2, PAIRS_AT_ONCE)
    networks = study.settings["n_clusters"] or USUAL_NETWORKS
    return held + max(fitting, comparing, MAP_BYTES * networks * image.rows.size if image else 0)
