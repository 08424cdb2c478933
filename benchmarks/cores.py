"""A pool with one process on each available core."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from multiprocessing.queues import Queue


def pool() -> ProcessPoolExecutor:
    """Each process keeps to its own core, with one thread for linear algebra."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    context, available = get_context("spawn"), os.sched_getaffinity(0)
    cores = context.Queue()
    for core in available:
        cores.put(core)
    return ProcessPoolExecutor(len(available), context, _take_a_core, (cores,))


def _take_a_core(cores: "Queue[int]") -> None:
    os.sched_setaffinity(0, {cores.get()})
