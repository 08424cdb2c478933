"""The study.yaml that `steer init` and `steer import` write for the user to edit."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import adapters
from adapters import Launch
from steer.errors import SteerError
from steer.series import Array
from steer.stopping.measures import MEASURES
from steer.study import spec_file
from steer.study.spec import MOST_QUANTITIES, Spec

_LEAST_LOG_RATIO = 3  # of a range's ends, for it to be put on a log scale
_TEXT = """\
# What varies from run to run. Each run gives its values with --set NAME=VALUE.
#   power: [50, 200]
#   dx: {{range: [1e-5, 1e-3], scale: log}}
#   model: {{choices: [kOmega, kEpsilon]}}
parameters:
{parameters}
# Where a whole run ends, on the output's own axis: a number, or a parameter's name.
time:
  end: {end}{axis}

# What the forecast must get right. Keep only those that you need: each can hold a run back.
#   tolerance: an amount in the quantity's unit (0.2), "2% of value", "2% of range" over the runs,
#              or the smaller of those two (2%)
#   column:    its name in the solver's output, if that differs
#   measure:   what must be within the tolerance. The default, max, is not the maximum value (that
#              is peak), and mean is not the mean value (that is average).
{measures}quantities:
{quantities}
# At most `risk` of all runs end in a stop that misses a tolerance, on average.
# `audit` is the share of runs that go to the end regardless, to check that.
# Add `after: 30%`, or a time, to stop no run before then.
stopping: {{risk: 5%, audit: 10%}}

# Left out, these are worked out from the command.
solver:
  {adapter}
  {watch}
  # For `steer campaign`: a folder of input files, and the shell line of one run.
  # template: case
  # command: solver --power {{{{ power }}}}
"""


@dataclass(frozen=True)
class StarterSpec:
    """What is filled into a new, commented study.yaml."""

    parameters: Mapping[str, str] = field(default_factory=dict)  # name to its YAML
    quantities: Sequence[str] = ("T_probe",)
    end: float = 3600.0
    axis: str = ""  # the time column, named in a comment
    adapter: str = ""
    watch: str = ""

    def text(self) -> str:
        lines = [f"  {quoted(name)}: {{tolerance: 2%}}\n" for name in self.quantities]
        lines[MOST_QUANTITIES:] = [f"  # {line[2:]}" for line in lines[MOST_QUANTITIES:]]
        adapter_hint = "# adapter: openfoam   # or fluent, lammps, su2, table"
        watch_hint = "# watch: postProcessing/*/*/*   # from the solver's folder; or stdout"
        return _TEXT.format(
            parameters="".join(f"  {quoted(n)}: {text}\n" for n, text in self.parameters.items()),
            end=f"{self.end:.12g}",
            axis=f"   # on {quoted(self.axis)}" if self.axis else "",
            measures="".join(f"#     {name:<10} {one.summary}\n" for name, one in MEASURES.items()),
            quantities="".join(lines),
            adapter=f"adapter: {self.adapter}" if self.adapter else adapter_hint,
            watch=f"watch: {quoted(self.watch)}" if self.watch else watch_hint,
        )

    def spec(self, study: Path) -> Spec:
        return spec_file.parse(self.text().encode(), study / spec_file.NAME)

    def write(self, study: Path) -> list[Path]:
        """Gives the files written: study.yaml, and any that set the solver up."""
        path = study / spec_file.NAME
        if path.exists():
            raise SteerError(f"{path} exists already; edit it, or name another folder")
        adapter = adapters.find_adapter(self.adapter or "table", Launch(study, ()))
        files = {spec_file.NAME: self.text(), **adapter.setup_files(self.quantities)}
        files = {name: text for name, text in files.items() if not (study / name).exists()}
        study.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (study / name).write_text(text, encoding="utf-8")
        return [study / name for name in files]


def quoted(text: str) -> str:
    """The text as YAML, in quotes if it needs them."""
    plain = re.fullmatch(r"[A-Za-z_][\w.()/-]*", text) and text != "null"
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _numeral(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def from_output(path: Path) -> StarterSpec:
    """Filled in from one run's file or folder."""
    rows = adapters.read_run(path, None, None, ())
    end = float(rows.times[-1])
    if path.is_dir():
        launch = Launch(path, ())
        found = adapters.find_adapter(None, launch)
        adapter = found.name
        if rows.steady:  # the next run may well take more iterations
            end = max(end, found.end(launch) or end)
    else:
        adapter = adapters.adapter_for_format(adapters.read_file(path).format)
    needs_watch = adapter == "table" and path.is_file() and path.suffix != ".csv"
    return StarterSpec(
        quantities=list(rows.values),
        end=end,
        axis=rows.time_column,
        adapter=adapter,
        watch=path.name if needs_watch else "",
    )


def range_of(values: Array) -> str:
    """A parameter's YAML, on a log scale if the values lie more evenly there."""
    low, high = values.min(), values.max()
    bounds = f"[{_numeral(low)}, {_numeral(high)}]"
    is_wide = low > 0 and high >= _LEAST_LOG_RATIO * low
    if is_wide and _unevenness(np.log(values)) < _unevenness(values):
        return f"{{range: {bounds}, scale: log}}"
    return bounds


def choices_of(values: Sequence[str]) -> str:
    return f"{{choices: [{', '.join(map(quoted, dict.fromkeys(values)))}]}}"


def _unevenness(values: Array) -> float:
    """How far the values lie from equal steps, as a share of their range."""
    distinct = np.unique(values)
    places = (distinct - distinct[0]) / np.ptp(distinct)
    return float(np.abs(places - np.linspace(0, 1, len(distinct))).mean())
