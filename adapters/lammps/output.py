"""LAMMPS's output: thermo rows in a log or on the screen, and the files of `fix ave/*`."""

import math
import re
from collections.abc import Sequence

from adapters.adapter import LogState
from adapters.cells import number, numbers
from adapters.formats import Parser
from adapters.rows import Array

_BANNER = re.compile(
    r"LAMMPS \(\d|using \d+ OpenMP thread\(s\) per MPI task|Loop time of \S+ on \d+ procs"
)
_MEMORY = ("Per MPI rank memory allocation", "Memory usage per processor")
_MULTI = re.compile(r"-+ Step\s+(\d+) -+ CPU =\s*(\S+) \(sec\)")
_PAIR = re.compile(r"(\S+)\s*=\s*(\S+)")
_PAIRS = re.compile(r"(?:[^\s=]+\s*=\s*[^\s=]+(?:\s+|$))+")
_KEYWORD = re.compile(
    r"[cfv]_\S+|E_\w+|Step|Time|Temp|Press|(Pot|Kin|Tot)Eng|Enthalpy|Volume|Density|Atoms|CPU"
    r"|Elapsed|Dt|[LP][xyz]{1,2}"
)


_AVERAGES_TITLE = re.compile(r"# (Time|Chunk)-averaged data for fix")
_AVERAGES_HEADER = re.compile(r"#\s*Time[Ss]tep\s")


_LAST_WORDS = re.compile(r"^(?:Total wall time:|ERROR).*", re.MULTILINE)
_WALL_TIME = re.compile(r"Total wall time: (\d+):(\d+):(\d+)")
_PROCESSOR_GRID = re.compile(r"(\d+) by (\d+) by (\d+) MPI processor grid")


def log_state(head: str, tail: str) -> LogState | None:
    """LAMMPS ends a log with its wall time or an error. A soft halt only warns."""
    if not any(_BANNER.match(line) for line in head.splitlines()):
        return None
    last_run = re.split("|".join(_MEMORY), tail)[-1]
    last_words = "".join(_LAST_WORDS.findall(last_run)[-1:])
    clock, grid = _WALL_TIME.match(last_words), _PROCESSOR_GRID.search(head)
    return LogState(
        ended=bool(last_words),
        failed=last_words.startswith("ERROR"),
        seconds=3600 * int(clock[1]) + 60 * int(clock[2]) + int(clock[3]) if clock else None,
        cores=math.prod(map(int, grid.groups())) if grid else None,
    )


class LogParser(Parser):
    """Reads thermo output in the one-line, multi and yaml styles.

    Each run or minimization prints a block, which ends with its `Loop time`.
    """

    format = "lammps-log"

    def __init__(self, time_column: str | None, mixed: bool) -> None:
        super().__init__(time_column, mixed)
        self._ended = 0  # blocks
        self._open = False  # the current block has given a row
        self._header_is_next = False
        self._names: list[str] = []  # a header, if a row of its width follows
        self._pairs: dict[str, float] = {}  # a multi-style row so far

    def claims(self, line: str, before: Sequence[str]) -> bool:
        return bool(_BANNER.match(line) or _MULTI.match(line) or line.startswith(_MEMORY))

    def default_axis(self) -> str | None:
        return next((name for name in ("Step", "Time") if name in self.columns), None)

    def read_plain(self, lines: list[str]) -> Array | None:
        return self.plain_rows(lines) if self._open and self._names else None

    def read(self, line: str) -> None:
        if line.startswith("Loop time of"):
            self._give_pairs()
            self._ended += 1
            self._open, self._names, self._header_is_next = False, [], False
        elif line.startswith(_MEMORY):
            self._open, self._names, self._header_is_next = False, [], True
        elif multi := _MULTI.match(line):
            self._give_pairs()
            self._names, self._header_is_next = [], False
            self._pairs = {"Step": float(multi[1]), "CPU": number(multi[2]) or 0.0}
        elif self._pairs:
            self._read_pairs(line)
        elif line.startswith("keywords:"):
            self._names, self._header_is_next = _yaml_list(line), False
        else:
            self._read_words(_yaml_list(line) if line.startswith("- [") else line.split())

    def forget(self) -> None:
        self._ended, self._pairs, self._open = 0, {}, False

    def _read_words(self, words: list[str]) -> None:
        values = numbers(words)
        if values is not None:
            if len(values) == len(self._names):
                self._give(self._names, values)
        elif self._is_header(words):
            self._names, self._header_is_next = words, False

    def _is_header(self, words: list[str]) -> bool:
        if words[0].endswith((":", "---")) or any(number(word) is not None for word in words):
            return False
        known = [bool(_KEYWORD.fullmatch(word)) for word in words]
        if self._open:
            return len(words) > 1 and all(known) and "Step" in words
        if self._names and not all(known):  # it may be a remark between a header and its rows
            return sum(known) > sum(bool(_KEYWORD.fullmatch(name)) for name in self._names)
        return self._header_is_next or "Step" in words or sum(known) > len(words) / 2

    def _read_pairs(self, line: str) -> None:
        if _PAIRS.fullmatch(line):
            pairs = _PAIR.findall(line)
            values = numbers(value for _, value in pairs)
            if values:
                self._pairs |= zip((name for name, _ in pairs), values, strict=True)
        if self._open and tuple(self._pairs) == self.columns:
            self._give_pairs()

    def _give_pairs(self) -> None:
        if self._pairs:
            self._give(list(self._pairs), list(self._pairs.values()))
            self._pairs = {}

    def _give(self, names: list[str], values: list[float]) -> None:
        if not self._open or tuple(names) != self.columns:
            self.flush()
            self.block, self._open = self._ended + 1, True
            self.header(names)
        self.row(values)


