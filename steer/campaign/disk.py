"""Telling a full disk from a fault of the run's own."""

import errno
import os
import re
import tempfile
from pathlib import Path

from steer.study.record import Record

_PROBE_BYTES = 1 << 18  # a disk that does not take this much is full
_DISK_FULL = re.compile(r"no space left on device|disk quota exceeded", re.IGNORECASE)


def was_full(record: Record, folder: Path) -> bool:
    """Whether the run says that the disk was full, or its folder takes no more now."""
    return bool(_DISK_FULL.search(f"{record.reason}\n{record.log_tail}")) or _is_full(folder)


def _is_full(folder: Path) -> bool:
    """Find out by writing, since the free space that a disk reports ignores quotas."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(_PROBE_BYTES))  # a disk may compress zeros to nothing
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return False
