"""Asks the server at each checkpoint. If it fails, this says so once and the solver runs on."""

import logging
import time
from pathlib import Path

import zmq

from steer.forecasting.metadata import FIRST_CHECKPOINT
from steer.forecasting.model_store import ModelRef
from steer.series import Array, Point, Series
from steer.serving.client import Client, Subject
from steer.serving.embedded import EmbeddedServer
from steer.serving.protocol import Checked, Foreseen, Refused
from steer.stopping.forecast import Outlook

PATIENCE = 30.0  # seconds; a server imports torch and loads a model before its first answer

log = logging.getLogger("steer")


class Adviser:
    def __init__(
        self,
        study: Path,
        model: ModelRef,
        point: Point,
        end: float,
        earliest: float,
        address: str | None,
    ) -> None:
        self.trouble = ""
        self._grid, self._end = model.card.grid, end
        self._server = None if address else EmbeddedServer(study, model.name)
        self._address = self._server.address if self._server else str(address)
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        subject = Subject(study.resolve(), model.name, point, end, earliest)
        self._client = Client(self._context, self._address, subject)
        self._warned = False
        self._stage = FIRST_CHECKPOINT - 1

    def update(self, rows: Series, first: int, mask: Array | None, ask: bool) -> bool:
        """Stream rows that are new from number `first` on. True if they passed a checkpoint."""
        self._client.update(rows, first, mask)
        earlier = self._grid.stage(rows.times[:first], self._end)
        self._stage = min(self._stage, max(earlier, FIRST_CHECKPOINT - 1))
        stage = self._grid.stage(rows.times, self._end)
        if not ask or stage <= self._stage:
            return False
        self._stage = stage
        self._client.ask()
        return True

    def outlook(self, wait: bool) -> Outlook | None:
        reply = self._receive(wait)
        return reply.outlook if isinstance(reply, Foreseen) else None

    def check(self, broke: bool) -> Checked | None:
        """What stopping would have done, now that the run is over."""
        self._client.ask(check=True, broke=broke)
        reply = self._receive(wait=True)
        return reply if isinstance(reply, Checked) else None

    def close(self) -> None:
        self._client.close()
        self._context.term()
        if self._server:
            self._server.close()

    def _receive(self, wait: bool) -> Foreseen | Checked | Refused | None:
        deadline = time.monotonic() + (PATIENCE if wait and not self.trouble else 0)
        while not (reply := self._client.receive(0.05 if time.monotonic() < deadline else 0)):
            if self._server and not self._server.alive():
                self._warn(f"the surrogate server has died: {self._server.cause_of_death()}")
            elif self._client.silence >= PATIENCE:
                self._warn(f"the surrogate server at {self._address} does not answer")
            if self.trouble or time.monotonic() >= deadline:
                return None
        if isinstance(reply, Refused):
            self._warn(reply.reason)
        else:
            self.trouble = ""
        return reply

    def _warn(self, trouble: str) -> None:
        if not self._warned:
            log.warning("no forecast, so the solver runs on: %s", trouble)
        self.trouble, self._warned = trouble, True
