"""What the commands set up for their libraries. Importing the package sets nothing."""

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
    """Call it before NumPy, Matplotlib or Pydra is imported."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a path may hold letters that the locale lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    use_one_thread()
    _allow_for_no_home()
    _reuse_freed_memory()


def use_one_thread() -> None:
    """One thread a process: no oversubscription, and sums that round alike on any CPU count."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    if "numpy" in sys.modules:
        from threadpoolctl import threadpool_limits

        threadpool_limits(1)


def _reuse_freed_memory() -> None:
    """glibc keeps freed blocks up to the largest that it has seen freed, 32 MB at most.

    Otherwise the system would take back, and clear again, the pages of every temporary matrix.
    """
    bytes(30 * 2**20)  # which touches no page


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
