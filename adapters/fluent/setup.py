"""The journal lines that a study needs, for the user to take into their own journal."""

import json
import re
from collections.abc import Sequence

from adapters.fluent.stop import PIN, WHOLE_STEPS

_FIELD = re.compile(
    r"((total|absolute|dynamic)-)?(pressure|temperature)|([xyz]|axial|radial|swirl)-velocity"
    r"|velocity-magnitude|density|mach-number|vorticity-mag|turb-(kinetic-energy|intensity)"
)

_TEXT = """\
; Lines for your journal. Put them after it reads the case and before it solves.

; The stop. When this file appears in the run's folder, Fluent finishes its time step, saves the
; case and data, and exits. No other job looks for it.
{pin}
{whole_steps}

; Numbers. If the case has no report file for them, remove the semicolon below. Each name is one
; of the case's report definitions; flow-time also gives the exports their times.
; In a steady run, leave out flow-time and write iteration for time-step.
;/solve/report-files/add steer-report report-defs flow-time {reports}() frequency-of time-step \
frequency 1 file-name "steer-report.out" q

; Fields. To export them every 10 steps, remove the semicolon below. () is the whole of a 2D case;
; in 3D, name one plane or line before it. The prompts differ between releases, so try the command
; once in Fluent's console.
;/file/transient-export/ascii "steer-field" () {fields} () yes yes steer-field time-step 10 \
time-step
"""


def setup_journal(columns: Sequence[str]) -> str:
    names = dict.fromkeys(map(_definition, columns))
    fields = [name for name in names if _FIELD.fullmatch(name)]
    return _TEXT.format(
        pin=PIN,
        whole_steps=WHOLE_STEPS,
        # JSON's escapes keep a name within its quotes and its line.
        reports="".join(f"{json.dumps(name)} " for name in names if name not in fields),
        fields=" ".join(fields or ["pressure"]),
    )


def _definition(column: str) -> str:
    """Without the file in `file:name`, or the surface in `name(surface)`."""
    return re.sub(r"^[^:()]*:", "", re.sub(r"(?<=.)\([^()]*\)$", "", column))
