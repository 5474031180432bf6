"""Brain networks from fMRI with CORD clustering, scored on a second scan."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from cord_fmri.clustering.blocks import block_average as block_average
    from cord_fmri.clustering.cord.distance import cord_distance as cord_distance
    from cord_fmri.clustering.cord.partition import cord_partition as cord_partition
    from cord_fmri.clustering.estimators.cord import CORD as CORD
    from cord_fmri.clustering.estimators.maps import NetworkMapper as NetworkMapper
    from cord_fmri.clustering.estimators.stable import StableCORD as StableCORD
    from cord_fmri.clustering.estimators.template import TemplateCORD as TemplateCORD
    from cord_fmri.clustering.matrices.correlation import correlation as correlation
    from cord_fmri.errors import InputError as InputError
    from cord_fmri.in_memory import analyse as analyse
    from cord_fmri.results.loading import load_group_results as load_group_results
    from cord_fmri.results.loading import load_results as load_results
    from cord_fmri.results.loading import load_table as load_table
    from cord_fmri.signals.extraction import extract_timeseries as extract_timeseries
    from cord_fmri.signals.whitening import prewhiten as prewhiten

# Imported on first use, because the libraries behind them take longer than most analyses.
_HOMES = {
    "CORD": "clustering.estimators.cord",
    "InputError": "errors",
    "NetworkMapper": "clustering.estimators.maps",
    "StableCORD": "clustering.estimators.stable",
    "TemplateCORD": "clustering.estimators.template",
    "analyse": "in_memory",
    "block_average": "clustering.blocks",
    "cord_distance": "clustering.cord.distance",
    "cord_partition": "clustering.cord.partition",
    "correlation": "clustering.matrices.correlation",
    "extract_timeseries": "signals.extraction",
    "load_group_results": "results.loading",
    "load_results": "results.loading",
    "load_table": "results.loading",
    "prewhiten": "signals.whitening",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("plotting", "tasks"):
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "plotting", "tasks", "__version__"]
