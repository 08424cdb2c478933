"""LAMMPS."""

import glob
import os
from pathlib import Path

from adapters.adapter import STDOUT, Adapter
from adapters.lammps import stop
from adapters.lammps.averages import AveragesParser
from adapters.lammps.log import LogParser
from adapters.lammps.script import PROGRAM, essence, lammps_calls, read_script
from adapters.launch import Launch, calls
from adapters.stops import Stop

_LOG = "log.lammps"


class Lammps(Adapter):
    name = "lammps"
    text_formats = (LogParser, AveragesParser)

    def recognises(self, launch: Launch) -> bool:
        if not launch.command:
            return (launch.folder / _LOG).is_file()
        return any(call.runs(PROGRAM) for call in calls(launch))

    def watch(self, launch: Launch) -> tuple[str, ...]:
        """The log that the last run goes to, or the screen if there is none or it is unknown."""
        if not (found := lammps_calls(launch)):
            return (_LOG,)
        call = found[-1]
        log = call.after("-log", "-l") or _LOG
        if script := read_script(call):
            before, _ = script.split_at_last_run()
            log = next((w[1] for w in reversed(before) if w[0] == "log" and len(w) > 1), log)
        if log == "none" or "$" in log:
            return (STDOUT,)
        return (glob.escape(os.path.relpath(call.folder / log, launch.folder)),)

    def last_block(self, launch: Launch) -> int | None:
        found = lammps_calls(launch)
        if len(found) != 1 or found[0].after("-partition", "-p", "-skiprun", "-sr"):
            return 0
        script = read_script(found[0])
        return script.count_blocks() if script else 0

    def inputs(self, launch: Launch) -> tuple[Path, ...]:
        scripts = filter(None, map(read_script, lammps_calls(launch)))
        return tuple(dict.fromkeys(path for script in scripts for path in script.files))

    def essence(self, text: str) -> str:
        return essence(text)

    def plan_stop(self, launch: Launch) -> Stop:
        return stop.plan_stop(launch)
