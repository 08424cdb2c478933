"""The GPUs and the memory that this process may use."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import psutil

from steer.campaign.resources import Equipment

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"  # AMD's HIP reads it too
_BYTES_PER_MIB = 1 << 20
_CGROUPS = Path("/sys/fs/cgroup")
# By the controller that /proc/self/cgroup names, which is none in version 2.
_MEMORY_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def equipment() -> Equipment:
    limits = _memory_limits(Path("/proc/self/cgroup").read_text(), _CGROUPS)
    return Equipment(_gpus(), min([psutil.virtual_memory().total, *limits]) // _BYTES_PER_MIB)


@contextlib.contextmanager
def gpus_hidden(hidden: bool) -> Iterator[None]:
    """Keep the GPUs from the trainers and servers that are started meanwhile."""
    before = os.environ.get(VISIBLE_GPUS)
    if hidden:
        os.environ[VISIBLE_GPUS] = ""
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(VISIBLE_GPUS, None)
        else:
            os.environ[VISIBLE_GPUS] = before


def _gpus() -> tuple[str, ...]:
    if VISIBLE_GPUS in os.environ:
        listed = map(str.strip, os.environ[VISIBLE_GPUS].split(","))
        # CUDA reads the list up to the first entry that names no device, such as -1.
        valid = takewhile(lambda name: name.isdigit() or name.startswith(("GPU-", "MIG-")), listed)
        return tuple(dict.fromkeys(valid))
    if not shutil.which("nvidia-smi"):
        return ()
    listing = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True).stdout
    count = sum(line.startswith("GPU ") for line in listing.splitlines())
    return tuple(map(str, range(count)))


def _memory_limits(membership: str, root: Path) -> Iterator[int]:
    """The limits, in bytes, that a container or a batch system has set through control groups."""
    for line in membership.splitlines():
        _, controller, path = line.split(":", 2)
        if controller in _MEMORY_LIMIT_FILES:
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                with contextlib.suppress(OSError, ValueError):  # there is none, or it is "max"
                    file = root / controller / folder / _MEMORY_LIMIT_FILES[controller]
                    yield int(file.read_text())
