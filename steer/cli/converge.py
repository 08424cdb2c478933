from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steer.cli.common import Json, Settings, print_json, print_table, progress

if TYPE_CHECKING:
    from steer.convergence.request import ConvergenceRequest
    from steer.convergence.result import Result


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text)


def command(
    source: Annotated[
        Path, typer.Argument(metavar="TABLE_OR_STUDY", help="One row a grid, or a study's folder.")
    ],
    over: Annotated[
        str | None, _option("--over", "dx[,dt]", "The steps that go to zero; dx by default.")
    ] = None,
    cells: Annotated[
        str | None, _option("--cells", "NAME", "A count of cells, in place of a step.")
    ] = None,
    dim: Annotated[
        int | None, _option("--dim", "D", "The axes that --cells spans: 1 to 3.")
    ] = None,
    order: Annotated[
        str | None, _option("--order", "P[,Q]", "The scheme's order; two grids need it.")
    ] = None,
    settings: Settings = None,
    quantities: Annotated[
        list[str] | None, _option("--quantity", "NAME", "Study only these; all by default.")
    ] = None,
    targets: Annotated[
        list[str] | None,
        _option("--target", "[NAME=]0.1%", "Refine until the uncertainty is within this."),
    ] = None,
    ratio: Annotated[float, _option("--ratio", "R", "From one new grid's step to the next.")] = 2.0,
    cores: Annotated[int | None, typer.Option(min=1, help="For a study's runs at once.")] = None,
    learned: Annotated[
        bool, typer.Option("--learned", help="Learn the limit from scattered runs; run no solver.")
    ] = False,
    plot: Annotated[
        Path | None, _option("--plot", "FILE", "Write the log-log plot: .png, .svg or .pdf.")
    ] = None,
    table: Annotated[
        Path | None, _option("--table", "FILE", "Write a table for a paper: .md, .tex or .csv.")
    ] = None,
    trajectory: Annotated[
        Path | None, _option("--trajectory", "FILE", "Write the limit at every time, as .csv.")
    ] = None,
    json: Json = False,
) -> None:
    """Find the limit as the grid's step goes to zero, with its uncertainty."""
    from msgspec.structs import asdict

    from steer.convergence import steps
    from steer.convergence.output import text
    from steer.convergence.output.files import OutputFiles
    from steer.convergence.request import ConvergenceRequest, parse_orders, parse_targets
    from steer.study import points

    request = ConvergenceRequest(
        over=steps.chosen(over, cells, dim),
        orders=parse_orders(order),
        quantities=tuple(quantities or ()),
        targets=parse_targets(targets or ()),
        settings=points.settings(settings or ()),
        ratio=ratio,
        cores=cores,
    )
    source = source.parent if source.name == "study.yaml" else source
    files = OutputFiles(plot, table, trajectory)
    files.check(source)
    result = _result(source, request, learned)
    header, *rows = text.summary(result)
    print(text.heading(result))
    print_table(header, rows)
    print(*text.remarks(result), sep="\n")
    files.write(result)
    if json:
        print_json(**asdict(result))


def _result(source: Path, request: "ConvergenceRequest", learned: bool) -> "Result":
    from steer.errors import SteerError

    if not source.is_dir():
        from steer.convergence import table

        if source.exists() and (learned or request.settings):
            raise SteerError(f"{source} is a table; --set and --learned need a study's folder")
        return table.converge(source, request)
    if learned:
        from steer.convergence import learned as learning

        with progress("learning") as show_progress:
            return learning.converge(source, request, show_progress)
    from steer.convergence import refining

    return refining.converge(source, request)
