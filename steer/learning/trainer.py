"""Trains a study and publishes the model. As a program, it does so for as long as that is due."""

import logging
import math
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

from steer.errors import SteerError
from steer.learning import history as histories
from steer.learning import lessons, upkeep
from steer.learning.shelf import Published, Shelf
from steer.study import spec_file
from steer.study.spec import Spec
from steer.study.store import Store

log = logging.getLogger("steer")

Report = Callable[[float], None]


def train(
    study: Path, spec: Spec, minutes: float | None, report: Report, device: str = "auto"
) -> Published:
    """Waits its turn. A model that was made meanwhile from the same runs will do."""
    shelf = Shelf(study)
    case = histories.review(spec, Store(study).records()).case
    before = shelf.current(spec, case)
    if not shelf.lease.acquire():
        log.info("waiting for the training that is already under way")
        while not shelf.lease.acquire():
            time.sleep(0.2)
    try:
        made = shelf.current(spec, case)
        history = histories.review_case(spec, Store(study).records(), case)
        if (
            made
            and made != before
            and made.card.launches == {r.run: r.launched for r in history.usable}
        ):
            return made
        return _train(study, spec, case, minutes, report, device)
    finally:
        shelf.lease.release()


def _train(
    study: Path, spec: Spec, case: int, minutes: float | None, report: Report, device: str
) -> Published:
    began = time.process_time()
    history, material = lessons.of_study(study, spec, case)
    card = lessons.draft_card(spec, history, material)

    from steer.learning import choosing, devices, storage  # torch takes seconds to import

    seconds = 60 * (minutes or spec.training.minutes or math.inf)
    try:
        job = choosing.Job(spec.world, Shelf(study).folder, seconds, devices.named(device))
        model, ledger = choosing.train(card, material, job, report)
    finally:
        Shelf(study).note_training(time.process_time() - began)
    in_use = {record.model for record in Store(study).records() if record.status == "running"}
    return Shelf(study).publish(model.card, storage.to_arrays(model, ledger), in_use)


def _while_due(study: Path, case: int) -> None:
    shelf = Shelf(study)
    if not shelf.lease.acquire():
        return
    try:
        while True:
            spec = spec_file.load(study)
            history = histories.review_case(spec, Store(study).records(), case)
            if not upkeep.due(history, shelf.current(spec, case)):
                return
            model = _train(study, spec, case, None, lambda share: None, "auto")
            log.info("model %s: %d runs, %.0f s", model.name, model.card.runs, model.card.seconds)
    except SteerError as error:
        log.error("%s", error)
    finally:
        shelf.lease.release()


if __name__ == "__main__":
    os.nice(10)  # at 19, a training beside busy cores takes seventy times as long
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    _while_due(Path(sys.argv[1]), int(sys.argv[2]))
