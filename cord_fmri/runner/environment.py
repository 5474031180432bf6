"""What the commands set up for their libraries. Importing the package sets nothing."""

import atexit
import gc
import io
import os
import sys

from cord_fmri.files.cache_folder import can_store, private_folder, user_folder

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def prepare_environment() -> None:
    """Set up stdout, threads and caches. Call it before importing NumPy, Matplotlib or Pydra."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a path may hold letters that the locale lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    use_one_thread()
    _allow_for_no_home()
    _spare_the_collector()


def use_one_thread() -> None:
    """Limit BLAS to one thread: no oversubscription, and sums that round alike on any CPU count."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    if "numpy" in sys.modules:
        from threadpoolctl import threadpool_limits

        threadpool_limits(1)


def _spare_the_collector() -> None:
    """Collect garbage less often: passes over libraries' objects take a sixth of a short run."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _allow_for_no_home() -> None:
    cache = user_folder("XDG_CACHE_HOME", ".cache")
    usual = (cache, user_folder("XDG_CONFIG_HOME", ".config"))
    # Matplotlib would otherwise warn and list the fonts anew in every process, or fail.
    if (
        "MPLCONFIGDIR" not in os.environ
        and not all(base and can_store(base / "matplotlib") for base in usual)
        and (folder := private_folder())
    ):
        os.environ["MPLCONFIGDIR"] = str(folder / "matplotlib")
    if cache is None:  # Pydra cannot be imported without a home, though it writes nothing there
        os.environ["HOME"] = os.devnull
