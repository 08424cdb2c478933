"""A run's end of the line to the server. It never blocks unless told that it may."""

import contextlib
import logging
import time
from dataclasses import dataclass
from pathlib import Path

import zmq

from steer.packing import pack, unpack
from steer.series import NO_ROWS, Array, Point, Series
from steer.serving import keys, protocol
from steer.serving.embedded import EmbeddedServer
from steer.serving.protocol import Answered, Ask, Bye, Lost, NewRows, Refused
from steer.stopping.forecast import CheckpointForecast

GATHER_SECONDS = 10.0  # rows wait this long for company, unless a question needs them
REPEAT_SECONDS = 10.0  # a question dies with the server that held it
_KEYS_SECONDS = 0.5  # between two looks for the keys of a server that is still starting
PATIENCE = 30.0  # seconds; a server imports torch and loads a model before its first answer
_POLL_SECONDS = 0.02
_TOO_MANY_FRAMES = (
    f"this run's frames, as its model takes them, are past {protocol.MOST_BYTES >> 20} MiB; "
    "lower world.pixels, or have the solver write its fields less often"
)

log = logging.getLogger("steer")


@dataclass(frozen=True)
class AskingRun:
    """The run that the questions are about."""

    study: Path  # resolved
    model: str
    point: Point
    end: float


