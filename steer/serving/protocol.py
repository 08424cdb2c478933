"""One msgpack message a frame, from a DEALER for each run to the server's ROUTER."""

import msgspec

from steer.errors import SteerError
from steer.series import Series
from steer.stopping.forecast import Outlook
from steer.study.record import Check

VERSION = 1
MOST_BYTES = 256 << 20  # of one message to the server
PIECE_BYTES = 4 << 20  # rows are sent in pieces of about this size


class Message(msgspec.Struct, tag=True, frozen=True):
    pass


class Rows(Message, frozen=True):
    """They take the place of row number `first` and all after it."""

    first: int
    rows: Series


class Ask(Message, frozen=True):
    """For the outlook after `count` rows or, of a run that has ended, for a check."""

    version: int
    serial: int
    study: str
    model: str
    point: dict[str, float | str]
    end: float
    count: int
    check: bool = False
    broke: bool = False


class Bye(Message, frozen=True):
    pass


class Foreseen(Message, frozen=True):
    serial: int
    outlook: Outlook


class Checked(Message, frozen=True):
    serial: int
    check: Check


class Lost(Message, frozen=True):
    """The server does not have all the rows, as after a restart: send them again."""

    serial: int


class Refused(Message, frozen=True):
    serial: int
    reason: str


Request = Rows | Ask | Bye
Reply = Foreseen | Checked | Lost | Refused


def checked_address(address: str) -> str:
    if not address.startswith("ipc://") or not 0 < len(address.encode()) - len("ipc://") <= 107:
        raise SteerError(
            f"{address} is no address that steer can use; write ipc:// and a path of up to 107 "
            "bytes, like ipc:///tmp/my-study.sock"
        )
    return address
