"""Writing files so that a crash or a full disk leaves none half written."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Give a name to write to; what is written there then takes the place of `path`.

    Unless it is `durable`, a loss of power may leave the file empty.
    """
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        yield temporary
        if durable:
            with temporary.open("rb", buffering=0) as file:
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def allocate(file: IO[bytes], size: int) -> None:
    """Take `size` bytes of the disk for the file now. Raises OSError if there is no room."""
    os.posix_fallocate(file.fileno(), 0, size)
