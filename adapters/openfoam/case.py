"""Finding a launch's OpenFOAM case and reading its settings."""

import re
from pathlib import Path

from adapters.launch import Launch, calls

_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_INCLUDE = re.compile(r'#(?:include|includeIfPresent|sinclude)\s+"([^"]+)"')
_INNERMOST = re.compile(r"\{[^{}]*\}")
_DEPTH = 5  # includes within includes


def case_folder(launch: Launch) -> Path:
    """Where `-case` or a `cd` leads, if there is a case; otherwise the launch's own folder."""
    found = calls(launch)
    named = [call.folder / case for call in found if (case := call.after("-case"))]
    solving = [call.folder for call in found if call.runs(re.compile(r"\w+Foam|foam\w*Run"))]
    for folder in [*reversed(named), *reversed(solving), launch.folder, *(c.folder for c in found)]:
        if control_dict(folder).exists():
            return folder
    return launch.folder


def control_dict(case: Path) -> Path:
    return case / "system" / "controlDict"


def dictionary(path: Path, depth: int = _DEPTH) -> str:
    """The file's text, without comments and with its includes. Empty if it cannot be read."""
    try:
        text = path.read_text(errors="replace")
    except OSError:
        return ""

    def included(directive: re.Match[str]) -> str:
        name = re.sub(r"^(\$FOAM_CASE|\$\{FOAM_CASE\}|<case>)", "..", directive[1])
        name = name.replace("<system>", ".")
        return dictionary(path.parent / name, depth - 1) if depth else ""

    return _INCLUDE.sub(included, uncommented(text))


def uncommented(text: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or " ", text)


def setting(text: str, keyword: str) -> str | None:
    """The last value of a top-level keyword."""
    count = 1
    while count:
        text, count = _INNERMOST.subn(" ", text)
    values = dict(re.findall(r"(\w+)\s+([^\s;]+)\s*;", text))
    value: str | None = values.get(keyword)
    return values.get(value[1:]) if value and value.startswith("$") else value


def is_steady(case: Path) -> bool:
    schemes = re.search(r"ddtSchemes\s*\{([^}]*)\}", dictionary(case / "system" / "fvSchemes"))
    return schemes is not None and setting(schemes[1], "default") == "steadyState"
