"""A folder of input files, and the folder that a run gets from it."""

import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from steer.running import result

TEXT_BYTES = 4 << 20  # a larger file is copied as it is


class Template:
    def __init__(self, root: Path | None) -> None:
        self.root = root or Path()
        self._paths = [path.relative_to(root) for path in sorted(root.rglob("*"))] if root else []
        files = (path for path in self._paths if not (self.root / path).is_symlink())
        texts = {path: _text(self.root / path) or "" for path in files}
        self.to_fill = {path: text for path, text in texts.items() if "{{" in text or "{%" in text}

    def digest(self, essence: Callable[[str], str]) -> str:
        digest = hashlib.sha256()
        for path in self._paths:
            digest.update(bytes(path))
            if (text := _text(self.root / path)) is not None:
                digest.update(ascii(essence(text).split()).encode())
            elif (self.root / path).is_file():
                with (self.root / path).open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def copy(self, folder: Path, filled: dict[Path, str]) -> None:
        folder.mkdir()
        for path in self._paths:
            source, target = self.root / path, folder / path
            if source.is_symlink():
                inside = source.resolve().is_relative_to(self.root)
                relative = os.path.relpath(source.resolve(), source.parent)
                target.symlink_to(relative if inside else source.resolve())
            elif source.is_dir():
                target.mkdir()
            elif path in filled:
                target.write_text(filled[path], "utf-8", "surrogateescape")
                shutil.copymode(source, target)
            else:
                shutil.copy(source, target)


def _text(path: Path) -> str | None:
    if (
        not path.is_file()
        or path.stat().st_size > TEXT_BYTES
        or b"\0" in (data := path.read_bytes())
    ):
        return None
    return data.decode("utf-8", "surrogateescape")


def for_restart(
    folder: Path, asked: float, before: Iterable[Path], inputs: Iterable[Path]
) -> set[Path]:
    """List what a stopped run needs in order to go on. A folder does not stand for its files.

    That is what was there `before` the solver started, the solver's `inputs` with all that is
    under them, and whatever was written or renamed since the solver was `asked` to stop.
    """
    needed = set(before)
    for path in inputs:
        needed |= {path, *path.rglob("*")}
    for path in folder.rglob("*"):
        status = path.lstat()
        if max(status.st_mtime, status.st_ctime) >= asked:
            needed.add(path)
    return needed


def prune(folder: Path, patterns: Sequence[str], needed: Collection[Path] = ()) -> str:
    """Delete all but what is `needed`, what the patterns match, and what is under that.

    A link that stays keeps what it points to. The result says why nothing was deleted, if so.
    """
    try:
        folder = folder.resolve()
        matches = {pattern: set(folder.glob(pattern)) for pattern in patterns}
        if idle := [pattern for pattern, paths in matches.items() if not paths]:
            return f"nothing matches {idle[0]}"
        whole = {folder / result.NAME}.union(*matches.values())  # kept with all that they hold
        whole |= {path.resolve() for path in whole}
        alone = {path.parent.resolve() / path.name for path in needed}

        def is_kept(path: Path) -> bool:
            return path in alone or path in whole or not whole.isdisjoint(path.parents)

        paths = sorted(folder.rglob("*"), reverse=True)
        whole |= {path.resolve() for path in paths if path.is_symlink() and is_kept(path)}
        for path in paths:
            if is_kept(path):
                continue
            if path.is_symlink() or not path.is_dir():
                path.unlink()
            elif not any(path.iterdir()):
                path.rmdir()
    except (OSError, RuntimeError) as error:  # the second is a loop of links
        return str(error)
    return ""