class Client:
    """One run's socket. It sends the rows, and repeats a question until it is answered."""

    def __init__(
        self, context: zmq.Context[zmq.Socket[bytes]], address: str, run: AskingRun
    ) -> None:
        self._context, self._address, self._run = context, address, run
        self._keys = self._find_keys()
        self.socket = self._connect()
        self._rows = NO_ROWS
        self._mask: Array | None = None
        self._frames: Series | None = None
        self._sent, self._sent_at = 0, 0.0
        self._serial = 0
        self._last_stale = (
            0  # answers up to this serial are about rows that have since been replaced
        )
        self._count = 0  # the rows that the latest question is about
        self._unsent = False
        self._owed_since: float | None = None
        self._repeat_at = 0.0

    @property
    def silence(self) -> float:
        """For how many seconds an answer has been owed."""
        return 0.0 if self._owed_since is None else time.monotonic() - self._owed_since

    def update(
        self, rows: Series, first: int, mask: Array | None = None, frames: Series | None = None
    ) -> None:
        """`rows` are all so far, and are new from number `first` on."""
        if first < len(self._rows):
            self._last_stale, self._count = self._serial, min(self._count, first)
        self._rows, self._mask, self._sent = rows, mask, min(self._sent, first)
        self._frames = frames
        self._flush()

    def ask(self, count: int, forget_earlier: bool = False) -> None:
        """For the forecast from the first `count` rows."""
        self._count, self._unsent = count, True
        if self._owed_since is None:
            self._owed_since = time.monotonic()
            self._repeat_at = self._owed_since + self._repeat_seconds
        if forget_earlier:
            self._last_stale = self._serial
        self._flush()

    def receive(self, seconds: float = 0.0) -> Answered | Refused | None:
        deadline = time.monotonic() + seconds
        while True:
            self._repeat_if_unanswered()
            self._flush()
            if self._unsent and self._has_too_many_frames:
                return Refused(self._serial, _TOO_MANY_FRAMES)
            left = deadline - time.monotonic()
            if not self.socket.poll(int(1000 * min(max(left, 0), _POLL_SECONDS))):
                if left <= 0:
                    return None
            elif reply := self._heard(unpack(self.socket.recv(), protocol.Reply)):
                return reply

    def close(self) -> None:
        with contextlib.suppress(zmq.Again):
            self.socket.send(pack(Bye()), zmq.NOBLOCK)
        self.socket.close(linger=50)

    def _heard(self, reply: protocol.Reply) -> Answered | Refused | None:
        if isinstance(reply, Lost):
            if reply.serial == self._serial:
                self._sent, self._unsent = 0, True
            return None
        # A question that was refused is repeated too: the server may be restarted with the study.
        done = isinstance(reply, Answered) and reply.serial == self._serial and not self._unsent
        self._owed_since = None if done else time.monotonic()
        return reply if reply.serial > self._last_stale or isinstance(reply, Refused) else None

    def _find_keys(self) -> tuple[bytes, bytes] | None:
        return keys.for_run(self._run.study) if protocol.over_tcp(self._address) else None

    def _connect(self) -> zmq.Socket[bytes]:
        socket = self._context.socket(zmq.DEALER)
        socket.linger, socket.immediate = 0, 1  # nothing piles up for a server that is away
        socket.heartbeat_ivl = 1000 * protocol.HEARTBEAT_SECONDS
        socket.heartbeat_timeout = 1000 * protocol.FROZEN_SECONDS
        if self._keys:
            socket.curve_secretkey, socket.curve_serverkey = self._keys
            socket.curve_publickey = zmq.curve_public(self._keys[0])
        if self._keys or not protocol.over_tcp(self._address):  # never in the clear
            socket.connect(self._address)
        return socket

    def _repeat_if_unanswered(self) -> None:
        if self._owed_since is None or time.monotonic() < self._repeat_at:
            return
        found = self._find_keys()
        if found != self._keys:
            self.socket.close()
            self._keys = found
            self.socket = self._connect()
        self._repeat_at, self._unsent = time.monotonic() + self._repeat_seconds, True

    @property
    def _repeat_seconds(self) -> float:
        lacks_keys = protocol.over_tcp(self._address) and not self._keys
        return _KEYS_SECONDS if lacks_keys else REPEAT_SECONDS

    @property
    def _has_too_many_frames(self) -> bool:
        """They all go into one message, with the mask."""
        frames = self._frames
        return bool(frames and (len(frames) + 1) * frames.row_bytes > protocol.MOST_BYTES)

    def _flush(self) -> None:
        """Send what the queue has room for; the rest waits for the next call."""
        if not self._unsent and time.monotonic() < self._sent_at + GATHER_SECONDS:
            return
        self._sent_at, run = time.monotonic(), self._run
        row_bytes = self._rows.row_bytes
        with contextlib.suppress(zmq.Again):
            while self._sent < len(self._rows):
                piece = self._rows[self._sent : self._sent + protocol.PIECE_BYTES // row_bytes + 1]
                self.socket.send(pack(NewRows(self._sent, piece)), zmq.NOBLOCK)
                self._sent += len(piece)
            if self._unsent and not self._has_too_many_frames:
                about = str(run.study), run.model, dict(run.point), run.end
                ask = Ask(
                    protocol.VERSION,
                    self._serial + 1,
                    *about,
                    self._count,
                    self._mask,
                    self._frames,
                )
                self.socket.send(pack(ask), zmq.NOBLOCK)
                self._serial, self._unsent = self._serial + 1, False


class Forecasts:
    """One run's forecasts, from the server at `address` or else from one of its own.

    If the server fails, this says so once and the solver runs on.
    """

    def __init__(self, run: AskingRun, address: str | None) -> None:
        self.error = ""  # why there is no forecast, while that lasts
        self._server = None if address else EmbeddedServer(run.study, run.model)
        self._address = self._server.address if self._server else str(address)
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._client = Client(self._context, self._address, run)
        self.update, self.ask = self._client.update, self._client.ask
        self._warned = False

    def receive(self, wait: bool) -> CheckpointForecast | None:
        """It does not wait for a server that has failed, until that has answered again."""
        deadline = time.monotonic() + (PATIENCE if wait and not self.error else 0)
        while True:
            is_waiting = time.monotonic() < deadline
            reply = self._client.receive(_POLL_SECONDS if is_waiting else 0)
            if isinstance(reply, Answered):
                self.error = ""
                return reply.forecast
            if reply:
                self._warn(reply.reason)
            elif self._server and not self._server.alive():
                self._warn(f"the surrogate server has died: {self._server.cause_of_death()}")
            elif self._client.silence >= PATIENCE:
                self._warn(f"the surrogate server at {self._address} does not answer")
            if self.error or not is_waiting:
                return None

    def close(self) -> None:
        self._client.close()
        self._context.term()
        if self._server:
            self._server.close()

    def _warn(self, error: str) -> None:
        if not self._warned:
            log.warning("no forecast, so the solver runs on: %s", error)
        self.error, self._warned = error, True
