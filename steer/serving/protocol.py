"""One msgpack message a frame, from a DEALER for each run to the server's ROUTER."""

import re
from typing import Annotated

import msgspec
import numpy as np

from steer.errors import SteerError
from steer.series import Array, Series
from steer.stopping.forecast import CheckpointForecast

VERSION = 5
MOST_BYTES = 256 << 20  # of one message to the server
MOST_RUN_BYTES = 4 << 30  # of all the rows of one run
PIECE_BYTES = 4 << 20  # rows are sent in pieces of about this size
HEARTBEAT_SECONDS = 5
FROZEN_SECONDS = 60  # without a heartbeat, after which a line is dropped
_LONGEST_PATH = 107  # bytes, of a Unix socket
_PORTS = 2**16

Count = Annotated[int, msgspec.Meta(ge=0)]


class _Message(msgspec.Struct, tag=True, frozen=True):
    pass


class NewRows(_Message, frozen=True, tag="Rows"):
    """They take the place of row number `first` and all after it."""

    first: Count
    rows: Series

    def __post_init__(self) -> None:
        times = self.rows.times
        if times.ndim != 1 or not (np.isfinite(times).all() and (times[1:] > times[:-1]).all()):
            raise ValueError("the times do not increase")
        if any(values.shape[:1] != times.shape for values in self.rows.values.values()):
            raise ValueError("a quantity lacks a value for each time")


class Ask(_Message, frozen=True):
    """Asks for the forecast from the run's first `count` rows."""

    version: int
    serial: int
    study: str
    model: str
    point: dict[str, float | str]
    end: float
    count: Count
    mask: Array | None = None
    frames: Series | None = None  # of fields on a mesh, as the model samples them


class Bye(_Message, frozen=True):
    """The run has ended, so the server may forget its rows."""


class Answered(_Message, frozen=True):
    """The forecast that the question of this serial number asked for."""

    serial: int
    forecast: CheckpointForecast


class Lost(_Message, frozen=True):
    """The server does not have all the rows, as after a restart: send them again."""

    serial: int


class Refused(_Message, frozen=True):
    """There is no forecast, and the solver runs on."""

    serial: int
    reason: str


Request = NewRows | Ask | Bye
Reply = Answered | Lost | Refused


def over_tcp(address: str) -> bool:
    return address.startswith("tcp://")


def checked_address(address: str, binding: bool = False) -> str:
    """A server may leave the host, or the port, open as *."""
    if _is_local(address) or _is_remote(address, binding):
        return address
    raise SteerError(
        f"{address} is no address that steer can use; write tcp://HOST:PORT, or ipc:// and a path "
        f"of up to {_LONGEST_PATH} bytes, like ipc:///tmp/my-study.sock"
    )


def _is_local(address: str) -> bool:
    path = address.removeprefix("ipc://")
    is_abstract = path.startswith("@")  # such a socket has no owner, and lets all in
    return path != address and 0 < len(path.encode()) <= _LONGEST_PATH and not is_abstract


def _is_remote(address: str, binding: bool) -> bool:
    parts = re.fullmatch(r"tcp://(?:\*|\w[\w.-]*):(\*|\d{1,5})", address)
    if not parts or ("*" in address and not binding):
        return False
    return parts[1] == "*" or int(parts[1]) < _PORTS