def _yaml_list(line: str) -> list[str]:
    inside = line.partition("[")[2].rpartition("]")[0]
    items = (cell.strip(" '\"") for cell in inside.split(","))
    return list(filter(None, items))


class AveragesParser(Parser):
    """Reads the files of `fix ave/time` and `fix ave/chunk`.

    In vector mode each step's lines become one row: `c_rdf[2][7]` is `c_rdf[2]` on line 7.
    """

    format = "lammps-avetime"

    def __init__(self, time_column: str | None, mixed: bool) -> None:
        super().__init__(time_column, mixed)
        self._comments: list[list[str]] = []  # since the last row
        self._vector: list[str] = []  # the names on each line of a step
        self._step: list[float] = []  # the row so far
        self._length = self._lines_left = 0

    def claims(self, line: str, before: Sequence[str]) -> bool:
        titled = len(before) == 1 and before[0].startswith("#")
        return bool(_AVERAGES_TITLE.match(line) or (titled and _AVERAGES_HEADER.match(line)))

    def default_axis(self) -> str | None:
        return self.columns[0]

    def read_plain(self, lines: list[str]) -> Array | None:
        return None if self._vector or self._comments else self.plain_rows(lines)

    def read(self, line: str) -> None:
        if line.startswith("#"):
            self._comments.append(line[1:].split())
        elif values := numbers(line.split()):
            if self._comments:
                self._read_comments(len(values))
            if self._vector:
                self._read_vector(values)
            else:
                self.row(values)

    def end(self) -> None:
        if len(self._comments) == 2 and not self.columns:
            self.header(self._comments[-1])

    def forget(self) -> None:
        self._lines_left = 0

    def _read_comments(self, width: int) -> None:
        comments, self._comments = self._comments, []
        if len(comments) > 1 and any(word.startswith("Number-of-") for word in comments[-2]):
            self._vector, self._length, self._lines_left = comments[-1][1:], 0, 0
        elif len(comments[-1]) == width:
            self._vector = []
            self.header(comments[-1])

    def _read_vector(self, values: list[float]) -> None:
        if not self._lines_left:
            self._step = values[:1]
            self._lines_left = int(values[1]) if len(values) > 1 else 0
            return
        self._step += values[1:]
        self._lines_left -= 1
        if not self._lines_left:
            length = (len(self._step) - 1) // len(self._vector)
            if length != self._length:
                lines = range(1, length + 1)
                self.header(["TimeStep", *(f"{name}[{i}]" for i in lines for name in self._vector)])
                self._length = length
            self.row(self._step)
