"""A campaign's knowledge of the study, so that no worker has to read the store."""

import logging
import subprocess
import time
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from steer.forecasting import history as histories
from steer.forecasting import retraining
from steer.forecasting.model_store import ModelStore
from steer.forecasting.prior import context
from steer.running import admission
from steer.running.admission import Admission
from steer.running.readiness import Readiness
from steer.running.request import RunRequest
from steer.study import cases, today
from steer.study.record import Record
from steer.study.spec import Spec
from steer.study.store import Store

_SAMPLE = 40  # of each case's latest runs, to tell a new run's case by
_REST = 20  # times as long as it took, between one review of all runs and the next
_LOOK_SECONDS = 1.0  # for a new model

log = logging.getLogger("steer")


class StudyCache:
    """A study's records, histories and models in memory, kept up to date as runs end."""

    def __init__(self, study: Path, spec: Spec) -> None:
        self._study, self._spec, self.models = study, spec, ModelStore(study)
        self._store = Store(study)
        records = today.records(spec, self._store.records())
        today.warn_of_changed_defaults(spec, records)
        self.records = {record.run: record for record in records}
        self._others = [name for name, r in self.records.items() if r.status == "running"]
        if self._follow_others():
            log.info("waiting for the last campaign's solvers to end")
            while self._follow_others():
                time.sleep(0.1)
        self._trainer: subprocess.Popen[bytes] | None = None
        self._borrowed = context.borrowed_studies(study, spec)
        self._changed, self._reviewed, self._took = True, 0.0, 0.0
        self.refresh()

    def enter(self, record: Record) -> None:
        self.records[record.run], self._changed = today.record(self._spec, record), True

    def admit(self, request: RunRequest, coin: float) -> Admission:
        """`coin` is random, from 0 to 1, and draws the audits."""
        self.refresh()
        return admission.admit(
            self._spec, self._sample, self._review, self._model_of, self._borrowed, request, coin
        )

    def refresh(self) -> None:
        """Reviewing costs time in proportion to the runs, so a large study is reviewed seldom."""
        began = time.monotonic()
        rested = began - self._reviewed
        if rested < max(_REST * self._took, 0 if self._changed else _LOOK_SECONDS):
            return
        self._follow_others()
        self.training_seconds = self.models.training_seconds()
        records = sorted(self.records.values(), key=lambda record: (record.launched, record.run))
        by_case = cases.by_case(records)
        launched = ([r for r in runs if r.status != "skipped"] for runs in by_case.values())
        kept = {record.run for runs in launched for record in runs[-_SAMPLE:]}
        self._sample = [r for r in records if r.run in kept or r.same_as or r.same_case]
        self._review = cache(partial(histories.review_case, self._spec, records))
        self.history = histories.main(map(self._review, by_case or [1]))
        self._latest_case = next(iter(by_case), 1)
        self._model_of = cache(partial(self.models.current, self._spec))
        if self._changed and not self.training:
            self._trainer = retraining.start_if_due(self._study, self._spec, self.history)
        self._changed, self._reviewed = False, time.monotonic()
        self._took = self._reviewed - began

    @property
    def readiness(self) -> Readiness:
        """Of the case that ran last, which is the campaign's own."""
        return Readiness.of_case(self._review(self._latest_case), self._model_of(self._latest_case))

    @property
    def training(self) -> bool:
        return self._trainer is not None and self._trainer.poll() is None

    def _follow_others(self) -> bool:
        """Runs that were live at the start. True while one of an earlier campaign still is."""
        for name in list(self._others):
            record = self._store.record(name)
            if record is None or record.status != "running":
                self._others.remove(name)
                self.enter(record or replace(self.records[name], status="interrupted"))
        return any(self.records[name].campaign for name in self._others)
