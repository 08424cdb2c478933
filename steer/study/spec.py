"""What study.yaml can say.

Every value reaches these models as the text that was typed, so `1e-5` is a number and `off`
is a word, whatever YAML 1.1 would make of them.
"""

import math
import re
import signal
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from adapters import AdapterError, TableSettings
from adapters.fields.mesh import FLAT_PIXELS
from adapters.fields.plane import Plane
from adapters.fields.rows import as_column
from steer.scales import ParameterScale
from steer.series import NO_ROWS, Point
from steer.stopping.grid import Grid
from steer.stopping.measures import MEASURES
from steer.stopping.problem import Behaviour, Problem, RunSoFar
from steer.stopping.quantity import USUAL_WINDOW, Quantity
from steer.study import expression as expressions
from surrogates import SURROGATES

MOST_QUANTITIES = 50
MOST_PARAMETERS = 100


def number(value: Any) -> float | None:
    """The finite number that `value` is or spells, Fortran's 1.0D-3 included."""
    try:
        result = float(value.lower().replace("d", "e") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        return None
    return result if math.isfinite(result) else None


def choice(choices: Collection[str], given: object) -> str:
    """The choice that `given` spells, or else its own text. 1.0 is the choice 1."""
    text, value = str(given), number(given)
    if text in choices or value is None:
        return text
    return next((one for one in choices if number(one) == value), text)


def _number_or_text(value: Any) -> Any:
    result = number(value)
    return value if result is None else result


def _number(value: Any) -> float:
    result = number(value)
    if result is None:
        raise ValueError(f"{value!r} is not a number; write one like 0.2 or 1e-5, with no unit")
    return result


def _share(value: Any) -> float:
    text = str(value).strip()
    result = _number(text[:-1]) / 100 if text.endswith("%") else _number(text)
    if not 0 <= result <= 1:
        raise ValueError(f"{text} is not a share; write it like 5% or 0.05")
    return result


_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_LENGTH_OF_TIME = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([dhms])\s*")


def duration(value: Any) -> float:
    """The seconds in a length of time such as 90m or 1d12h."""
    text = str(value).strip().lower()
    parts = _LENGTH_OF_TIME.findall(text)
    seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in parts)
    if _LENGTH_OF_TIME.sub("", text) or not 0 < seconds < math.inf:
        raise ValueError(f"{value} is not a length of time; write one like 200h, 90m or 1d12h")
    return seconds


_MEBIBYTES = {"m": 1, "g": 1 << 10, "t": 1 << 20}
_MEMORY_SIZE = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([mgt])(?:i?b)?")


def memory_size(value: Any) -> int:
    """The MiB in a size such as 8G or 500 MB, rounded up. As in Slurm, 1G is 1024M."""
    size = _MEMORY_SIZE.fullmatch(str(value).strip().lower())
    amount = float(size[1]) * _MEBIBYTES[size[2]] if size else 0
    if not 0 < amount < math.inf:
        raise ValueError(f"{value} is not an amount of memory; write one like 8G or 500M")
    return math.ceil(amount)


def _one_of(names: Collection[str]) -> AfterValidator:
    def checked(name: str) -> str:
        if name not in names:
            raise ValueError(f"{name!r} is not one of {', '.join(map(repr, names))}")
        return name

    return AfterValidator(checked)


def _plane(value: Any) -> Plane:
    try:
        return Plane.parse(str(value))
    except AdapterError as error:
        raise ValueError(str(error)) from None


Duration = Annotated[float, BeforeValidator(duration)]
Number = Annotated[float, BeforeValidator(_number)]
Share = Annotated[float, BeforeValidator(_share)]


