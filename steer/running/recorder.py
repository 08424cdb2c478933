"""Keeps a live run on disk. If the disk fails, it says so once and the solver runs on."""

import contextlib
import logging
import time
from dataclasses import replace

import numpy as np

from adapters import OtherColumns, OtherRows
from steer.packing import pack
from steer.study import journal
from steer.study.other_columns import Collector
from steer.study.record import Run
from steer.study.store import LEAST_ROOM, Store

_OTHERS_SECONDS = 5.0  # between the journal's entries of other columns

log = logging.getLogger("steer")


class Recorder:
    """Writes a run's journal as its rows come, and seals it when the run has ended."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._name = store, run.record.run
        self._journal: journal.JournalWriter | None = None
        self._unwritten_from = np.inf  # the time of the first row that the journal lacks
        self.working = True
        self.others = OtherColumns()  # where the columns that are no quantities come from
        self.time_shift = 0.0  # to add to their times, in a resumed run
        self._collector, self._others_taken = Collector(), time.monotonic()
        self._collector.begin_with(run)
        self._kept = run.record.other_columns
        try:
            self._journal = store.begin(run)
        except OSError as error:
            self._give_up(error)

    def append(self, arrived: journal.RowsEntry, hold_back: bool = False) -> None:
        """Rows that are held back are written only if the ended run still has them."""
        if self._journal and self.working and not hold_back:
            try:
                self._journal.append(arrived)
                if time.monotonic() - self._others_taken > _OTHERS_SECONDS:
                    self._note(self._take_others())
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

    def seal(self, run: Run, with_others: bool) -> Run:
        """Gives the run as it is stored. The other columns come last, as they matter least."""
        later, others = "", self._take_others() if with_others else None
        with contextlib.suppress(OSError):
            self._store.release(self._name)
            if self._journal:
                with contextlib.closing(self._journal):
                    self._journal.append(self._last_entry(run))
                    self._note(others)
                later = "; its journal is whole, and the next command will try again"
        run = self._collector.added_to(run) if with_others else run
        try:
            self._store.seal(run)
        except (OSError, RuntimeError) as error:  # h5py raises both
            log.warning("cannot write the run into %s: %s%s", self._store.folder, error, later)
        return run

    def _take_others(self) -> OtherRows | None:
        """Collects the new rows of other columns, and gives them if anything is new."""
        others, self._others_taken = self.others.take(), time.monotonic()
        batches = [replace(one, times=one.times + self.time_shift) for one in others.batches]
        others = replace(others, batches=batches)
        self._collector.add(others)
        is_new = batches or others.kept != self._kept
        self._kept = others.kept
        return others if is_new else None

    def _note(self, others: OtherRows | None) -> None:
        if self._journal and others:
            with contextlib.suppress(OSError):  # the run is recorded without them
                self._journal.append(journal.OthersEntry(others))

    def _last_entry(self, run: Run) -> journal.EndEntry:
        first = int(np.searchsorted(run.rows.times, self._unwritten_from))
        rows = run.rows[min(first, max(len(run.rows) - 1, 0)) :]
        return journal.EndEntry(Run(run.record, rows, run.forecast, run.mask))

    def _give_up(self, error: OSError) -> None:
        self.working = False
        log.warning("cannot record this run (%s), so no stop is asked for from now on", error)
