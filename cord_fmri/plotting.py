"""The figures of the reports, one at a time.

Each `plot_*` takes loaded results, draws on `ax` or on a new figure, and returns the axes.
"""

from cord_fmri.report.plots.brains import (
    plot_map,
    plot_map_confidence,
    plot_map_contrast,
    plot_map_network,
    plot_map_variability,
    plot_network_panels,
    plot_networks,
    plot_slices,
    plot_surface,
    view_networks,
)
from cord_fmri.report.plots.cohort import plot_gallery, plot_probability, plot_variability
from cord_fmri.report.plots.effects import (
    plot_balance,
    plot_edges,
    plot_effect_matrix,
    plot_effects,
    plot_values,
)
from cord_fmri.report.plots.matrices import plot_matrix, plot_overlap
from cord_fmri.report.plots.scores import (
    plot_cohort_scores,
    plot_comparisons,
    plot_individuality,
    plot_quality,
    plot_scores,
)
from cord_fmri.report.plots.subject import (
    plot_autocorrelation,
    plot_carpet,
    plot_confidence,
    plot_coverage,
    plot_crossvalidation,
    plot_duration,
    plot_loss,
    plot_sizes,
)

__all__ = [
    "plot_autocorrelation",
    "plot_balance",
    "plot_carpet",
    "plot_cohort_scores",
    "plot_comparisons",
    "plot_confidence",
    "plot_coverage",
    "plot_crossvalidation",
    "plot_duration",
    "plot_edges",
    "plot_effect_matrix",
    "plot_effects",
    "plot_gallery",
    "plot_individuality",
    "plot_loss",
    "plot_map",
    "plot_map_confidence",
    "plot_map_contrast",
    "plot_map_network",
    "plot_map_variability",
    "plot_matrix",
    "plot_network_panels",
    "plot_networks",
    "plot_overlap",
    "plot_probability",
    "plot_quality",
    "plot_scores",
    "plot_sizes",
    "plot_slices",
    "plot_surface",
    "plot_values",
    "plot_variability",
    "view_networks",
]
