"""Generates the families, trains the network, sets its thresholds and saves them in the package."""

import logging
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

from prior_training import fitting, thresholds
from surrogates.prior import shipped

SEEDS, BATCHES_A_SEED = 60, 50
STEPS = 3600
TRIED_BATCHES = 66  # in each situation

log = logging.getLogger("prior")


def main() -> None:
    began, cores = time.monotonic(), len(os.sched_getaffinity(0))
    # Else glibc unmaps each batch's arrays, and page faults are a third of the work.
    os.environ.update(MALLOC_TRIM_THRESHOLD_=str(1 << 30), MALLOC_MMAP_THRESHOLD_=str(32 << 20))
    with ProcessPoolExecutor(cores, get_context("spawn"), threadpool_limits, (1,)) as pool:
        log.info("generating families")
        examples = fitting.Examples()
        for some in pool.map(partial(fitting.examples, batches=BATCHES_A_SEED), range(SEEDS)):
            for source, found in some.items():
                examples.setdefault(source, []).extend(found)
        weights = fitting.trained(examples, STEPS, log.info)

        table = []
        for number, situation in enumerate(shipped.SITUATIONS):
            batches = pool.map(partial(thresholds.tried, weights, number), range(TRIED_BATCHES))
            trials = thresholds.joined(list(batches))
            table.append(thresholds.thresholds(trials))
            log.info("%s: %s", situation, thresholds.summary(trials, table[-1]))
    shipped.Prior(weights, np.array(table)).save()
    log.info("saved %s after %.0f minutes", shipped.FILE, (time.monotonic() - began) / 60)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%X")
    main()
