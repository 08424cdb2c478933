"""Keeps a live run on disk. If the disk fails, it says so once and the solver runs on."""

import contextlib
import logging

import numpy as np

from steer.packing import pack
from steer.study import journal
from steer.study.record import Run
from steer.study.store import LEAST_ROOM, Store

log = logging.getLogger("steer")


class Recorder:
    """Writes a run's journal as its rows come, and seals it when the run has ended."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._name = store, run.record.run
        self._journal: journal.JournalWriter | None = None
        self._unwritten_from = np.inf  # the time of the first row that the journal lacks
        self.working = True
        try:
            self._journal = store.begin(run)
        except OSError as error:
            self._give_up(error)

    def append(self, arrived: journal.RowsEntry, hold_back: bool = False) -> None:
        """Rows that are held back are written only if the ended run still has them."""
        if self._journal and self.working and not hold_back:
            try:
                self._journal.append(arrived)
                return
            except OSError as error:
                self._give_up(error)
        self._unwritten_from = arrived.rows.times.min(initial=self._unwritten_from)

    def reserve_for(self, stopped: Run) -> None:
        """Holds room for the run's forecast, since the solver's saved state may fill the disk."""
        try:
            self._store.reserve(self._name, 2 * len(pack(self._last_entry(stopped))) + LEAST_ROOM)
        except OSError as error:
            self._give_up(error)

    def seal(self, run: Run) -> None:
        later = ""
        with contextlib.suppress(OSError):
            self._store.release(self._name)
            if self._journal:
                with contextlib.closing(self._journal):
                    self._journal.append(self._last_entry(run))
                later = "; its journal is whole, and the next command will try again"
        try:
            self._store.seal(run)
        except (OSError, RuntimeError) as error:  # h5py raises both
            log.warning("cannot write the run into %s: %s%s", self._store.folder, error, later)

    def _last_entry(self, run: Run) -> journal.EndEntry:
        first = int(np.searchsorted(run.rows.times, self._unwritten_from))
        rows = run.rows[min(first, max(len(run.rows) - 1, 0)) :]
        return journal.EndEntry(Run(run.record, rows, run.forecast, run.mask))

    def _give_up(self, error: OSError) -> None:
        self.working = False
        log.warning("cannot record this run (%s), so no stop is asked for from now on", error)
