"""Keeping hold of a file, so that its last rows can be read after a script moves or deletes it."""

import os
import weakref
from functools import cache
from pathlib import Path

# These keep a deleted file under a hidden name, such as .nfs0123, for as long as it is open.
_KEEP_OPEN_FILES = ("nfs", "fuse", "cifs", "smb")


class HeldFile:
    """A way to a file that does not depend on its name. It lasts as long as this object.

    `path` is opened anew for each read, as NFS shows another host's writes only after an open.
    """

    def __init__(self, path: Path, run_folder: Path) -> None:
        """A hidden name would make `rm -r` fail on a folder within the run's.

        So there it is the file's folder that is held, which outlasts a move and not a deletion.
        """
        by_folder = path.parent != run_folder and _keeps_open_files(path.parent.stat().st_dev)
        descriptor = os.open(path.parent if by_folder else path, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        self.descriptor = None if by_folder else descriptor  # of the file itself
        self.path = Path(f"/proc/self/fd/{descriptor}", path.name if by_folder else "")
        self.identity = identity(self.path.stat())


def identity(status: os.stat_result) -> tuple[int, int]:
    """What a file keeps when it is renamed."""
    return status.st_dev, status.st_ino


@cache
def _keeps_open_files(device: int) -> bool:
    number = f"{os.major(device)}:{os.minor(device)}"
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    kinds = (line.partition(" - ")[2] for line in mounts if line.split()[2] == number)
    return next(kinds, "").startswith(_KEEP_OPEN_FILES)
