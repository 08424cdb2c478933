"""Trains a study and publishes the model. As a program, it does so for as long as that is due."""

import logging
import math
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

from steer.errors import SteerError
from steer.forecasting import dataset, retraining
from steer.forecasting import history as histories
from steer.forecasting.model_store import ModelRef, ModelStore
from steer.study import spec_file
from steer.study.spec import Spec
from steer.study.store import Store

log = logging.getLogger("steer")

Report = Callable[[float], None]


def train(
    study: Path, spec: Spec, minutes: float | None, report: Report, device: str = "auto"
) -> ModelRef:
    """Waits its turn. A model that was made meanwhile from the same runs will do."""
    models = ModelStore(study)
    case = histories.review(spec, Store(study).records()).case
    before = models.current(spec, case)
    if not models.lease.acquire():
        log.info("waiting for the training that is already under way")
        while not models.lease.acquire():
            time.sleep(0.2)
    try:
        made = models.current(spec, case)
        history = histories.review_case(spec, Store(study).records(), case)
        if (
            made
            and made != before
            and made.card.launches == {r.run: r.launched for r in history.usable}
        ):
            return made
        return _train(study, spec, case, minutes, report, device)
    finally:
        models.lease.release()


def _train(
    study: Path, spec: Spec, case: int, minutes: float | None, report: Report, device: str
) -> ModelRef:
    began = time.process_time()
    history, material = dataset.of_study(study, spec, case)
    card = dataset.draft_card(spec, history, material)

    from steer.forecasting import (
        devices,
        model_selection,  # torch takes seconds to import
        storage,
    )

    seconds = 60 * (minutes or spec.training.minutes or math.inf)
    try:
        job = model_selection.Job(
            spec.world, ModelStore(study).folder, seconds, devices.named(device)
        )
        model, ledger = model_selection.train(card, material, job, report)
    finally:
        ModelStore(study).note_training(time.process_time() - began)
    in_use = {record.model for record in Store(study).records() if record.status == "running"}
    return ModelStore(study).publish(model.card, storage.to_arrays(model, ledger), in_use)


def _while_due(study: Path, case: int) -> None:
    models = ModelStore(study)
    if not models.lease.acquire():
        return
    try:
        while True:
            spec = spec_file.load(study)
            history = histories.review_case(spec, Store(study).records(), case)
            if not retraining.due(history, models.current(spec, case)):
                return
            model = _train(study, spec, case, None, lambda share: None, "auto")
            log.info("model %s: %d runs, %.0f s", model.name, model.card.runs, model.card.seconds)
    except SteerError as error:
        log.error("%s", error)
    finally:
        models.lease.release()


if __name__ == "__main__":
    os.nice(10)  # at 19, a training beside busy cores takes seventy times as long
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    _while_due(Path(sys.argv[1]), int(sys.argv[2]))
