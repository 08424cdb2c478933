"""One msgpack message a frame, from a DEALER for each run to the server's ROUTER."""

import re
from typing import Annotated

import msgspec
import numpy as np

from steer.errors import SteerError
from steer.series import Array, Series
from steer.stopping.forecast import Outlook
from steer.study.record import Audit

VERSION = 2
MOST_BYTES = 256 << 20  # of one message to the server
MOST_RUN_BYTES = 4 << 30  # of all the rows of one run
PIECE_BYTES = 4 << 20  # rows are sent in pieces of about this size
HEARTBEAT_SECONDS = 5
FROZEN_SECONDS = 60  # without a heartbeat, after which a line is dropped

Count = Annotated[int, msgspec.Meta(ge=0)]


class Message(msgspec.Struct, tag=True, frozen=True):
    pass


class Rows(Message, frozen=True):
    """They take the place of row number `first` and all after it."""

    first: Count
    rows: Series

    def __post_init__(self) -> None:
        times = self.rows.times
        if times.ndim != 1 or not (np.isfinite(times).all() and (times[1:] > times[:-1]).all()):
            raise ValueError("the times do not increase")
        if any(values.shape[:1] != times.shape for values in self.rows.values.values()):
            raise ValueError("a quantity lacks a value for each time")


class Ask(Message, frozen=True):
    """For the outlook after `count` rows or, of a run that has ended, for a check."""

    version: int
    serial: int
    study: str
    model: str
    point: dict[str, float | str]
    end: float
    count: Count
    mask: Array | None = None
    check: bool = False
    broke: bool = False
    earliest: float = -np.inf  # the run is not stopped before this time


class Bye(Message, frozen=True):
    pass


class Foreseen(Message, frozen=True):
    serial: int
    outlook: Outlook


class Checked(Message, frozen=True):
    serial: int
    check: Audit
    outlook: Outlook | None = None  # that it would have been stopped on


class Lost(Message, frozen=True):
    """The server does not have all the rows, as after a restart: send them again."""

    serial: int


class Refused(Message, frozen=True):
    serial: int
    reason: str


Request = Rows | Ask | Bye
Reply = Foreseen | Checked | Lost | Refused


def over_tcp(address: str) -> bool:
    return address.startswith("tcp://")


def checked_address(address: str, binding: bool = False) -> str:
    """A server may leave the host, or the port, open as *."""
    local = address.startswith("ipc://") and 0 < len(address.encode()) - len("ipc://") <= 107
    local &= not address.startswith("ipc://@")  # an abstract socket has no owner, and lets all in
    remote = re.fullmatch(r"tcp://(?:\*|\w[\w.-]*):(\*|\d{1,5})", address)
    if local or (
        remote and (binding or "*" not in address) and int(remote[1].strip("*") or 0) < 2**16
    ):
        return address
    raise SteerError(
        f"{address} is no address that steer can use; write tcp://HOST:PORT, or ipc:// and a path "
        "of up to 107 bytes, like ipc:///tmp/my-study.sock"
    )
