"""The rows in an OpenFOAM solver's own log: one for each time step or iteration."""

import re
from collections.abc import Iterator, Sequence

from adapters.cells import number, numbers
from adapters.formats import Parser

_VALUE = r"\([^()]*\)|[^\s,()]+"  # a number, or a vector in brackets
_TIME = re.compile(r"Time = ([-+.\de]+) ?s?")
_SOLVE = re.compile(  # foamMultiRun begins each line with its region
    rf"(?:(?P<region>\S+) +)?(?P<solver>\S+): +Solving for (?P<field>[^\s,]+), "
    rf"Initial residual = (?P<value>{_VALUE})"
)
_REGION = re.compile(r"Solving for (fluid|solid|porous) region (\S+)")
_COURANT = re.compile(
    r"(?:Region: )?(?:(?!Interface|Mesh)(?P<region>\S+) +)?"
    r"Courant Number mean: (?P<Courant_mean>\S+) max: (?P<Courant_max>\S+)"
)
_COURANT_COLUMNS = ("Courant_mean", "Courant_max")
_CONTINUITY = re.compile(
    r"(?:(?P<region>\S+) +)?time step continuity errors (?:\((?P<named>\S+)\))?: "
    r"sum local = (?P<continuity_local>\S+), global = (?P<continuity_global>[^\s,]+)"
    r"(?:, cumulative = (?P<continuity_cumulative>\S+))?"
)
_TIMERS = re.compile(r"ExecutionTime = (?P<ExecutionTime>\S+) s +ClockTime = (?P<ClockTime>\S+) s")
_FUNCTION = re.compile(
    r"(?:forces|forceCoeffs|fieldMinMax|volFieldValue|surfaceFieldValue) (\S+) (?:write|execute):"
)
_RESULT = re.compile(rf"(?P<name>\w[^=:]*?)\s*[=:]\s*(?P<value>{_VALUE})(?:\s|$)")
_OVER = re.compile(r"\(.*\) of (.+)")  # volAverage(zone) of T
_STEADY_SOLVER = re.compile(r"Exec +: \S*[sS]impleFoam\b")
_ENERGIES = ("h", "e")


