"""Loading numpy in a process that works beside a solver."""

import os

_VARIABLE = "OPENBLAS_NUM_THREADS"


def load_numpy_with_one_thread() -> None:
    """OpenBLAS would start a thread for each core as it loads, and each would spin for a while.

    The environment is left as it was, for the solver.
    """
    before = os.environ.get(_VARIABLE)
    os.environ[_VARIABLE] = "1"
    try:
        import numpy  # noqa: F401
    finally:
        if before is None:
            del os.environ[_VARIABLE]
        else:
            os.environ[_VARIABLE] = before
