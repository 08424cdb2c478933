"""The files that a user can ask for: a table for a paper, the trajectories and the plot."""

import csv
import io
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from steer.convergence.output import text
from steer.convergence.output.text import MISSING
from steer.convergence.result import AlongStep, QuantityResult, Result, share
from steer.errors import SteerError
from steer.study.io.exporting import as_text
from steer.study.writing import replacing

Cells = list[list[str]]  # row, column

MOST_PLOTTED = 24  # quantities
_LATEX_ESCAPES = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: "{" + sign + "}" for sign in "[]*"},  # after \\ they would be its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


@dataclass(frozen=True)
class OutputFiles:
    """The files to write, each under the name of its option."""

    plot: Path | None = None
    table: Path | None = None
    trajectory: Path | None = None

    def check(self, source: Path) -> None:
        """Refuse a bad name now, before any solver runs."""
        if self.trajectory and not source.is_dir():
            raise SteerError(f"{source} is a table, which has no times; leave --trajectory out")
        taken = {source.resolve(): "the input"}
        for option, path in vars(self).items():
            if path is None:
                continue
            if path.suffix.lower() not in _ENDINGS[option]:
                endings = " or ".join(_ENDINGS[option])
                raise SteerError(f"--{option} {path}: the ending picks the format; use {endings}")
            if not path.parent.is_dir() or path.is_dir():
                raise SteerError(f"--{option} {path}: name a file in a folder that exists")
            other = taken.get(path.resolve())
            if other:
                raise SteerError(f"--{option} {path} would overwrite {other}; use another name")
            taken[path.resolve()] = f"the {option}"

    def write(self, result: Result) -> None:
        if self.table:
            as_format = _TABLE_FORMATS[self.table.suffix.lower()]
            content = as_format(paper_table(result))
            with replacing(self.table) as draft:
                draft.write_text(content, encoding="utf-8")
        if self.trajectory:
            _write_trajectories(result, self.trajectory)
        if self.plot:
            _write_plot(result, self.plot)


def _write_plot(result: Result, path: Path) -> None:
    if len(result.quantities) > MOST_PLOTTED:
        raise SteerError(f"{path}: a plot holds {MOST_PLOTTED} quantities; pick with --quantity")
    from steer.convergence.output import plot  # matplotlib takes a second to import

    with replacing(path) as draft:
        plot.save(result, draft, path.suffix.lower()[1:])


def _write_trajectories(result: Result, path: Path) -> None:
    """One row for each quantity and time."""
    curves = {
        name: found.trajectory for name, found in result.quantities.items() if found.trajectory
    }
    if not curves:
        raise SteerError(
            f"{path} is not written: steady runs, and runs that do not come closer row by row, "
            "have no trajectory; leave --trajectory out"
        )
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["quantity", "time", "limit", "lower", "upper", "finest"])
        for name, curve in curves.items():
            rows = zip(curve.times, curve.limit, curve.band, curve.finest, strict=True)
            for time, limit, band, finest in rows:
                writer.writerow([as_text(name), time, limit, limit - band, limit + band, finest])


def paper_table(result: Result) -> Cells:
    """The rows that Celik et al. ask authors to report, with a column for each quantity."""
    quantities = list(result.quantities.values())

    def row(label: str, cell: Callable[[QuantityResult], str]) -> list[str]:
        return [label, *map(cell, quantities)]

    table = [["", *result.quantities]]
    for index, grid in enumerate(result.grids):
        label = text.point_text(grid.steps) + (" (forecast)" if grid.forecast else "")
        values = [found.values[index] if found.values else None for found in quantities]
        table.append([label, *map(text.value_text, values)])
    for step in result.over:
        ladders = [found.along.get(step.name) for found in quantities]
        if not any(ladders):
            continue
        suffix = f" in {step.name}" if len(result.over) > 1 else ""
        for label, cell in _ROWS_FOR_EACH_STEP.items():
            cells = [cell(along) if along else MISSING for along in ladders]
            table.append([label + suffix, *cells])
    return [
        *table,
        row("convergence", lambda found: found.kind),
        row("method", lambda found: found.method),
        row("limit", lambda found: text.limit_text(found.limit, found.uncertainty)),
        row("uncertainty", lambda found: text.uncertainty_text(found.uncertainty)),
        row("extrapolated relative error", _extrapolated_error),
        row("fine-grid GCI", lambda found: text.percent_text(found.gci)),
    ]


def _refinement_ratios(along: AlongStep) -> str:
    return ", ".join(f"{coarse / fine:.4g}" for fine, coarse in itertools.pairwise(along.steps))


def _approximate_error(along: AlongStep) -> str:
    finest, second = along.values[:2]
    return text.percent_text(share(abs(second - finest), finest))


def _observed_order(along: AlongStep) -> str:
    return text.order_text(along.estimate.order) + (" (stated)" if len(along.steps) == 2 else "")


def _extrapolated_error(found: QuantityResult) -> str:
    if found.limit is None or found.values[0] is None:
        return MISSING
    if abs(found.limit) < (found.uncertainty or 0.0):  # the limit may be zero
        return MISSING
    return text.percent_text(share(abs(found.limit - found.values[0]), found.limit))


def _markdown(table: Cells) -> str:
    def escaped(cell: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(cell.split()))

    lines = [list(map(escaped, row)) for row in table]
    lines.insert(1, ["---", *["---:"] * (len(table[0]) - 1)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _latex(table: Cells) -> str:
    """A tabular that needs no package."""
    header, *body = (" & ".join(map(_latex_cell, row)) + r" \\" for row in table)
    begin = r"\begin{tabular}{l" + "r" * (len(table[0]) - 1) + "}"
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def _latex_cell(cell: str) -> str:
    number = re.fullmatch(r"(-?[\d.]+)(?:e([-+]\d+))?(%?)", cell)
    if not number:
        return " ".join(cell.split()).translate(str.maketrans(_LATEX_ESCAPES))
    digits, exponent, percent = number.groups()
    power = rf" \times 10^{{{int(exponent)}}}" if exponent else ""
    return f"${digits}{power}$" + (r"\%" if percent else "")


def _csv(table: Cells) -> str:
    content = io.StringIO()
    writer = csv.writer(content, lineterminator="\n")
    for row in table:
        writer.writerow(["" if cell == MISSING else as_text(cell) for cell in row])
    return content.getvalue()


_ROWS_FOR_EACH_STEP = {
    "refinement ratios": _refinement_ratios,
    "approximate relative error": _approximate_error,
    "observed order": _observed_order,
}
_TABLE_FORMATS = {".md": _markdown, ".tex": _latex, ".csv": _csv}
_ENDINGS = {  # by option
    "plot": (".png", ".svg", ".pdf"),
    "table": tuple(_TABLE_FORMATS),
    "trajectory": (".csv",),
}
