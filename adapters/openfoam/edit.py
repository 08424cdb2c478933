"""Setting `stopAt writeNow` in a running case's controlDict, and taking it back.

The original is set aside and a copy takes its place. Writing through a link instead would stop
every other case that shares the file.
"""

import os
import re
import shutil
import time
import zlib
from pathlib import Path

from adapters.openfoam.case import dictionary

# OpenFOAM only rereads a file whose time has risen by fileModificationSkew, 10 s by default.
_AHEAD = 600.0  # seconds
_ADDED = re.compile(
    rb"\r?\n// steer added this to stop the run, and will remove it \((\d+)\)\r?\n"
    rb"(?:#inputMode merge\r?\n)?stopAt writeNow;(?:\r?\n)?"
)
_STOP_AT = re.compile(rb"^([ \t]*stopAt\s+)(\w+)(?=\s*;)", re.MULTILINE)


def add_stop(control: Path) -> None:
    text = control.read_bytes()
    if _ADDED.search(text):
        return
    # The last entry wins, unless the file has chosen another way to treat repeats.
    mode = b"#inputMode merge\n" if "#inputMode" in dictionary(control) else b""
    note = b"\n// steer added this to stop the run, and will remove it (%d)\n" % zlib.crc32(text)
    _draft(control).unlink(missing_ok=True)
    shutil.copy2(control, _draft(control), follow_symlinks=False)
    _draft(control).replace(_original(control))
    modified = max(time.time(), control.stat().st_mtime) + _AHEAD
    _replace(control, text + note + mode + b"stopAt writeNow;\n", modified)


def remove_stop(control: Path) -> None:
    original = _original(control)
    if os.path.lexists(_draft(control)):
        _draft(control).unlink()
    if control.is_file() and not control.is_symlink():
        _restore(control, original)
    if os.path.lexists(original):
        original.unlink()


def _restore(control: Path, original: Path) -> None:
    text = control.read_bytes()
    added = _ADDED.search(text)
    if added:
        before, after = text[: added.start()], text[added.end() :]
        clean = before + (b"\n" if after and not before.endswith(b"\n") else b"") + after
    elif original.is_file():
        clean = _with_stop_at_of(original.read_bytes(), text)
    else:
        return
    if not original.is_file():
        _replace(control, clean)
    elif added and zlib.crc32(clean) == int(added[1]):
        original.replace(control)
    elif original.is_symlink() and added and zlib.crc32(original.read_bytes()) == int(added[1]):
        _replace(original.resolve(), clean)  # where the user's edit would have gone
        original.replace(control)
    elif clean != text:
        _replace(control, clean)


def _with_stop_at_of(original: bytes, text: bytes) -> bytes:
    """foamDictionary rewrites the whole file: the note is lost, and the entry stays."""
    values = [value for _, value in _STOP_AT.findall(original)] or [b"endTime"]
    return _STOP_AT.sub(lambda m: m[1] + values[-1] if m[2] == b"writeNow" else m[0], text)


def _replace(path: Path, text: bytes, modified: float | None = None) -> None:
    """By a rename, so that the solver never reads half a file."""
    draft = _draft(path)
    draft.write_bytes(text)
    shutil.copymode(path, draft)
    if modified is not None:
        os.utime(draft, (modified, modified))
    draft.replace(path)


def _original(control: Path) -> Path:
    return control.with_name(f".{control.name}.steer-original")


def _draft(control: Path) -> Path:
    return control.with_name(f".{control.name}.steer-draft")
