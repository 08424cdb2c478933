"""OpenFOAM, both the .com and the .org line."""

import glob
import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from adapters.adapter import STDOUT, Adapter, Average, LogState
from adapters.fields.mesh import ExportFrame
from adapters.formats import FilePlace
from adapters.interest import Interest
from adapters.launch import Launch, in_turn
from adapters.openfoam import case_export, logs, output, settings, stop
from adapters.openfoam.dictionary import control_dict
from adapters.openfoam.fields import TimeFolders, latest_fields
from adapters.openfoam.inputs import CONVENTIONS, case_inputs, essence
from adapters.openfoam.interest import interest
from adapters.openfoam.log_rows import SolverLogParser
from adapters.openfoam.solvers import case_folder, solver_name, solvers
from adapters.stops import Stop


class OpenFoam(Adapter):
    """The adapter for OpenFOAM, which is stopped through its controlDict or by a signal."""

    name = "openfoam"
    text_formats = (output.FunctionObjectParser, SolverLogParser)
    timer_columns = ("ExecutionTime", "ClockTime")
    conventions = CONVENTIONS
    one_language = True
    case_ending = ".foam"

    def recognises(self, launch: Launch) -> bool:
        results_only = not launch.command and (launch.folder / "postProcessing").is_dir()
        return results_only or control_dict(case_folder(launch)).exists() or bool(solvers(launch))

    def place(self, path: Path, head: bytes) -> FilePlace | None:
        return output.place(path, head)

    def watch(self, launch: Launch) -> tuple[str, ...]:
        """A function object's files, whose path has one more folder if it names a region.

        A folder that comes with no command and has none of them is read from its log.
        """
        results = (case_folder(launch) / "postProcessing").resolve()
        if results == (launch.folder / "postProcessing").resolve():
            folder = "postProcessing"
        else:
            folder = glob.escape(os.path.relpath(results, launch.folder.resolve()))
        log = None if launch.command else logs.as_only_output(launch.folder)
        return (f"{folder}/*/*/*", f"{folder}/*/*/*/*", *([glob.escape(log.name)] if log else []))

    def log_patterns(self, finished: Path) -> tuple[str, ...]:
        log = logs.as_only_output(finished)
        return (glob.escape(log.name), STDOUT) if log else ()

    def interest(self, column: str, columns: Collection[str]) -> Interest:
        return interest(column, columns)

    def frame_reader(self, launch: Launch, fields: Sequence[str]) -> TimeFolders:
        return TimeFolders(case_folder(launch), fields)

    def field_names(self, finished: Path) -> tuple[str, ...]:
        return latest_fields(finished)

    def write_case(self, out: Path, mesh: Path, frames: Iterable[ExportFrame]) -> None:
        case_export.write_case(out, mesh, frames)

    def steady(self, launch: Launch) -> bool:
        return settings.is_steady(case_folder(launch))

    def converged(self, launch: Launch, output: str, since: float) -> bool | None:
        return logs.converged(launch, output, since)

    def end(self, launch: Launch) -> float | None:
        return settings.end_time(case_folder(launch))

    def averages(self, launch: Launch) -> tuple[Average, ...]:
        return settings.averages(case_folder(launch))

    def solver_name(self, launch: Launch, words: Sequence[str]) -> str:
        return solver_name(launch, words)

    def stages(self, launch: Launch) -> tuple[str, ...] | None:
        return in_turn([(solver.name, solver.call) for solver in solvers(launch)])

    def inputs(self, launch: Launch) -> tuple[Path, ...]:
        return case_inputs(case_folder(launch))

    def essence(self, text: str) -> str:
        return essence(text)

    def case_folder(self, launch: Launch) -> Path:
        return case_folder(launch)

    def plan_stop(self, launch: Launch) -> Stop:
        return stop.plan_stop(launch)

    def tidy(self, launch: Launch) -> None:
        stop.restore(control_dict(case_folder(launch)))

    def log_state(self, head: str, tail: str) -> LogState | None:
        return logs.state(head, tail)

    def plan_running_stop(self, launch: Launch, started: float | None) -> Stop:
        return stop.plan_running_stop(launch, started)
