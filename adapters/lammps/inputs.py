"""The files that a LAMMPS script reads, and does not itself write."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path

from adapters.lammps.script import Command, Script, with_nested

_READERS = re.compile(
    r"read_\w+|rerun|molecule|include|jump|python|create_atoms|neb(/spin)?|\w+_coeff"
    r"|(pair|bond|angle|dihedral)_style"
)
_WRITING_FIXES = re.compile(r"ave/.*|print|reaxf?f?(/c)?/(bonds|species).*|saed/vtk|phonon|halt")
_SYSTEM_POTENTIALS = "/usr/share/lammps/potentials"  # Debian's build looks here by itself


def files_read(scripts: Sequence[tuple[Script, Path]]) -> tuple[Path, ...]:
    """Scripts and their includes, and the data, restart, molecule, potential and table files.

    Each script comes with the folder that it runs in. A later one may read what an earlier wrote.
    """
    read: list[Path] = []
    written: list[str] = []
    for script, folder in scripts:
        read += script.files
        for words in with_nested(script.commands):
            read += [path for name in _read(words) for path in _found(name, folder)]
            written += [_pattern(folder / name) for name in _written(words)]
    return tuple(
        path
        for path in dict.fromkeys(read)
        if not any(fnmatch.fnmatchcase(os.path.normpath(path), pattern) for pattern in written)
    )


def _read(words: Command) -> Command:
    """The arguments that may name a file to read."""
    match words:
        case ["variable", _, "file" | "atomfile", name]:
            return [name]
        case ["fix" | "compute", _, _, style, *arguments] if not _WRITING_FIXES.fullmatch(style):
            return arguments
        case ["molecule" | "pair_style", _, *arguments]:
            return arguments
    return words[1:] if _READERS.fullmatch(words[0]) else []


def _written(words: Command) -> Command:
    """The arguments that name a file to write."""
    match words:
        case ["write_restart" | "write_data" | "write_coeff" | "log", name, *_]:
            return [name]
        case ["restart", _, *names]:
            return [*names[:2], *(f"{name}.*" for name in names[:1])]
        case ["dump", _, _, _, _, name, *_] | ["write_dump", _, _, name, *_]:
            return [name]
        case ["pair_write", _, _, _, _, _, _, name, *_] | ["bond_write", _, _, _, _, name, *_]:
            return [name]
        case ["print", _, "file" | "append", name, *_]:
            return [name]
        case ["fix", _, _, style, *arguments]:
            keywords = ("file", "append") if _WRITING_FIXES.fullmatch(style) else ("outfile",)
            return [name for keyword, name in pairwise(arguments) if keyword in keywords]
    return []


def _found(name: str, folder: Path) -> Iterator[Path]:
    """The files of that name in the folder, or else the potential that is named like it."""
    if re.search(r"[*%]", name):  # a step or a rank in a file's name, or else a range of types
        is_file_name = re.search(r"[A-Za-z]", name)
        matches = glob.glob(_pattern(folder / name)) if is_file_name else []  # noqa: PTH207
        yield from (Path(match) for match in sorted(matches) if Path(match).is_file())
        return
    libraries = os.environ.get("LAMMPS_POTENTIALS", _SYSTEM_POTENTIALS).split(os.pathsep)
    places = [folder / name, *(folder / library / Path(name).name for library in libraries)]
    yield from islice(filter(os.path.isfile, places), 1)


def _pattern(path: Path) -> str:
    """A pattern for a name in which LAMMPS puts a step for *, and a rank or `base` for %."""
    return glob.escape(os.path.normpath(path)).replace("[*]", "[0-9]*").replace("%", "*")
