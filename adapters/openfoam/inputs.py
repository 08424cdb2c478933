"""The files that a person wrote to define an OpenFOAM case."""

import re
from pathlib import Path

from adapters.openfoam.case import uncommented

_SMALL = 1 << 17  # bytes
_MADE_BY_MESHING = frozenset(
    {"polyMesh", "faMesh", "triSurface", "geometry", "extendedFeatureEdgeMesh", "uniform"}
)
_NO_INPUT = re.compile(r"\..*|decomposeParDict.*|cellToRegion|cellDecomposition|.*(~|\.bak|\.gz)")
_COMPUTED = re.compile(rb"\bnonuniform\b")  # a value for each cell or face
_RUN_CONTROL = re.compile(
    r"\b(startFrom|stopAt|endTime|purgeWrite|runTimeModifiable|time(Format|Precision)"
    r"|write(Control|Interval|Format|Precision|Compression))\s[^;{}]*;"
)
_MEASURING = re.compile(
    r"\b(?:probeLocations|patches|operation|CofR|rhoInf|magUInf|[lA]Ref|(?:lift|drag)Dir)\s[^;{}]*;"
)


def essence(text: str) -> str:
    """Of the function objects, only what changes the meaning of a column is kept."""
    text = _RUN_CONTROL.sub(" ", uncommented(text))
    if not (functions := re.search(r"\bfunctions\s*\{", text)):
        return text
    depth, end = 1, len(text)
    for brace in re.compile("[{}]").finditer(text, functions.end()):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            end = brace.end()
            break
    kept = _MEASURING.findall(text, functions.end(), end)
    return " ".join([text[: functions.start()], *kept, text[end:]])


def case_inputs(case: Path) -> tuple[Path, ...]:
    """Where there is an original, such as 0.orig or U.orig, the run makes the copy from it."""
    start = "0.orig" if (case / "0.orig").is_dir() else "0"
    found = [
        path
        for folder in ("system", "constant", start)
        for pattern in ("*", "*/*")  # the second is for regions
        for path in sorted((case / folder).glob(pattern))
    ]
    return tuple(path for path in found if _is_input(path))


def _is_input(path: Path) -> bool:
    if path.parent.name in _MADE_BY_MESHING or _NO_INPUT.fullmatch(path.name):
        return False
    if not path.is_file() or path.with_name(f"{path.name}.orig").exists():
        return False
    return path.stat().st_size <= _SMALL and not _COMPUTED.search(path.read_bytes())
