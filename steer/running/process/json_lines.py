"""Messages between two processes, as lines of JSON over a pair of pipes.

The reaper imports this and must start fast, so it uses only the standard library.
"""

import contextlib
import json
import os
import select
from collections.abc import Callable, Sequence
from typing import Any

READ_BYTES = 1 << 16  # all that a pipe holds


def write_all(descriptor: int, data: bytes) -> None:
    """Write until nothing is left: a pipe or a terminal may take only a part at a time."""
    while data:
        data = data[os.write(descriptor, data) :]


def _encode(message: Any) -> bytes:
    return json.dumps(message).encode()


class JsonLines:
    """This is one process's end of a pair of pipes that carry a line of JSON for each message.

    A line that does not begin with `prefix` is someone else's output, and is skipped.
    """

    def __init__(
        self,
        incoming: int,
        outgoing: int,
        encode: Callable[[Any], bytes] = _encode,
        decode: Callable[[bytes], Any] = json.loads,
        prefix: bytes = b"",
    ) -> None:
        self.incoming = incoming
        self.outgoing = outgoing
        self._encode = encode
        self._decode = decode
        self._prefix = prefix
        self._partial_line = b""

    def send(self, *messages: Any) -> None:
        """Send them in one piece. If the other end has closed, it is `receive` that says so."""
        with contextlib.suppress(BrokenPipeError):
            write_all(self.outgoing, b"".join(self._encode(one) + b"\n" for one in messages))

    def ready(self, seconds: float, wakers: Sequence[int] = ()) -> bool:
        """Wait at most this long for something to receive, and say whether there is.

        The wait also ends when one of the descriptors `wakers` is readable.
        """
        readable, _, _ = select.select([self.incoming, *wakers], [], [], seconds)
        return self.incoming in readable

    def receive(self) -> list[Any] | None:
        """Read once, and give the messages that are now whole. None: the other end has closed."""
        data = os.read(self.incoming, READ_BYTES)
        if not data:
            return None
        *lines, self._partial_line = (self._partial_line + data).split(b"\n")
        return [self._decode(line) for line in lines if line.startswith(self._prefix)]