class Section(BaseModel):
    """A part of study.yaml. It refuses an unknown key, and lists the valid ones."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        given = cls._long_form({} if given == "" else given)
        if not isinstance(given, dict | cls):
            raise ValueError(f"expected keys and values; the keys are {cls._keys()}")
        if isinstance(given, dict):
            for key in given:
                if key not in cls.model_fields:
                    raise UnknownKey(key, cls._keys())
        return given

    @classmethod
    def _keys(cls) -> str:
        return ", ".join(cls.model_fields)

    @classmethod
    def _long_form(cls, given: Any) -> Any:
        """The keys and values that a short form, such as `[50, 200]`, stands for."""
        return given


class BadEntry(ValueError):
    """A mistake within a section. The keys that lead to it are kept, for finding its line."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys


class UnknownKey(BadEntry):
    """A section has a key that it does not take."""

    def __init__(self, key: str, valid: str) -> None:
        hint = ""
        if ":" in key:
            hint = " (put a blank after the colon)"
        elif key.count(")") > key.count("("):
            hint = " (put quotes around an expression that has a comma)"
        elif key.rstrip("%").isdigit():
            hint = " (a decimal comma? write 0.5, not 0,5)"
        super().__init__(f"unknown key {key!r}{hint}; the keys are {valid}", key)


class Parameter(Section):
    """One entry of `parameters`: a range of numbers, or a list of choices."""

    range: tuple[Number, ...] | None = None
    scale: Literal["linear", "log"] = "linear"
    choices: tuple[str, ...] | None = None
    default: float | str | None = None  # for runs that give no value, earlier ones too

    @classmethod
    def _long_form(cls, given: Any) -> Any:
        return {"range": given} if isinstance(given, list) else given

    @field_validator("default", mode="before")
    @classmethod
    def _number_or_choice(cls, given: Any, info: Any) -> float | str:
        if not isinstance(given, str | float | int):
            raise ValueError("write one value")
        choices = info.data.get("choices")
        return choice(choices, given) if choices else _number(given)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.range is None) == (not self.choices):
            raise ValueError("give either a range, like [50, 200], or {choices: [a, b]}")
        if self.range is not None and (len(self.range) != 2 or self.range[0] > self.range[1]):
            raise ValueError("a range is [lowest, highest], with decimal points")
        if self.scale == "log" and not (self.range and self.range[0] > 0):
            raise ValueError("a log scale needs a range above zero")
        if self.default is not None and not self.admits(self.default):
            where = "among the choices; add it" if self.choices else "in the range; widen that"
            raise BadEntry(f"the default, {self.default!r}, is not {where}", "default")
        return self

    def scale_named(self, name: str) -> ParameterScale:
        if self.choices:
            return ParameterScale(name, self.choices)
        return ParameterScale(name, (), self.scale == "log", *(self.range or ()))

    def admits(self, value: float | str) -> bool:
        return self.scale_named("").admits(value)


class TimeSpec(Section):
    """The `time` section says where a whole run ends, and which column is its axis."""

    end: float | str
    column: str | None = None

    @field_validator("end", mode="before")
    @classmethod
    def _number_or_name(cls, given: Any) -> Any:
        if not isinstance(given, str | float | int):
            raise ValueError("write a number or a parameter's name")
        return _number_or_text(given)


