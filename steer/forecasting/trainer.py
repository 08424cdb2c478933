"""Trains a study and publishes the model. As a program, it does so for as long as that is due."""

import contextlib
import logging
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from steer.errors import SteerError
from steer.forecasting import dataset as datasets
from steer.forecasting import history as histories
from steer.forecasting import retraining
from steer.forecasting.history import History
from steer.forecasting.model_store import ModelRef, ModelStore
from steer.stopping.rules.calibrated import FEWEST_RUNS
from steer.study import spec_file
from steer.study.spec import Spec
from steer.study.store import Store

if TYPE_CHECKING:
    from steer.forecasting.forecaster import Forecaster

_KILLED = "it was killed, as happens when memory runs out or its job ends"
_WAIT_SECONDS = 0.2  # between tries for the lease
_NICENESS = 10  # at 19, a training beside busy cores takes seventy times as long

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
            time.sleep(_WAIT_SECONDS)
    try:
        made = models.current(spec, case)
        history = histories.review_case(spec, Store(study).records(), case)
        launches = {record.run: record.launched for record in history.usable}
        if made and made != before and made.metadata.provenance.launches == launches:
            return made
        return _train(study, spec, history, minutes, report, device)
    finally:
        models.lease.release()


def _train(
    study: Path, spec: Spec, history: History, minutes: float | None, report: Report, device: str
) -> ModelRef:
    if len(history.whole) < FEWEST_RUNS:  # that is no failure to be noted
        raise SteerError(datasets.too_few(len(history.whole), history))
    models = ModelStore(study)
    with _noted(models):
        dataset = datasets.of_study(study, spec, history)

        from steer.forecasting import devices, model_selection  # torch takes seconds to import
        from steer.forecasting.forecaster import TrainingJob

        seconds = 60 * (minutes or spec.training.minutes or math.inf)
        where, last = devices.named(device), _earlier(models, spec, history)
        job = TrainingJob(spec.surrogate, spec.world, models.folder, seconds, where, report, last)
        model = model_selection.train(dataset, job)
        model = model_selection.beside_the_prior(model, dataset, job, history)
        in_use = {record.model for record in Store(study).records() if record.status == "running"}
        return models.publish(model.metadata, model.arrays(), in_use)


@contextlib.contextmanager
def _noted(models: ModelStore) -> Iterator[None]:
    """Keeps a training's core time, and why it failed, for `steer status`."""
    began = time.process_time()
    cause = models.note_failure(_KILLED)  # a process that is killed can say nothing afterwards
    try:
        yield
        cause = ""
    except Exception as error:
        kind = "" if isinstance(error, SteerError) else type(error).__name__
        cause = ": ".join(filter(None, [kind, str(error).strip().partition("\n")[0]]))
        raise
    finally:
        models.note_failure(cause)
        models.note_training(time.process_time() - began)


def _earlier(models: ModelStore, spec: Spec, history: History) -> "Forecaster | None":
    """The current forecaster, if runs have come since and training can go on from its kind."""
    from steer.forecasting.model import Model
    from steer.forecasting.world.forecaster import WorldModel
    from surrogates.device import CPU

    current = models.current(spec, history.case)
    if current and current.metadata.forecaster != WorldModel.kind and history.underlies(current):
        with contextlib.suppress(SteerError):  # one that is damaged
            if len(history.usable) > len(current.metadata.provenance.launches):
                return Model.restore(*models.load(current.name), CPU).forecaster
    return None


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
            model = _train(study, spec, history, None, lambda share: None, "auto")
            metadata = model.metadata
            log.info("model %s: %d runs, %.0f s", model.name, metadata.runs, metadata.seconds)
    except SteerError as error:
        log.error("%s", error)
    finally:
        models.lease.release()


if __name__ == "__main__":
    os.nice(_NICENESS)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    _while_due(Path(sys.argv[1]), int(sys.argv[2]))
