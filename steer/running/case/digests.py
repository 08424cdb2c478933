"""Digests of files, fast enough for a mesh of gigabytes."""

import hashlib
import os
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_CHUNK_BYTES = 1 << 20
_GZIP_HEADER_BYTES = 10  # they hold the time of compression
_DIGITS = 12
_THREADS = 4
_QUIET_NANOSECONDS = 2_000_000_000  # a file's times are too coarse to show an edit sooner
_MOST_KNOWN = 100_000

Stamp = tuple[int, ...]

_known: dict[Stamp, str] = {}
_originals: dict[Stamp, Path] = {}


def stamp(path: Path) -> Stamp:
    """What changes whenever a file is written. It is empty if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def note_copies(copies: Iterable[tuple[Path, Path]]) -> None:
    """Takes each (original, copy) for one file until the copy changes, to read it only once."""
    _originals.clear()
    _originals.update({stamp(copy): original for original, copy in copies})


def of_text(text: str) -> str:
    """A short digest of a text."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:_DIGITS]


def of_files(paths: Sequence[Path]) -> str:
    """One digest of the files' contents, in this order."""
    if len(paths) == 1:
        return _of_file(paths[0])
    with ThreadPoolExecutor(_THREADS) as pool:
        return of_text(" ".join(pool.map(_of_file, paths)))


def _of_file(path: Path) -> str:
    original = _originals.get(stamp(path))
    path = original or path
    before = stamp(path)
    if before in _known:
        return _known[before]
    last_change = max(before[-2:], default=0)  # of the content or of the status
    is_quiet = original is not None or time.time_ns() - last_change > _QUIET_NANOSECONDS
    sha = hashlib.sha256()
    try:
        with path.open("rb", buffering=0) as file:
            file.seek(_GZIP_HEADER_BYTES if path.suffix == ".gz" else 0, os.SEEK_SET)
            while chunk := file.read(_CHUNK_BYTES):
                sha.update(chunk)
    except OSError:
        return "unreadable"
    digest = sha.hexdigest()[:_DIGITS]
    if is_quiet and len(_known) < _MOST_KNOWN:
        _known[before] = digest
    return digest
