"""Keeps a live run on disk. If the disk fails, it says so once and the solver runs on."""

import contextlib
import logging

from steer.series import NO_ROWS
from steer.study import journal
from steer.study.record import Run
from steer.study.store import Store

log = logging.getLogger("steer")


class Recorder:
    def __init__(self, store: Store, run: Run) -> None:
        self._store = store
        self._journal: journal.Journal | None = None
        self.working = True
        try:
            self._journal = store.begin(run)
        except OSError as error:
            self._give_up(error)

    def append(self, entry: journal.Entry) -> None:
        try:
            if self._journal and self.working:
                self._journal.append(entry)
        except OSError as error:
            self._give_up(error)

    def seal(self, run: Run) -> None:
        self.append(journal.Ended(Run(run.record, NO_ROWS, run.forecast, run.mask)))
        with contextlib.suppress(OSError):
            if self._journal:
                self._journal.close()
        try:
            self._store.seal(run)
        except (OSError, RuntimeError) as error:  # h5py raises both
            later = "; the next command will try again" if self.working else ""
            log.warning("cannot write the run into %s: %s%s", self._store.folder, error, later)

    def _give_up(self, error: OSError) -> None:
        self.working = False
        log.warning("cannot record this run (%s), so it will not be stopped", error)
