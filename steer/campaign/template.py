"""A folder of input files, and the folder that a run gets from it."""

import hashlib
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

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


def prune(folder: Path, patterns: Sequence[str]) -> str:
    """Delete all but what the patterns match, and what is under that. Gives why it did not."""
    try:
        matches = {pattern: set(folder.glob(pattern)) for pattern in patterns}
        if idle := [pattern for pattern, paths in matches.items() if not paths]:
            return f"nothing matches {idle[0]}"
        kept: set[Path] = set().union(*matches.values())
        kept |= {path.resolve() for path in kept}
        for path in sorted(folder.rglob("*"), reverse=True):
            if path in kept or not kept.isdisjoint(path.parents):
                continue
            if path.is_symlink() or not path.is_dir():
                path.unlink()
            elif not any(path.iterdir()):
                path.rmdir()
    except OSError as error:
        return str(error)
    return ""
