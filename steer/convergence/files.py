"""The files that a user can ask for. Their names are checked before any solver runs."""

import csv
from dataclasses import dataclass
from pathlib import Path

from steer.convergence import paper_table
from steer.convergence.result import Result
from steer.errors import SteerError
from steer.study.atomic import replacing
from steer.study.io.exporting import as_text

MOST_PLOTTED = 24  # quantities
_ENDINGS = {
    "plot": (".png", ".svg", ".pdf"),
    "table": tuple(paper_table.FORMATS),
    "trajectory": (".csv",),
}


@dataclass(frozen=True)
class Files:
    plot: Path | None = None
    table: Path | None = None
    trajectory: Path | None = None

    def check(self, source: Path) -> None:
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
            if other := taken.get(path.resolve()):
                raise SteerError(f"--{option} {path} would overwrite {other}; use another name")
            taken[path.resolve()] = f"the {option}"

    def write(self, result: Result) -> None:
        if self.table:
            text = paper_table.FORMATS[self.table.suffix.lower()](paper_table.rows(result))
            with replacing(self.table) as draft:
                draft.write_text(text, encoding="utf-8")
        if self.trajectory:
            _write_trajectories(result, self.trajectory)
        if self.plot:
            _write_plot(result, self.plot)


def _write_plot(result: Result, path: Path) -> None:
    if len(result.quantities) > MOST_PLOTTED:
        raise SteerError(f"{path}: a plot holds {MOST_PLOTTED} quantities; pick with --quantity")
    from steer.convergence import plot  # matplotlib takes a second to import

    with replacing(path) as draft:
        plot.save(result, draft, path.suffix.lower()[1:])


def _write_trajectories(result: Result, path: Path) -> None:
    """One row for each quantity and time."""
    found = {name: o.trajectory for name, o in result.quantities.items() if o.trajectory}
    if not found:
        raise SteerError(
            f"{path} is not written: steady runs, and runs that do not come closer row by row, "
            "have no trajectory; leave --trajectory out"
        )
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["quantity", "time", "limit", "lower", "upper", "finest"])
        for name, curve in found.items():
            rows = zip(curve.times, curve.limit, curve.band, curve.finest, strict=True)
            writer.writerows([as_text(name), t, x, x - b, x + b, fine] for t, x, b, fine in rows)
