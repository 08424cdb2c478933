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
    names = ", ".join(spec.parameters) or "none"
    if unknown := [name for name in given if name not in spec.parameters]:
        raise SteerError(f"study.yaml has no parameter {unknown[0]!r}; it has {names}")
    if missing := [name for name in spec.parameters if name not in given]:
        options = " ".join(f"--set {name}=VALUE" for name in missing)
        raise SteerError(f"no value for {', '.join(missing)}, of study.yaml; add {options}")
    return {name: _value(name, kind, given[name]) for name, kind in spec.parameters.items()}


def _value(name: str, parameter: Parameter, given: object) -> float | str:
    if not parameter.choices:
        return numeric(name, given)
    if str(given) in parameter.choices or (value := number(given)) is None:
        return str(given)
    return next((choice for choice in parameter.choices if number(choice) == value), str(given))


def numeric(name: str, given: object) -> float:
    if (value := number(given)) is None:
        raise SteerError(f"{name}={given} is not a number; write one like 0.2 or 1e-5")
    return value


def of_sheet(spec: Spec, sheet: Sheet) -> list[Point]:
    columns: dict[str, Sequence[object]] = {
        name: sheet.text(name) if parameter.choices else sheet.numbers(name).tolist()
        for name, parameter in spec.parameters.items()
    }
    rows = range(len(sheet.text(sheet.columns[0])))
    return [checked(spec, {n: cells[row] for n, cells in columns.items()}) for row in rows]
