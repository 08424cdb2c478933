"""A result as a table for a paper, with the rows that Celik et al. ask authors to report."""

import csv
import io
import itertools
import re
from collections.abc import Callable

from steer.convergence import telling
from steer.convergence.estimate import share
from steer.convergence.result import Along, Outcome, Result
from steer.convergence.telling import NONE, percent, plain
from steer.study.io.exporting import as_text

Rows = list[list[str]]

_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: "{" + sign + "}" for sign in "[]*"},  # after \\ they would be its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def rows(result: Result) -> Rows:
    """A column for each quantity."""
    outcomes = list(result.quantities.values())

    def row(label: str, cell: Callable[[Outcome], str]) -> list[str]:
        return [label, *map(cell, outcomes)]

    table = [["", *result.quantities]]
    for index, grid in enumerate(result.grids):
        values = [plain(found.values[index]) if found.values else NONE for found in outcomes]
        table.append([telling.phrase(grid.steps) + " (forecast)" * grid.forecast, *values])
    for step in result.over:
        lines = [found.along.get(step.name) for found in outcomes]
        suffix = f" in {step.name}" * (len(result.over) > 1)
        for label, cell in _BY_STEP.items() if any(lines) else ():
            table.append([label + suffix, *(cell(line) if line else NONE for line in lines)])
    return [
        *table,
        row("convergence", lambda found: found.kind),
        row("method", lambda found: found.method),
        row("limit", lambda found: telling.to_its_bar(found.limit, found.uncertainty)),
        row("uncertainty", lambda found: plain(found.uncertainty, 3)),
        row("extrapolated relative error", _from_the_limit),
        row("fine-grid GCI", lambda found: percent(found.gci)),
    ]


def _from_the_limit(found: Outcome) -> str:
    if found.limit is None or (finest := found.values[0]) is None:
        return NONE
    may_be_zero = abs(found.limit) < (found.uncertainty or 0.0)
    return NONE if may_be_zero else percent(share(abs(found.limit - finest), found.limit))


_BY_STEP: dict[str, Callable[[Along], str]] = {
    "refinement ratios": lambda line: ", ".join(
        f"{coarse / fine:.4g}" for fine, coarse in itertools.pairwise(line.steps)
    ),
    "approximate relative error": lambda line: percent(
        share(abs(line.values[1] - line.values[0]), line.values[0])
    ),
    "observed order": lambda line: (
        telling.order_of(line.estimate.order) + " (stated)" * (len(line.steps) == 2)
    ),
}


def markdown(table: Rows) -> str:
    def cell(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))

    lines = [list(map(cell, row)) for row in table]
    lines.insert(1, ["---", *["---:"] * (len(table[0]) - 1)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def latex(table: Rows) -> str:
    """Needs no package."""
    header, *body = (" & ".join(map(_in_latex, row)) + r" \\" for row in table)
    begin = r"\begin{tabular}{l" + "r" * (len(table[0]) - 1) + "}"
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def _in_latex(text: str) -> str:
    if number := re.fullmatch(r"(-?[\d.]+)(?:e([-+]\d+))?(%?)", text):
        power = rf" \times 10^{{{int(number[2])}}}" if number[2] else ""
        return f"${number[1]}{power}$" + r"\%" * len(number[3])
    return " ".join(text.split()).translate(str.maketrans(_LATEX))


def spreadsheet(table: Rows) -> str:
    text = io.StringIO()
    cells = ([as_text(cell) if cell != NONE else "" for cell in row] for row in table)
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue()


FORMATS: dict[str, Callable[[Rows], str]] = {".md": markdown, ".tex": latex, ".csv": spreadsheet}
