"""A run's parameter values, checked against the study."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from adapters import Sheet
from steer.errors import SteerError
from steer.study.spec import Parameter, Spec, choice, number

log = logging.getLogger("steer")

_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])[-_\s]+(?=[^\W\d_])")
_LONGEST_SYMBOL = 2  # in characters; CO and Co, or mV and MV, are different things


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
    """A value for each parameter of the study, in its order: the given one, or else its default.

    Refuses unknown and missing ones.
    """
    if not hasattr(given, "keys"):  # such as the array that scipy gives
        names = ", ".join(f"{name!r}: ..." for name in spec.parameters)
        raise SteerError(f"a point is a value for each parameter, by name: {{{names}}}")
    given = {**spec.defaults, **given}
    _refuse_unknown(spec, given)
    missing = [name for name in spec.parameters if name not in given]
    if missing:
        options = " ".join(f"--set {name}=VALUE" for name in missing)
        raise SteerError(
            f"no value for {', '.join(missing)}, of study.yaml; on the command line, add {options}"
        )
    return {name: _value(name, kind, given[name]) for name, kind in spec.parameters.items()}


def held(spec: Spec, given: Mapping[str, object]) -> dict[str, float | str]:
    """The values at which a search holds some of the parameters, each within what it allows."""
    _refuse_unknown(spec, given)
    values = {name: _value(name, spec.parameters[name], text) for name, text in given.items()}
    for name, value in values.items():
        if not spec.parameters[name].admits(value):
            raise SteerError(
                f"{name}={given[name]} is outside what study.yaml allows; add it there"
            )
    return values


def _refuse_unknown(spec: Spec, given: Iterable[str]) -> None:
    unknown = [name for name in given if name not in spec.parameters]
    if unknown:
        names = ", ".join(spec.parameters) or "none"
        raise SteerError(f"study.yaml has no parameter {unknown[0]!r}; it has {names}")


def _value(name: str, parameter: Parameter, given: object) -> float | str:
    if not parameter.choices:
        return numeric(name, given)
    text = choice(parameter.choices, given)
    if text in parameter.choices:
        return text
    alike = [one for one in parameter.choices if spelling_key(one) == spelling_key(text)]
    if len(alike) > 1 or (alike and is_symbol(text)):
        raise SteerError(
            f"{name}={text} is nearly {' and '.join(alike)}, among its choices in study.yaml; "
            "write it as it is there or, if it is something else, add it"
        )
    return alike[0] if alike else text


def spelling_key(text: str) -> str:
    """It is the same for all spellings of one choice, such as kOmega, komega and k-omega."""
    return _BETWEEN_LETTERS.sub("", unicodedata.normalize("NFKC", text)).casefold().rstrip(".")


def is_symbol(text: str) -> bool:
    """Whether the text is so short that another letter case may give it another meaning."""
    return len(text) <= _LONGEST_SYMBOL and text.casefold() not in ("on", "no")


def numeric(name: str, given: object) -> float:
    value = number(given)
    if value is None:
        raise SteerError(f"{name}={given} is not a number; write one like 0.2 or 1e-5")
    return value


def of_sheet(spec: Spec, sheet: Sheet) -> list[dict[str, object]]:
    """The values that each row of a table gives, yet to be `checked`.

    A parameter with a default may have blank cells, or no column.
    """
    rows: list[dict[str, object]] = [{} for _ in range(len(sheet))]
    for name, parameter in spec.parameters.items():
        optional = parameter.default is not None
        owner = _other_owner(spec, sheet, name)
        if optional and (owner or not sheet.has(name)):
            log.info("%s has no column %s, so its default holds", sheet.path, name)
            continue
        if owner:
            raise SteerError(f"{sheet.path} has a column for {owner}, but none for {name}; add it")
        texts = sheet.text(name)
        if "" in texts and not optional:
            raise SteerError(f"{sheet.where(texts.index(''))}: {name} is blank; give it a value")
        values = (_choices if parameter.choices else _numbers)(sheet, name, parameter)
        for row, text, value in zip(rows, texts, values, strict=True):
            if text:
                row[name] = value
    return rows


def _other_owner(spec: Spec, sheet: Sheet, name: str) -> str | None:
    """The parameter whose column would be taken for this one's, as that of `H` would for `h`."""
    column = sheet.find(name)
    sharing = [one for one in spec.parameters if column and sheet.find(one) == column]
    if column is None or len(sharing) < 2:
        return None
    owner = next((one for one in sharing if column.startswith(one)), None)
    if owner is None:
        raise SteerError(
            f"{sheet.path}: the column {column!r} may be {' or '.join(sharing)}; "
            "write it as in study.yaml"
        )
    return None if owner == name else owner


def _numbers(sheet: Sheet, name: str, parameter: Parameter) -> Sequence[float | str]:
    """study.yaml has no units, so only the range can show that the table's unit is the study's."""
    values, unit = sheet.numbers(name, blanks=True).tolist(), sheet.unit(name)
    if not unit:
        return list(values)
    for row, (text, value) in enumerate(zip(sheet.text(name), values, strict=True)):
        if text and not parameter.admits(_value(name, parameter, value)):
            raise SteerError(
                f"{sheet.where(row)}: {name} is {value:g} {unit}, which is outside what study.yaml "
                "allows, and steer converts no units; write it in the study's unit, and name none"
            )
    log.info("%s: %s is taken in %s, with no conversion", sheet.path, name, unit)
    return list(values)


def _choices(sheet: Sheet, name: str, parameter: Parameter) -> Sequence[float | str]:
    """The cells as study.yaml spells them. Choices that are numbers may be typed like any other."""
    texts, choices = sheet.text(name), parameter.choices or ()
    is_unlisted = not {choice(choices, text) for text in {*texts} - {""}} <= {*choices}
    if is_unlisted and None not in map(number, choices) and sheet.holds_numbers(name):
        numbers = _numbers(sheet, name, parameter)
        texts = [
            t if number(t) is not None or not t else f"{n:.15g}"
            for t, n in zip(texts, numbers, strict=True)
        ]
    spelt = {"": ""}
    for row, text in enumerate(texts):
        if text in spelt:
            continue
        try:
            spelt[text] = str(_value(name, parameter, text))
        except SteerError as error:
            raise SteerError(f"{sheet.where(row)}: {error}") from None
        if spelt[text] not in choices:
            log.warning("%s: %r is not among the choices of %s", sheet.where(row), text, name)
        elif spelt[text] != text and number(text) is None:
            log.info("%s: %r is taken as %s", sheet.where(row), text, spelt[text])
    return [spelt[text] for text in texts]
