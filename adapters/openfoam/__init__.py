"""OpenFOAM, both the .com and the .org line."""

import glob
import os
from pathlib import Path

from adapters.adapter import Adapter
from adapters.formats import Place
from adapters.launch import Launch
from adapters.openfoam import output, stop
from adapters.openfoam.case import case_folder, control_dict, is_steady
from adapters.openfoam.edit import remove_stop
from adapters.openfoam.inputs import case_inputs, essence
from adapters.rows import AdapterError
from adapters.stops import Stop


class OpenFoam(Adapter):
    name = "openfoam"
    text_formats = (output.FunctionObjectParser,)

    def recognises(self, launch: Launch) -> bool:
        results_only = not launch.command and (launch.folder / "postProcessing").is_dir()
        return results_only or control_dict(case_folder(launch)).exists()

    def place(self, path: Path, head: bytes) -> Place | None:
        return output.place(path, head)

    def watch(self, launch: Launch) -> tuple[str, ...]:
        results = (case_folder(launch) / "postProcessing").resolve()
        if results == (launch.folder / "postProcessing").resolve():
            return ("postProcessing/*/*/*",)
        return (f"{glob.escape(os.path.relpath(results, launch.folder.resolve()))}/*/*/*",)

    def steady(self, launch: Launch) -> bool:
        return is_steady(case_folder(launch))

    def inputs(self, launch: Launch) -> tuple[Path, ...]:
        return case_inputs(case_folder(launch))

    def essence(self, text: str) -> str:
        return essence(text)

    def plan_stop(self, launch: Launch) -> Stop:
        return stop.plan_stop(launch)

    def tidy(self, launch: Launch) -> None:
        control = control_dict(case_folder(launch))
        try:
            remove_stop(control)
        except OSError as error:
            raise AdapterError(
                f"{control}: {error.strerror}; check that it does not end in `stopAt writeNow;`"
            ) from None
