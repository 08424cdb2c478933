"""Telling which program a command line runs."""

import contextlib
import re
import shutil
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from adapters.launch.call import RUNS_NOTHING, Launch
from adapters.launch.shell import SHELLS, calls, shell_line

_PYTHON = re.compile(r"i?python[\d.]*")
_REDIRECTION = re.compile(r"[\d&]?[<>].*")
_LOADS_SOFTWARE = ("conda", "mamba", "spack", "ml", "source", ".")  # as in `spack load lammps`
_SCRIPT_BYTES = 1 << 20


def program_in(words: Sequence[str], program: re.Pattern[str]) -> str | None:
    """The word that names this program, in its own command line or in that of a launcher."""
    first = Path(words[0]).name or "." if words else "."
    is_shell = first in SHELLS or shell_line(words) is not None
    if is_shell or first in _LOADS_SOFTWARE or RUNS_NOTHING.fullmatch(first):
        return None
    arguments = takewhile(lambda word: not _REDIRECTION.fullmatch(word), words)
    return next((word for word in arguments if program.fullmatch(Path(word).name)), None)


def find_program(word: str, folder: Path) -> Path | None:
    """The file that a shell in this folder would run for this word."""
    found = shutil.which(folder / word if "/" in word else word)
    return Path(found) if found else None


def python_script_importing(launch: Launch, module: str) -> Path | None:
    """A Python script that the command runs and that imports this module, if there is one."""
    package, _, last = module.rpartition(".")
    forms = [rf"from\s+{re.escape(module)}\b", rf"import\s+([\w., ]+,\s*)?{re.escape(module)}\b"]
    if package:
        forms.append(rf"from\s+{re.escape(package)}\s+import\s.*\b{last}\b")
    imports = re.compile(rf"^[ \t]*({'|'.join(forms)})", re.MULTILINE)
    for call in calls(launch):
        by_python = program_in(call.words, _PYTHON) is not None
        script = program_in(call.words, re.compile(r".+\.py"))
        if script:
            path = call.folder / script if by_python else find_program(script, call.folder)
            if path and imports.search(_head(path)):
                return path
    return None


def _head(path: Path) -> str:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(_SCRIPT_BYTES)
    return ""
