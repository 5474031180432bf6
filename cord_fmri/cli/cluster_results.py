"""Running cord_cluster's steps, and what it prints."""

from cord_fmri.analysis.table_clustering import TableClusters, cluster_table
from cord_fmri.errors import counted
from cord_fmri.inputs.cluster_settings import ClusterOptions
from cord_fmri.results.table_outputs import check_folder, write_outputs
from cord_fmri.runner.resources import allowed_cpus


def run(options: ClusterOptions) -> str:
    """Do the job, and return the text to print."""
    if options.output:
        check_folder(options.output, options.paths)
    found = cluster_table(options, options.nprocs or allowed_cpus())
    if options.output:
        heat_map = _heat_map(found, options)
        write_outputs(
            options.output, found.table.names, found.fits, heat_map, found.scores, options
        )
    return _summary(found, options)


def _heat_map(found: TableClusters, options: ClusterOptions) -> bytes:
    from cord_fmri.report.drawing.heatmap import (
        heat_map_png,  # late: a run without -o draws nothing
    )

    assert found.matrix is not None
    quantity = "CORD distance" if options.input == "cord" else "Correlation"
    return heat_map_png(found.matrix, found.labels, found.table.names, quantity)


def _summary(found: TableClusters, options: ClusterOptions) -> str:
    table, labels, alpha, scores = found.table, found.labels, found.alpha, found.scores
    members: list[list[str]] = [[] for _ in range(labels.max() + 1)]
    for name, label in zip(table.names, labels, strict=True):
        if label >= 0:
            members[label].append(name if name.isprintable() and "," not in name else repr(name))
    rule = "" if alpha is None else f" at alpha = {alpha:.4g}"
    if options.n_clusters and options.n_clusters != len(members):
        rule += f", the nearest to {options.n_clusters} that the method gives"
    elif rule and not options.n_clusters and isinstance(options.alpha, str):
        rule += f" ({options.alpha})"
    size = f", {found.n_samples} samples" if found.n_samples else ""
    if found.n_effective:
        size += f" ({found.n_effective:.0f} effective)"
    lines = [f"{table.kept.sum()} variables{size}: {counted(len(members), 'cluster')}{rule}"]
    lines += [f"Cluster {number}: {', '.join(names)}" for number, names in enumerate(members, 1)]
    if scores is not None:
        lines += ["", "Retest (an error_ratio under 1 beats the raw matrix):"]
        cells = scores.astype(object).where(scores.notna(), "n/a")
        lines.append(cells.to_string(index=False, float_format="{:.3f}".format))
    return "\n".join(lines)