class TableSpec(Section):
    """The `table` section states the header of a plain table, and which of its rows to take."""

    header: tuple[str, ...] = ()
    rows: tuple[str, ...] = ()

    @field_validator("header", "rows", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [*filter(None, [given])] if isinstance(given, str) else given

    @field_validator("header", "rows")
    @classmethod
    def _is_understood(cls, given: tuple[str, ...], info: Any) -> tuple[str, ...]:
        try:
            TableSettings.parse(**{info.field_name: given})
        except AdapterError as error:
            raise ValueError(str(error)) from None
        return given

    @property
    def settings(self) -> TableSettings:
        return TableSettings.parse(self.header, self.rows)


class Tolerance(Section):
    """How far off a forecast may be: an amount in the quantity's unit, or a share."""

    size: float
    relative: bool
    of: Literal["value", "range"] | None = None  # for a bare %, the smaller of the two

    @classmethod
    def _long_form(cls, given: Any) -> Any:
        text, percent, words = " ".join(str(given).lower().split()).partition("%")
        of = words.split()[-1] if words else None
        if words and not re.fullmatch(r" ?of (the |its )?(value|range)", words):
            raise ValueError(f"{given} is no tolerance; write 0.2, 2%, 2% of value or 2% of range")
        size = _share(text + percent) if percent else _number(given)
        if size <= 0:
            raise ValueError("a tolerance is above zero, like 0.2 or 2%")
        return {"size": size, "relative": bool(percent), "of": of}


class QuantitySpec(Section):
    """One entry of `quantities`: where it is read, and what a forecast of it must get right."""

    column: str | None = None
    expression: str | None = None
    field: str | None = Field(default=None, exclude=True)  # `spec_digest` adds any itself
    plane: Annotated[Plane | None, PlainValidator(_plane)] = Field(default=None, exclude=True)
    tolerance: Tolerance = Tolerance.model_validate("2%")
    measure: Annotated[str, _one_of(MEASURES)] = "max"
    window: Annotated[Share, Field(gt=0)] | None = None
    level: Number | None = None
    unit: str = ""

    @field_validator("expression")
    @classmethod
    def _is_arithmetic(cls, text: str, info: Any) -> str:
        if info.data.get("column"):
            raise ValueError("give a column or an expression, and not both")
        expressions.parse(text)
        return text

    @field_validator("field")
    @classmethod
    def _is_a_name(cls, name: str, info: Any) -> str:
        if info.data.get("column") or info.data.get("expression"):
            raise ValueError("give only one of a column, an expression and a field")
        if {"", ".", ".."} & set(name.split("/")):
            raise ValueError("write the solver's name for the field, such as T, U or fluid/T")
        return name

    @property
    def stored_field(self) -> str | None:
        """What a run's frames call the field: the solver's name for it, with any plane."""
        return self.plane.name_of(self.field) if self.field and self.plane else self.field

    def source(self, name: str) -> str:
        """The column of the quantity with this name or, in its place, its expression or field."""
        if self.stored_field:
            return as_column(self.stored_field)
        return expressions.parse(self.expression).source if self.expression else self.column or name

    @model_validator(mode="after")
    def _cuts_a_field(self) -> Self:
        if self.plane and not self.field:
            raise BadEntry("a plane cuts a field; name one, as in `field: T`", "plane")
        return self

    @model_validator(mode="after")
    def _fits_the_measure(self) -> Self:
        if MEASURES[self.measure].takes_level != (self.level is not None):
            names = " or ".join(name for name, one in MEASURES.items() if one.takes_level)
            raise ValueError(f"`measure: {names}` and `level` go together")
        if self.window and not MEASURES[self.measure].default_window:
            names = ", ".join(name for name, one in MEASURES.items() if one.default_window)
            raise ValueError(f"a window needs one of the measures {names}")
        if self.field and not MEASURES[self.measure].suits_a_mesh:
            names = ", ".join(name for name, one in MEASURES.items() if one.suits_a_mesh)
            raise ValueError(
                f"a field needs one of the measures {names}; for its {self.measure}, have the "
                "solver write that number as a column"
            )
        if self.tolerance.of == "range" and not MEASURES[self.measure].has_range():
            raise ValueError(f"a {self.measure} has no range; write an amount, or % of value")
        return self

    def quantity(
        self, name: str, range_: float = 0.0, length: float = 0.0, steady: bool = False
    ) -> Quantity:
        """With the tolerance of a run whose answer is as large as the range over the runs.

        For an answer that is a time, the range is the `length` of a run.
        """
        given, measure = self.tolerance, MEASURES[self.measure]
        of = given.of
        if measure.is_time:
            of, range_ = of or "range", length
        elif not measure.has_range():
            of, range_ = "value", 0.0
        return Quantity(
            name,
            given.size * range_ if given.relative else given.size,
            self.measure,
            self.window or measure.default_window or USUAL_WINDOW,
            self.level or 0.0,
            self.unit,
            of_value=given.size if given.relative and of != "range" else 0.0,
            of_range=given.size if given.relative and of != "value" else 0.0,
            range=range_,
            steady=steady,
        )


class Moment(Section):
    """A point in a run: a time on the output's axis or, with %, a share of the run."""

    value: float
    relative: bool

    @classmethod
    def _long_form(cls, given: Any) -> Any:
        relative = str(given).strip().endswith("%")
        return {"value": _share(given) if relative else _number(given), "relative": relative}

    def time(self, start: float, end: float) -> float:
        return start + self.value * (end - start) if self.relative else self.value


class StoppingSpec(Section):
    """The `stopping` section has the risk, the share of runs to audit, and the earliest stop."""

    risk: Annotated[Share, Field(gt=0, le=0.5)] = 0.05
    audit: Share | None = None  # by default, the stop rule's own rate
    after: Moment | None = None
    prior: bool = True
    skip: bool = False  # a campaign leaves out points whose answers are known without a run


class TrainingSpec(Section):
    """The `training` section says whether steer trains by itself, and for how long at most."""

    automatic: bool = True
    minutes: Annotated[Number, Field(gt=0)] | None = None


class MirrorOption(Section):
    """`world.mirror` names a symmetry of the flow, by which a run's mirror image is a run too."""

    axis: Literal["x", "y"]
    negate: tuple[str, ...] = ()
    about: dict[str, Number] = {}


class WorldOptions(Section):
    """The `world` section has the settings of the world model."""

    size: Literal["cpu", "gpu", "paper"] | None = None
    recipe: Literal["ensemble", "paper"] = "ensemble"
    steps: Annotated[int, Field(gt=0, le=10_000_000)] | None = None
    pixels: Annotated[int, Field(ge=8, le=FLAT_PIXELS)] = 64
    sharpen: bool = False
    mirror: MirrorOption | None = None
    ambient: dict[str, float | str] = {}
    solid_loss: tuple[str, ...] = ()

    @field_validator("ambient", mode="before")
    @classmethod
    def _numbers_or_names(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: _number_or_text(text) for name, text in given.items()}

    @model_validator(mode="after")
    def _sharpens_an_ensemble(self) -> Self:
        if self.sharpen and self.recipe == "paper":
            raise ValueError("`recipe: paper` is adversarial throughout; leave out `sharpen`")
        return self

    def check_names(
        self, parameters: dict[str, Parameter], quantities: dict[str, QuantitySpec]
    ) -> None:
        mirror = self.mirror or MirrorOption(axis="x")
        ranged = [name for name, parameter in parameters.items() if parameter.range]
        linear = [name for name in ranged if parameters[name].scale == "linear"]
        ambient_names = [value for value in self.ambient.values() if isinstance(value, str)]
        _check_among([*mirror.negate, *self.ambient, *self.solid_loss], quantities, "a quantity")
        _check_among(mirror.about, linear, "a parameter with a linear range")
        _check_among(ambient_names, ranged, "a number or a parameter")


def _check_among(names: Collection[str], valid: Collection[str], kind: str) -> None:
    for name in names:
        if name not in valid:
            raise ValueError(f"{name!r} is not {kind}; use {', '.join(valid) or 'none'}")


class StopSetting(Section):
    """`solver.stop` says how the solver is asked to stop: by a signal, a file or a command."""

    signal: str | None = None
    file: str | None = None
    command: str | None = None

    @classmethod
    def _long_form(cls, given: Any) -> Any:
        return {"signal": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        ways = "{signal: USR1}, {file: STOP} or {command: ./halt.sh}"
        if sum(map(bool, (self.signal, self.file, self.command))) != 1:
            raise ValueError(f"give one of {ways}")
        name = "SIG" + (self.signal or "TERM").upper().removeprefix("SIG")
        if name not in signal.Signals.__members__:
            raise ValueError(f"{self.signal!r} is not a signal; write {ways}")
        return self


class SolverSpec(Section):
    """The `solver` section says how the solver is read and stopped, and how a campaign runs it."""

    adapter: str | None = None
    watch: tuple[str, ...] = ()
    stop: StopSetting | None = None
    inputs: tuple[str, ...] = ()
    step_size: Annotated[Number, Field(gt=0)] | None = None
    grid: Annotated[int, Field(ge=4, le=512)] = 64
    command: str | None = None
    template: str | None = None
    cores: Annotated[int, Field(gt=0)] | str = 1  # or an expression of the parameters
    gpus: Annotated[int, Field(ge=0)] | str | None = None  # likewise
    memory: str | None = None  # such as 8G, or {{ cells / 1e6 }}G
    derived: dict[str, str] = {}  # expressions, for templates
    mesh: str | None = None
    timeout: Duration | None = None  # without a new row
    keep: tuple[str, ...] | None = None

    @field_validator("cores", "gpus", mode="before")
    @classmethod
    def _count_or_expression(cls, given: Any, field: ValidationInfo) -> Any:
        count = number(given)
        if count is None:
            return given
        things, least, usual = ("cores", 1, 4) if field.field_name == "cores" else ("GPUs", 0, 1)
        if count < least or count % 1:
            raise ValueError(
                f"{given} is no number of {things}; write one like {usual}, or an expression"
            )
        return int(count)

    @field_validator("memory")
    @classmethod
    def _size_or_template(cls, given: str | None) -> str | None:
        if given is not None and "{{" not in given:
            memory_size(given)
        return given

    @field_validator("watch", "inputs", "keep", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given


class Spec(Section):
    """The whole of a study.yaml, checked."""

    parameters: Annotated[dict[str, Parameter], Field(max_length=MOST_PARAMETERS)] = {}
    time: TimeSpec
    table: TableSpec = TableSpec()
    quantities: Annotated[dict[str, QuantitySpec], Field(min_length=1, max_length=MOST_QUANTITIES)]
    behaviour: Behaviour = "transient"
    borrow: tuple[str, ...] = ()  # studies' folders, as seen from this one's
    stopping: StoppingSpec = StoppingSpec()
    surrogate: Annotated[str, _one_of(["auto", *SURROGATES, "world"])] = "auto"
    world: WorldOptions = WorldOptions()
    training: TrainingSpec = TrainingSpec()
    solver: SolverSpec = SolverSpec()

    @field_validator("parameters", "quantities", mode="before")
    @classmethod
    def _none_yet(cls, given: Any) -> Any:
        return {} if given == "" else given

    @field_validator("borrow", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [*filter(None, [given])] if isinstance(given, str) else given

    @field_validator("time")
    @classmethod
    def _end_is_known(cls, time: TimeSpec, info: Any) -> TimeSpec:
        parameters = info.data.get("parameters")
        if parameters is None or not isinstance(time.end, str):
            return time  # faulty parameters have an error of their own
        names = [name for name, parameter in parameters.items() if parameter.range]
        if time.end not in names:
            raise ValueError(
                f"end {time.end!r} is neither a number nor a parameter with a range "
                f"({', '.join(names) or 'there is none'})"
            )
        return time

    @field_validator("quantities")
    @classmethod
    def _expressions_name_columns(
        cls, quantities: dict[str, QuantitySpec], info: Any
    ) -> dict[str, QuantitySpec]:
        """Refuses a word that could be taken for a column, and for something else as well."""
        kinds = dict.fromkeys(info.data.get("parameters", ()), "a parameter")
        for name, quantity in quantities.items():
            if quantity.source(name) == name:
                kinds.pop(name, None)
            else:
                kinds[name] = (
                    f"a quantity, read from {quantity.expression or quantity.source(name)}"
                )
        for name, quantity in quantities.items():
            words = expressions.parse(quantity.expression).words if quantity.expression else ()
            for word in sorted((kinds.keys() & words) - {name}):
                raise BadEntry(
                    f"{word} is {kinds[word]}, and the expression of {name} takes only the "
                    f'solver\'s columns; if one has that name too, write column("{word}")',
                    name,
                    "expression",
                )
        return quantities

    @field_validator("quantities")
    @classmethod
    def _each_field_once(cls, quantities: dict[str, QuantitySpec]) -> dict[str, QuantitySpec]:
        first_of: dict[str, str] = {}
        for name, quantity in quantities.items():
            if quantity.field and first_of.setdefault(quantity.field, name) != name:
                other = first_of[quantity.field]
                raise BadEntry(f"{other} is this field already; keep one of them", name, "field")
        return quantities

    @field_validator("quantities")
    @classmethod
    def _one_plane(cls, quantities: dict[str, QuantitySpec]) -> dict[str, QuantitySpec]:
        planes = {name: one.plane for name, one in quantities.items() if one.field}
        first = next((name for name, plane in planes.items() if plane), None)
        for name, plane in planes.items():
            if first and plane != planes[first]:
                raise BadEntry(
                    f"a study's fields share one plane; give {name} `plane: {planes[first]}` as "
                    f"{first} has, or make it a study of its own",
                    name,
                )
        return quantities

    @field_validator("world")
    @classmethod
    def _names_are_known(cls, world: WorldOptions, info: Any) -> WorldOptions:
        if {"parameters", "quantities"} <= info.data.keys():
            world.check_names(info.data["parameters"], info.data["quantities"])
        return world

    @property
    def columns(self) -> dict[str, str]:
        """Each quantity's column or, in its place, its expression."""
        return {name: quantity.source(name) for name, quantity in self.quantities.items()}

    @property
    def fields(self) -> dict[str, str]:
        """By quantity, the stored name of each that is a field on the solver's own mesh."""
        return {name: one.stored_field for name, one in self.quantities.items() if one.stored_field}

    @property
    def plane(self) -> Plane | None:
        """The plane that all fields are taken on, if they are."""
        return next((one.plane for one in self.quantities.values() if one.plane), None)

    @property
    def defaults(self) -> dict[str, float | str]:
        """The default of each parameter that has one."""
        stated = self.parameters.items()
        return {name: one.default for name, one in stated if one.default is not None}

    def end(self, point: Point) -> float:
        """Where a whole run with these parameter values ends."""
        end = self.time.end
        return float(point[end]) if isinstance(end, str) else end

    @property
    def scales(self) -> tuple[ParameterScale, ...]:
        return tuple(parameter.scale_named(name) for name, parameter in self.parameters.items())

    def holding(self, held: Point) -> Self:
        """The study as a search sees it, in which these parameters can take no other value."""
        parameters = dict(self.parameters)
        for name in parameters.keys() & held.keys():
            value = held[name]
            only = {"choices": (value,)} if isinstance(value, str) else {"range": (value, value)}
            parameters[name] = parameters[name].model_copy(update=only)
        return self.model_copy(update={"parameters": parameters})

    def problem(
        self,
        start: float = 0.0,
        end: float = 0.0,
        ranges: Mapping[str, float] | None = None,
        steady: bool = False,
    ) -> Problem:
        """As study.yaml states it, for a run from `start` to `end`, with any known ranges."""
        quantities = (
            stated.quantity(name, (ranges or {}).get(name, 0.0), max(end - start, 0.0), steady)
            for name, stated in self.quantities.items()
        )
        return Problem(tuple(quantities), self.scales, Grid(start))

    def new_run(self, point: Point, start: float) -> RunSoFar:
        """A run before its first row, in a study whose runs begin at `start`."""
        end, after = self.end(point), self.stopping.after
        earliest = after.time(start, end) if after else -math.inf
        run = RunSoFar(point, NO_ROWS, end, start=start, earliest=earliest, allowed=self.scales)
        return replace(run, fields=tuple(self.fields))
