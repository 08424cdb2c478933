"""The study.yaml that `steer init` and `steer import` write for the user to edit."""

import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

import adapters
from adapters import (
    Adapter,
    AdapterError,
    Frames,
    Launch,
    LeftOut,
    MissingColumn,
    TableSettings,
    UntimedFrames,
)
from steer.errors import SteerError
from steer.series import Array
from steer.stopping.measures import MEASURES
from steer.stopping.problem import Behaviour
from steer.study import spec_file, suggestions
from steer.study.spec import Spec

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
{table}
# What the forecast must get right. Keep only those that you need: each can hold a run back.
#   tolerance: an amount in the quantity's unit (0.2), "2% of value", "2% of range" over the runs,
#              or the smaller of those two (2%)
#   column:    its name in the solver's output, if that differs
#   measure:   what must be within the tolerance. The default, max, is not the maximum value (that
#              is peak), and mean is not the mean value (that is average).
{measures}quantities:
{quantities}
# Runs are stopped from the third on. With a `behaviour`, even the first can be. State one only if
# you know that it holds to the end of every run: steer cannot foresee a valve that opens late.
{behaviours}{offer}
# At most `risk` of all runs end in a stop that misses a tolerance, on average.
# To check that, some runs go to the end regardless: many at first, and later one in ten.
# Add `after: 30%`, or a time, to stop no run before then.
stopping: {{risk: 5%}}

# Left out, these are worked out from the command.
solver:
  {adapter}
  {watch}
  # For `steer campaign`: a folder of input files, and the shell line of one run.
  # template: case
  # command: solver --power {{{{ power }}}}
"""
_NO_RESULT = """\
  # The output has no result that changes, such as a force, a probe or an average. Have the solver
  # write one, and name it here instead.
"""
_OTHERS = "  # The output also has these. To use one, remove the # before it.\n"
_FIELDS = """\
  # These are whole fields. With one, a stopped run has the rest of it too, but no run is stopped
  # until 19 have gone to the end. Each run should write its fields 20 times or more.
"""
_BEHAVIOURS = {  # what each means, and the measure that suits it
    "steady": ("the run converges to one value", "`measure: final`"),
    "stationary": ("after its start, the run fluctuates about one mean", "`measure: average`"),
    "periodic": ("after its start, the run repeats", "`measure: amplitude` or `measure: average`"),
}
_OFFER = """\
# This case looks {behaviour}. If you know that it is, remove the # from the last line here, and add
# {measure} to each quantity.
# behaviour: {behaviour}
"""


@dataclass(frozen=True)
class Stated:
    """What the user has said of the solver's output, by --time, --header and --rows."""

    time: str | None = None
    header: str | None = None
    rows: tuple[str, ...] = ()

    @property
    def table(self) -> TableSettings:
        return TableSettings.parse([self.header] if self.header else [], self.rows)

    def text(self) -> str:
        """The lines that follow `time.end`."""
        lines = [f"  column: {quoted(self.time)}"] if self.time else []
        if self.header or self.rows:
            lines += ["", "# How the solver's table is laid out.", "table:"]
        if self.header:
            names = f"[{', '.join(map(quoted, self.table.names))}]"
            lines.append(f"  header: {names if self.table.names else self.header.strip()}")
        if self.rows:
            lines.append(f"  rows: [{', '.join(map(quoted, self.rows))}]")
        return "".join(f"{line}\n" for line in lines)


NOTHING_STATED = Stated()


