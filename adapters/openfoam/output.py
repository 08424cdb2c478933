"""The files that OpenFOAM's function objects write under postProcessing, on both lines."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

from adapters.cells import number
from adapters.formats import BadLine, FilePlace, Parser
from adapters.rows import Array

_KINDS = {
    "openfoam-probes": re.compile(r"#\s*Probe\s+\d+\s+\("),
    "openfoam-forces": re.compile(r"#\s*((Forces?|Moments?|Force coefficients)\s*$|CofR\s*:)"),
    "openfoam-fieldvalue": re.compile(r"#\s*(Selection|Region( type)?|Faces|Cells)\s*:"),
    "openfoam-residuals": re.compile(r"#\s*(Residuals|Solver information)\s*$"),
}
_TIME = re.compile(r"#\s*Time(\s|$)")
_PADDED_TIME = re.compile(r"# Time( +\t| +# |\s+(patch|field)\s)")
_PROBE_NUMBERS = re.compile(r"#\s*Probe((?:\s+\d+)+)\s*")
_NESTED = re.compile(r"(\w+?)s?\((pressure[\w, ]*)\)")  # forces(pressure viscous porous)
_GROUP = re.compile(r"(?<!\S)\(([^()]*)\)")  # (total_x total_y total_z)
_ITEM = re.compile(r"\(([^()]*)\)|([^\s()]+)")
_NUMERAL = r"[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_COMPONENTS = {
    2: ("x", "y"),
    3: ("x", "y", "z"),
    6: ("xx", "xy", "xz", "yy", "yz", "zz"),
    9: ("xx", "xy", "xz", "yx", "yy", "yz", "zx", "zy", "zz"),
}
_NO_BRACKETS = str.maketrans("()", "  ")


class FunctionObjectParser(Parser):
    """Reads the table of one function object.

    A vector becomes a column for each component, so the names are only known at the first row. Some
    files have a line for each patch or field at each time. Those lines become one row, with names
    such as `max(inlet)`.
    """

    format = "openfoam-table"

    def __init__(self, time_column: str | None, mixed: bool) -> None:
        super().__init__(time_column, mixed)
        self._names: list[str] = []  # as in the header
        self._probes: list[str] = []
        self._fresh = False  # no row since the header
        self._gathered: dict[str, float] = {}  # the lines of one time

    def claims(self, line: str, before: Sequence[str]) -> bool:
        if _KINDS["openfoam-probes"].match(line):
            return True
        if not _TIME.match(line) or "," in _NESTED.sub("", line):
            return False
        titled = any(kind.match(above) for above in before for kind in _KINDS.values())
        return titled or bool(_PADDED_TIME.match(line) or _NESTED.search(line))

    def default_axis(self) -> str | None:
        return "Time"

    def read_plain(self, lines: list[str]) -> Array | None:
        if self._fresh or self._labelled():
            return None
        bracketed = "(" in lines[0]
        return self.plain_rows([s.translate(_NO_BRACKETS) for s in lines] if bracketed else lines)

    def read(self, line: str) -> None:
        if line.startswith("#"):
            self._read_comment(line)
            return
        items = [(group or word).split() for group, word in _ITEM.findall(line)]
        if not self._names or not items or not items[0] or number(items[0][0]) is None:
            return
        parsed = (number(cell) for item in items for cell in item)
        values = [math.nan if value is None else value for value in parsed]
        if self._labelled():
            self._gather(items, values)
            return
        if self._fresh or len(values) > len(self.columns):
            self.header(self._flat_names(items))
            self._fresh = False
        self.row(values)

    def end(self) -> None:
        if self._fresh and not self._labelled() and not self._gathered:
            self.header(self._names)
        elif not self.columns:
            self._give_gathered()

    def forget(self) -> None:
        self._gathered = {}

    def _read_comment(self, line: str) -> None:
        if _TIME.match(line):
            names = _GROUP.sub(r"\1", _NESTED.sub(_unnested, line.replace("#", " "))).split()
            self._names = names + self._probes if names == ["Time"] else names
            self._fresh = True
        elif probes := _PROBE_NUMBERS.fullmatch(line):
            self._probes = probes[1].split()
        elif self.format == FunctionObjectParser.format:
            self.format = next(
                (name for name, kind in _KINDS.items() if kind.match(line)), self.format
            )

    def _labelled(self) -> bool:
        """Whether the second column names a patch or a field."""
        return self._names[1:2] in (["patch"], ["field"])

    def _flat_names(self, items: list[list[str]]) -> list[str]:
        if sum(map(len, items)) == len(self._names):
            return self._names
        if len(items) != len(self._names):
            raise BadLine(
                f"{len(items)} values are under {len(self._names)} names; restore the header that "
                "OpenFOAM wrote, or leave this file out of solver.watch"
            )
        return [
            name if len(item) == 1 else f"{name}_{part}"
            for name, item in zip(self._names, items, strict=True)
            for part in _COMPONENTS.get(len(item), range(len(item)))
        ]

    def _gather(self, items: list[list[str]], values: list[float]) -> None:
        if len(items) == len(self._names) + 1:  # the label is like mag(U)
            items = [items[0], [f"{items[1][0]}({' '.join(items[2])})"], *items[3:]]
            values = values[:1] + values[2:]
        if self._gathered and self._gathered["Time"] != values[0]:
            self._give_gathered()
        if len(items) == len(self._names):
            names = [f"{name}({items[1][0]})" for name in self._flat_names(items)[2:]]
            self._gathered |= {"Time": values[0], **dict(zip(names, values[2:], strict=True))}
        if tuple(self._gathered) == self.columns:
            self._give_gathered()

    def _give_gathered(self) -> None:
        if self._gathered and tuple(self._gathered) != self.columns:
            self.header(list(self._gathered))
        self.row(list(self._gathered.values()))
        self._gathered = {}


def _unnested(group: re.Match[str]) -> str:
    return " ".join(f"{group[1]}_{part}" for part in group[2].replace(",", " ").split())


def place(path: Path, head: bytes) -> FilePlace | None:
    """Where a function object's file belongs among those of a restarted run.

    Each start writes `<object>/<start time>/<file>`, and a repeated start `<file>_<time>.dat`.
    """
    first_line = head.decode(errors="replace").partition("\n")[0]
    titled = any(kind.match(first_line) for kind in _KINDS.values())
    ours = titled or (head.startswith(b"#") and "postProcessing" in path.absolute().parts)
    if not ours or not re.fullmatch(_NUMERAL, path.parent.name):
        return None
    name, attempt = path.name, 0.0
    repeat = re.fullmatch(rf"(.+)_({_NUMERAL})\.dat", name)
    if repeat and (repeat[2] == path.parent.name or path.with_name(f"{repeat[1]}.dat").exists()):
        name, attempt = f"{repeat[1]}.dat", path.stat().st_mtime + 1
    return FilePlace(path.parent.parent / name, float(path.parent.name), attempt)