class SolverLogParser(Parser):
    """Reads the residuals, Courant numbers, continuity errors and results of function objects.

    A row holds what is printed from one `Time =` to the next, since function objects come last.
    Many solvers print a step's Courant numbers just before the next step, and so none after their
    last. A step without them keeps those of the step before.
    """

    format = "openfoam-log"

    def __init__(self, time_column: str | None, mixed: bool) -> None:
        super().__init__(time_column, mixed)
        self._row: dict[str, float] = {}  # of the current step
        self._time_line = 0  # where that began
        self._residuals = _StepResiduals()
        self._function = ""  # the function object whose results are being printed
        self._indent = 0  # of its title; the results have more
        self._is_steady = False
        self._courants: dict[str, float] = {}  # the latest

    def claims(self, line: str, before: Sequence[str]) -> bool:
        """Only after a whole step, so that a table which a solver prints itself comes first."""
        ends_step = line == "End" or _TIME.fullmatch(line)
        return bool(ends_step) and any("Initial residual = " in above for above in before)

    def default_axis(self) -> str | None:
        return "Time"

    def steady(self) -> bool:
        return self._is_steady

    def read(self, line: str) -> None:
        indent = len(self.unstripped) - len(self.unstripped.lstrip())
        if self._function and indent > self._indent:
            self._read_result(line.strip())
            return
        self._function, self._indent = "", indent
        if step := _TIME.fullmatch(line):
            self._end_step(is_whole=True)
            self._row, self._time_line = dict(_named("Time", step[1])), self.line_number
        elif line == "End":
            self._end_step(is_whole=True)
        elif line.startswith("Exec "):  # another program, or the solver's restart
            self.end()
            self.flush()
            self._is_steady, self._courants = bool(_STEADY_SOLVER.match(line)), {}
        elif self._row:
            self._read_in_step(line)

    def end(self) -> None:
        self._end_step(is_whole="ExecutionTime" in self._row)

    def forget(self) -> None:
        self._row, self._residuals = {}, _StepResiduals()

    def _read_in_step(self, line: str) -> None:
        if solve := _SOLVE.match(line):
            if solve["solver"] != "diagonal":  # which always prints zero
                self._residuals.add(solve["region"], solve["field"], solve["value"])
        elif region := _REGION.match(line):
            self._residuals.begin_region(region[2], is_solid=region[1] == "solid")
        elif function := _FUNCTION.match(line):
            self._function = function[1]
        elif found := _CONTINUITY.match(line) or _COURANT.match(line) or _TIMERS.match(line):
            values = {name: text for name, text in found.groupdict().items() if text}
            owner = values.pop("named", None) or values.pop("region", None)
            for name, text in values.items():
                self._row.update(_named(f"{owner}/{name}" if owner else name, text))

    def _read_result(self, line: str) -> None:
        """`forces` prints the moments under the same names as the forces, and after them."""
        result = _RESULT.match(line)
        if result and self._row:
            name = _OVER.sub(r"(\1)", result["name"])
            for column, value in _named(f"{self._function}/{name}", result["value"]):
                self._row.setdefault(column, value)

    def _end_step(self, is_whole: bool) -> None:
        """Utilities such as reconstructPar print times too, but neither solve nor time them."""
        row, residuals = self._row, self._residuals.columns()
        self.forget()
        if not row or not (residuals or "ExecutionTime" in row):
            return
        if not is_whole:
            self.leave_out("the log breaks off within this step", self._time_line)
            return
        self._courants |= {name: row[name] for name in row if name.endswith(_COURANT_COLUMNS)}
        row = {"Time": row["Time"]} | residuals | row | self._courants
        if tuple(row) != self.columns:
            self.header(list(row))
        self.row(list(row.values()))


class _StepResiduals:
    """The first initial residual of each field in one step, by region if there are several.

    Recent releases from openfoam.com solve a fluid's momentum and energy before they print its
    region's title. So whatever comes before the step's first title waits for a title each time.
    """

    def __init__(self) -> None:
        self._by_region: dict[str, float] = {}
        self._waiting: dict[str, float] = {}
        self._region = ""  # that of the last title, while the equations are surely its own
        self._is_solid = False
        self._since_title: set[str] = set()  # the fields that have been solved
        self._before_titles: set[str] | None = None  # fields; None until the first title

    def add(self, region: str | None, field: str, value: str) -> None:
        self._since_title.add(field)
        if self._is_solid:  # it has only one equation
            is_next_regions = len(self._since_title) > 1
        else:
            is_next_regions = field in (self._before_titles or ())
        if is_next_regions:
            self._region = ""
        region = region or self._region
        for name, residual in _named(field, value, joint=""):
            if region:
                self._by_region.setdefault(f"{region}/{name}_residual", residual)
            else:
                self._waiting.setdefault(f"{name}_residual", residual)

    def begin_region(self, region: str, is_solid: bool) -> None:
        if self._before_titles is None:
            self._before_titles = {*self._since_title, *_ENERGIES} if self._since_title else set()
        if self._before_titles and not is_solid:
            for name, residual in self._waiting.items():
                self._by_region.setdefault(f"{region}/{name}", residual)
        self._region, self._is_solid = region, is_solid
        self._waiting, self._since_title = {}, set()

    def columns(self) -> dict[str, float]:
        has_titles = self._before_titles is not None
        return self._by_region if has_titles else self._by_region | self._waiting


def _named(name: str, text: str, joint: str = "_") -> Iterator[tuple[str, float]]:
    """A number under its name, or each of a vector's three. Nothing for any other text."""
    value = number(text)
    vector = numbers(text.strip("()").split()) or []
    if value is not None:
        yield name, value
    elif len(vector) == len("xyz"):
        yield from zip((f"{name}{joint}{axis}" for axis in "xyz"), vector, strict=True)
