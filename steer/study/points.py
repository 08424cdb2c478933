"""A run's parameter values, checked against the study."""

from collections.abc import Iterable, Mapping, Sequence

from adapters import Sheet
from steer.errors import SteerError
from steer.series import Point
from steer.study.spec import Parameter, Spec, number


def settings(pairs: Iterable[str]) -> dict[str, str]:
    """From `--set NAME=VALUE` options."""
    given: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not (name and equals and value):
            raise SteerError(f"--set {pair}: write --set NAME=VALUE")
        if name in given:
            raise SteerError(f"--set {name} is given twice; keep one")
        given[name] = value
    return given


def checked(spec: Spec, given: Mapping[str, object]) -> dict[str, float | str]:
    """A value for each parameter of the study, in its order. Refuses unknown and missing ones."""
    unknown = [name for name in given if name not in spec.parameters]
    if unknown:
        names = ", ".join(spec.parameters) or "none"
        raise SteerError(f"study.yaml has no parameter {unknown[0]!r}; it has {names}")
    missing = [name for name in spec.parameters if name not in given]
    if missing:
        options = " ".join(f"--set {name}=VALUE" for name in missing)
        raise SteerError(f"no value for {', '.join(missing)}, of study.yaml; add {options}")
    return {name: _value(name, kind, given[name]) for name, kind in spec.parameters.items()}


def _value(name: str, parameter: Parameter, given: object) -> float | str:
    """A choice that is a number is found however it is spelt: 1.0 is the choice 1."""
    if not parameter.choices:
        return numeric(name, given)
    text, value = str(given), number(given)
    if text in parameter.choices or value is None:
        return text
    return next((choice for choice in parameter.choices if number(choice) == value), text)


def numeric(name: str, given: object) -> float:
    value = number(given)
    if value is None:
        raise SteerError(f"{name}={given} is not a number; write one like 0.2 or 1e-5")
    return value


def of_sheet(spec: Spec, sheet: Sheet) -> list[Point]:
    """The checked parameter values in each row of a table."""
    columns: dict[str, Sequence[object]] = {
        name: sheet.text(name) if parameter.choices else sheet.numbers(name).tolist()
        for name, parameter in spec.parameters.items()
    }
    rows = range(len(sheet.text(sheet.columns[0])))
    return [checked(spec, {n: cells[row] for n, cells in columns.items()}) for row in rows]
