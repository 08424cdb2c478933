"""The kernel's notices that a solver has written something, by inotify(7).

Waiting for them costs the file system nothing. They tell only of what is written from this host.
"""

import ctypes
import glob
import os
import select
import struct
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

_IN_MODIFY, _IN_CLOSE_WRITE, _IN_MOVED_TO, _IN_CREATE = 0x2, 0x8, 0x80, 0x100
_IN_IGNORED, _IN_ONLYDIR = 0x8000, 0x1000000
_OF_A_FOLDER = _IN_CLOSE_WRITE | _IN_MOVED_TO | _IN_CREATE | _IN_ONLYDIR
_EVENT = struct.Struct("iIII")  # the watch, the mask, a cookie, and the length of a name after it
_READ_BYTES = 1 << 16
_MOST_FOLDERS = 128  # a user may have as few as 8,192 watches in all
_ANY_DEPTH = "**"
_LIBC = ctypes.CDLL(None)

Parts = tuple[str, ...]  # of a pattern, from some folder down to the file's name


@dataclass
class _Folder:
    """A watched folder, with the patterns of the files that are awaited in or below it."""

    path: Path
    patterns: set[Parts] = field(default_factory=set)


class Notices:
    """Tells of writes to some files, and of new files that match some patterns.

    It tells nothing where the kernel refuses, as when all of the user's inotify instances are used.
    """

    def __init__(self, folder: Path) -> None:
        """Patterns are taken from `folder`."""
        self.descriptors: list[int] = []  # at most one, which is readable while there are notices
        self._folder = folder
        self._patterns: Sequence[str] = ()
        self._files: set[int] = set()  # by the kernel's number for each watch
        self._folders: dict[int, _Folder] = {}  # by the same, the oldest first

    def follow(self, files: Sequence[Path], patterns: Sequence[str]) -> None:
        """From now on, tells of these and of no others."""
        if not self.descriptors:
            descriptor = _LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
            if descriptor < 0:
                return
            self.descriptors = [descriptor]
        before, self._files = self._files, {self._watch(file, _IN_MODIFY) for file in files}
        for watch in before - self._files:
            self._unwatch(watch)
        if patterns != self._patterns:
            self._patterns = patterns
            for watch in list(self._folders):
                self._unwatch(watch)
            own = glob.escape(str(self._folder)) + os.sep
            for pattern in (Path(pattern.removeprefix(own)) for pattern in patterns):
                top = Path(pattern.anchor) if pattern.anchor else self._folder
                self._enter(top, pattern.relative_to(pattern.anchor).parts)

    def take(self) -> tuple[bool, bool]:
        """Whether anything has happened since the last call, and whether there may be a new file.

        A file is new once it has been closed after writing, or moved to its name. One that has only
        been made is not, as it would be read half written.
        """
        if not select.select(self.descriptors, [], [], 0)[0]:
            return False, False
        data, has_new_file = os.read(self.descriptors[0], _READ_BYTES), False
        for watch, mask, name in _events(data) if self._folders else ():
            folder = self._folders.get(watch)
            if mask & _IN_IGNORED:  # it has been deleted
                self._folders.pop(watch, None)
            elif folder:
                for parts in list(folder.patterns):
                    if fnmatchcase(name, parts[0]):
                        has_new_file |= len(parts) == 1 and not mask & _IN_CREATE
                        has_new_file |= self._enter(folder.path / name, _below(parts))
        return True, has_new_file

    def close(self) -> None:
        """The kernel takes some 20 ms over it, for which a campaign's next run need not wait."""
        if self.descriptors:
            threading.Thread(target=os.close, args=[self.descriptors.pop()]).start()

    def _enter(self, top: Path, pattern: Parts) -> bool:
        """Watches a folder, and those below it that the pattern leads through. False if none."""
        waiting, entered = deque([(top, pattern)] if pattern else []), 0
        while waiting and entered < _MOST_FOLDERS:
            path, parts = waiting.popleft()
            watch = self._watch(path, _OF_A_FOLDER)
            if watch < 0:
                continue
            entered += 1
            self._folders.setdefault(watch, _Folder(path)).patterns.add(parts)
            if parts[0] == _ANY_DEPTH and parts[1:]:
                waiting.appendleft((path, parts[1:]))
            if _below(parts):
                names = glob.glob(parts[0] + os.sep, root_dir=path)  # noqa: PTH207
                waiting.extend((path / name, _below(parts)) for name in names)
        while len(self._folders) > _MOST_FOLDERS:  # the oldest of the deepest goes first
            self._unwatch(max(self._folders, key=lambda one: len(self._folders[one].path.parts)))
        return entered > 0

    def _watch(self, path: Path, mask: int) -> int:
        """Negative if it has gone, or the user has no watches left."""
        watch: int = _LIBC.inotify_add_watch(self.descriptors[0], os.fsencode(path), mask)
        return watch

    def _unwatch(self, watch: int) -> None:
        _LIBC.inotify_rm_watch(self.descriptors[0], watch)
        self._folders.pop(watch, None)


def _events(data: bytes) -> Iterator[tuple[int, int, str]]:
    """Each one's watch, mask and name."""
    start = 0
    while start < len(data):
        watch, mask, _, length = _EVENT.unpack_from(data, start)
        start += _EVENT.size + length
        yield watch, mask, os.fsdecode(data[start - length : start].rstrip(b"\0"))


def _below(parts: Parts) -> Parts:
    """What is left of a pattern in a folder that matches its first part."""
    return parts if parts[0] == _ANY_DEPTH else parts[1:]
