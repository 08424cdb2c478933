"""The text of an OpenFOAM case's dictionary files."""

import os
import re
from pathlib import Path

_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_INCLUDE = re.compile(r'#(?:include|includeIfPresent|sinclude)\s+"([^"]+)"')
_CASE = re.compile(r"^(?:\$FOAM_CASE|\$\{FOAM_CASE\}|<case>|<(system|constant)>)")
_DEPTH = 5  # includes within includes


def control_dict(case: Path) -> Path:
    return case / "system" / "controlDict"


def dictionary(path: Path) -> str:
    """The file's text, without comments and with its includes. Empty if it cannot be read."""
    system = next((folder for folder in path.parents if folder.name == "system"), path.parent)
    return _with_includes(path, system.parent.absolute(), _DEPTH)


def uncommented(text: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or " ", text)


def _with_includes(path: Path, case: Path, depth: int) -> str:
    try:
        text = path.read_text(errors="replace")
    except OSError:
        return ""

    def included(directive: re.Match[str]) -> str:
        name = _CASE.sub(lambda folder: str(case / (folder[1] or "")), directive[1])
        file = path.parent / os.path.expandvars(name)
        return _with_includes(file, case, depth - 1) + "\n" if depth else ""

    return _INCLUDE.sub(included, uncommented(text))
