"""Jobs side by side. Threads will do where the time is spent in torch, numpy and scikit-learn."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Result = TypeVar("Result")


def cores(most: int) -> int:
    """How many this process may use, up to `most`."""
    return min(len(os.sched_getaffinity(0)), most)


def side_by_side(
    work: Callable[[int], Result],
    jobs: int,
    threads: int,
    report: Callable[[float], None] = lambda share: None,
    ended: threading.Event | None = None,
) -> list[Result]:
    """Each job's result, by its number. `report` hears the share that is done.

    After an error or Ctrl-C, `ended` is set, so that long jobs that are under way can give up.
    """
    before, results = torch.get_num_threads(), []
    each = max(before // threads, 1)
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(each,))
    try:
        for result in pool.map(work, range(jobs)):
            results.append(result)
            report(len(results) / jobs)
    finally:
        if ended:
            ended.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(before)
    return results