@dataclass(frozen=True)
class StarterSpec:
    """What is filled into a new, commented study.yaml."""

    parameters: Mapping[str, str] = field(default_factory=dict)  # name to its YAML
    quantities: Sequence[str] = ("T_probe",)
    end: float = 3600.0
    axis: str = ""  # the time column, named in a comment
    stated: Stated = NOTHING_STATED
    adapter: str = ""
    watch: Sequence[str] = ()
    other_columns: Sequence[str] = ()  # listed in comments
    exported_fields: Sequence[str] = ()  # those of its columns that are fields on a mesh
    other_fields: Sequence[str] = ()  # the solver's own, listed in comments
    has_result: bool = True  # false if the quantities only stand in for one
    likely_behaviour: Behaviour | None = None  # offered in a comment; None if no run was seen
    counts_steps: bool = False  # its time column was chosen because no file gave its frames' times
    left_out: Sequence[LeftOut] = ()  # of the run that it was filled in from

    def text(self) -> str:
        adapter_hint = "# adapter: openfoam   # or fluent, lammps, su2, table"
        watch_hint = "# watch: postProcessing/*/*/*   # from the solver's folder; or stdout"
        patterns = ", ".join(map(quoted, self.watch))
        patterns = f"[{patterns}]" if len(self.watch) > 1 else patterns
        return _TEXT.format(
            parameters="".join(f"  {quoted(n)}: {text}\n" for n, text in self.parameters.items()),
            end=f"{self.end:.12g}",
            axis=f"   # on {quoted(self.axis)}" if self.axis and not self.stated.time else "",
            table=self.stated.text(),
            measures="".join(f"#     {name:<10} {one.summary}\n" for name, one in MEASURES.items()),
            quantities=self._quantities_text(),
            behaviours="".join(
                f"#   {name:<11} {meaning}\n" for name, (meaning, _) in _BEHAVIOURS.items()
            ),
            offer=self._behaviour_offer(),
            adapter=f"adapter: {self.adapter}" if self.adapter else adapter_hint,
            watch=f"watch: {patterns}" if self.watch else watch_hint,
        )

    def _quantities_text(self) -> str:
        lines = [] if self.has_result else [_NO_RESULT]
        lines += [f"  {self._entry(name)}\n" for name in self.quantities]
        if self.other_columns:
            lines.append(_OTHERS)
            lines += [f"  # {self._entry(name)}\n" for name in self.other_columns]
        if self.other_fields:
            lines.append(_FIELDS)
            for name in self.other_fields:
                entry = f"{{field: {quoted(name)}, measure: mean, tolerance: 2% of range}}"
                lines.append(f"  # {quoted(name.replace('/', '_') + '_field')}: {entry}\n")
        return "".join(lines)

    def _entry(self, name: str) -> str:
        source = f"field: {quoted(name)}, " if name in self.exported_fields else ""
        return f"{quoted(name)}: {{{source}tolerance: 2%}}"

    def _behaviour_offer(self) -> str:
        if self.likely_behaviour is None:
            return "# Write it on a line of its own, as in `behaviour: steady`.\n"
        if self.likely_behaviour == "transient":
            return "# This case does not look like any of them.\n"
        _, measure = _BEHAVIOURS[self.likely_behaviour]
        return _OFFER.format(behaviour=self.likely_behaviour, measure=measure)

    def summary(self) -> list[str]:
        """What was made of the solver's output, in sentences for the terminal."""
        lines = [f"Quantities: {', '.join(map(quoted, self.quantities))}."]
        if self.other_columns:
            lines[0] += f" Its comments list {len(self.other_columns)} more."
        if self.counts_steps:
            lines.append(
                f"No file gives the frames' times, so the study counts in {self.axis}. For flow "
                "time, remove time.column, set solver.step_size, and give time.end as a time."
            )
        if not self.has_result:
            lines.append("The output has no result that changes; have the solver write one.")
        if self.likely_behaviour in _BEHAVIOURS:
            lines.append(
                f"The case looks {self.likely_behaviour}. If you know that it is, switch on "
                "`behaviour` there: then even the first run can be stopped."
            )
        return lines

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


def from_output(path: Path, *more: Path, stated: Stated = NOTHING_STATED) -> StarterSpec:
    """Filled in from one run's file or folder. More runs help to tell how its columns behave."""
    launch = Launch(path if path.is_dir() else path.parent, ())
    adapter = adapters.find_adapter(_adapter_name(path, stated), launch)
    fields = adapter.field_names(path) if path.is_dir() else ()
    try:
        suggestion = suggestions.suggest(adapter, [path, *more], stated.time, stated.table)
    except UntimedFrames as frames:
        if stated.time:
            raise
        by_step = from_output(path, *more, stated=replace(stated, time=frames.counter))
        return replace(by_step, counts_steps=True)
    except AdapterError as error:
        if not fields:
            raise
        raise AdapterError(
            f"{error}. For a study of its fields alone, run `steer init` without --from, and give "
            f"a quantity as {{field: NAME, measure: mean}}, with one of {', '.join(fields)}"
        ) from None
    end = float(suggestion.rows.times[-1])
    if path.is_dir() and suggestion.rows.steady:  # the next run may well take more iterations
        end = max(end, adapter.end(launch) or end)
    is_csv = path.suffix == ".csv" and not (stated.header or stated.rows)  # those suit only it
    needs_watch = adapter.name == "table" and path.is_file() and not is_csv
    return StarterSpec(
        quantities=suggestion.chosen,
        end=end,
        axis=suggestion.rows.time_column,
        stated=stated,
        adapter=adapter.name,
        watch=(path.name,) if needs_watch else adapter.log_patterns(path),
        other_columns=suggestion.others,
        exported_fields=_exported_fields(adapter, path, suggestion.fields, stated),
        other_fields=fields,
        has_result=suggestion.has_result,
        likely_behaviour=suggestion.behaviour,
        left_out=suggestion.rows.left_out,
    )


def _exported_fields(
    adapter: Adapter, path: Path, columns: Sequence[str], stated: Stated
) -> Sequence[str]:
    """These columns, if they can stay on their own points: in one series, on a fixed mesh."""
    if not (columns and adapter.whole_formats and path.is_dir()):
        return ()
    try:
        rows = adapters.read_run(path, columns, stated.time, (), Frames(on_mesh=True))
    except AdapterError:
        return ()
    return columns if rows.mesh else ()


def _adapter_name(path: Path, stated: Stated) -> str:
    """A folder that is not recognised as a whole may still hold a table in a solver's format."""
    if not path.is_dir():
        return adapters.adapter_for_format(_format(path, stated))
    name = adapters.find_adapter(None, Launch(path, ())).name
    for table in sorted(path.glob("*.csv")):
        if name == "table" and table.is_file():
            with contextlib.suppress(AdapterError):
                name = _adapter_name(table, stated)
    return name


def _format(path: Path, stated: Stated) -> str:
    try:
        return adapters.read_file(path, stated.time, stated.table).format
    except MissingColumn:  # a frame has its time in its name, and not as a column
        return adapters.read_file(path, None, stated.table).format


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
