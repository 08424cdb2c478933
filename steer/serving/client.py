"""A run's end of the line. It never blocks unless told how long it may."""

import contextlib
import time

import zmq

from steer.packing import pack, unpack
from steer.series import NO_ROWS, Point, Series
from steer.serving import protocol
from steer.serving.protocol import Ask, Bye, Checked, Foreseen, Lost, Refused, Rows


class Client:
    def __init__(self, address: str, study: str, model: str, point: Point, end: float) -> None:
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.DEALER)
        self._socket.connect(address)
        self._about = study, model, dict(point), end
        self._rows = NO_ROWS
        self._sent = 0
        self._serial = 0
        self._void = 0  # answers up to this serial are about rows that have since been replaced
        self._question: tuple[bool, bool] = False, False
        self._unsent = False
        self._asked_at: float | None = None

    @property
    def silence(self) -> float:
        """For how many seconds an answer has been owed."""
        return 0.0 if self._asked_at is None else time.monotonic() - self._asked_at

    def update(self, rows: Series, first: int) -> None:
        """`rows` are all so far, and are new from number `first` on."""
        if first < len(self._rows):
            self._void = self._serial
        self._rows, self._sent = rows, min(self._sent, first)
        self._flush()

    def ask(self, check: bool = False, broke: bool = False) -> None:
        self._question, self._unsent = (check, broke), True
        self._asked_at = self._asked_at or time.monotonic()
        if check:
            self._void = self._serial
        self._flush()

    def receive(self, seconds: float = 0.0) -> Foreseen | Checked | Refused | None:
        deadline = time.monotonic() + seconds
        self._flush()
        while self._socket.poll(int(1000 * max(deadline - time.monotonic(), 0))):
            reply: protocol.Reply = unpack(self._socket.recv(), protocol.Reply)
            if isinstance(reply, Lost):
                if reply.serial == self._serial:
                    self._sent, self._unsent = 0, True
                    self._flush()
                continue
            self._asked_at = None if reply.serial == self._serial else time.monotonic()
            if reply.serial > self._void or isinstance(reply, Refused):
                return reply
        return None

    def close(self) -> None:
        with contextlib.suppress(zmq.Again):
            self._socket.send(pack(Bye()), zmq.NOBLOCK)
        self._context.destroy(linger=50)

    def _flush(self) -> None:
        """Send what the queue has room for; the rest waits for the next call."""
        row_bytes = 8 + sum(values[:1].nbytes for values in self._rows.values.values())
        with contextlib.suppress(zmq.Again):
            while self._sent < len(self._rows):
                piece = self._rows[self._sent : self._sent + protocol.PIECE_BYTES // row_bytes + 1]
                self._socket.send(pack(Rows(self._sent, piece)), zmq.NOBLOCK)
                self._sent += len(piece)
            if self._unsent:
                about = *self._about, len(self._rows), *self._question
                self._socket.send(
                    pack(Ask(protocol.VERSION, self._serial + 1, *about)), zmq.NOBLOCK
                )
                self._serial, self._unsent = self._serial + 1, False
