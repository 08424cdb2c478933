"""A quantity that is arithmetic on columns. Its text is parsed here, and never run as Python."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np

from steer.errors import SteerError
from steer.series import Array

MOST_CHARACTERS = 1000
_DEEPEST = 50  # brackets, signs and powers within each other
_HUGE = 1e300  # a result this large counts as no value, as it does in a solver's file
_MARK = "expression: "  # begins an expression where a column's name would otherwise stand
_ODD_NAMES = 'write a column whose name is not one word as column("its name")'

_TOKEN = re.compile(
    r"""\s*(?:
        column\(\s*(?P<quote>["'])(?P<quoted>.+?)(?P=quote)\s*\)
        | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?)
        | (?P<word>[^\W\d]\w*)
        | (?P<sign>\*\*|//|\S)
    )""",
    re.VERBOSE,
)


class Function(NamedTuple):
    """A function of arrays, and how many arguments it takes."""

    apply: Callable[..., Any]
    fewest: int = 1
    most: float = 1


def _log(value: Array, base: Array | float = math.e) -> Any:
    return np.log(value) / np.log(base)


def _round(value: Array, decimals: Array | float = 0.0) -> Any:
    scale = np.power(10.0, np.trunc(decimals))
    return np.rint(value * scale) / scale


# A campaign's templates have Python's functions and constants of the same names.
FUNCTIONS = {
    "sqrt": Function(np.sqrt),
    "exp": Function(np.exp),
    "log": Function(_log, most=2),
    "log10": Function(np.log10),
    "sin": Function(np.sin),
    "cos": Function(np.cos),
    "tan": Function(np.tan),
    "radians": Function(np.radians),
    "ceil": Function(np.ceil),
    "floor": Function(np.floor),
    "min": Function(lambda *values: reduce(np.minimum, values), 2, math.inf),
    "max": Function(lambda *values: reduce(np.maximum, values), 2, math.inf),
    "abs": Function(np.abs),
    "round": Function(_round, most=2),
    "int": Function(np.trunc),
}
CONSTANTS = {"pi": math.pi}
_SUMS = {"+": np.add, "-": np.subtract}
_PRODUCTS = {"*": np.multiply, "/": np.divide, "//": np.floor_divide, "%": np.mod}

_Call = tuple[Callable[..., Any], int]  # a function of so many of the latest results
_Step = float | str | _Call  # a number, a column or a call


@dataclass(frozen=True)
class Expression:
    """A parsed expression."""

    source: str  # stands in for a column's name in a run's record; blanks make no difference to it
    columns: tuple[str, ...]
    words: frozenset[str]  # those of its columns that are written without column("...")
    steps: tuple[_Step, ...]  # each call comes after its arguments

    def evaluate(self, columns: Mapping[str, Array]) -> Array:
        """Row by row, and in a field cell by cell.

        The result is NaN where a column has no number, which is the solver's doing. It is infinite
        where the arithmetic has no value, as for 0 / 0.
        """
        given = self._of_one_shape(columns)
        results: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, tuple):
                    apply, count = step
                    results[-count:] = [apply(*results[-count:])]
                else:
                    results.append(given[step] if isinstance(step, str) else np.float64(step))
        (result,) = results
        has_numbers = reduce(np.logical_and, map(np.isfinite, given.values()))
        return np.where(has_numbers, np.where(np.abs(result) < _HUGE, result, np.inf), np.nan)

    def _of_one_shape(self, columns: Mapping[str, Array]) -> dict[str, Array]:
        """Its columns, in which a number goes with every cell of a field."""
        given = {name: columns[name] for name in self.columns}
        fields = {values.shape[1:]: name for name, values in given.items() if values.ndim > 1}
        if len(fields) > 1:
            shapes = " and ".join(f"{name} {shape}" for shape, name in fields.items())
            raise SteerError(f"an expression mixes {shapes}; its fields must have one shape")
        cell = (1,) * len(next(iter(fields), ()))
        return {n: v.reshape(len(v), *cell) if v.ndim == 1 else v for n, v in given.items()}


@lru_cache(1024)
def parse(text: str) -> Expression:
    """Raises ValueError, with what is wrong and how to mend it."""
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"it is longer than {MOST_CHARACTERS:,} characters; shorten it")
    return _Parser(text).expression()


def is_expression(source: str) -> bool:
    """Whether an entry of `Spec.columns` or `Record.columns` is an expression."""
    return source.startswith(_MARK)


@lru_cache(1024)
def _of_source(source: str) -> Expression:
    return _Parser(source.removeprefix(_MARK)).expression()


def columns_of(source: str) -> tuple[str, ...]:
    """The columns that a quantity with this column or expression is read from."""
    return _of_source(source).columns if is_expression(source) else (source,)


def values_of(source: str, columns: Mapping[str, Array]) -> Array:
    """The values of a quantity with this column or expression."""
    return _of_source(source).evaluate(columns) if is_expression(source) else columns[source]


class _Token(NamedTuple):
    kind: str  # a group of _TOKEN, or "end"
    value: str
    text: str  # as it is written


class _Parser:
    """Recursive descent, with Python's order of operations."""

    def __init__(self, text: str) -> None:
        self._tokens = [
            _Token(found.lastgroup or "", found[found.lastgroup or 0], found[0].strip())
            for found in _TOKEN.finditer(text.strip())
        ]
        self._place = self._depth = 0
        self._steps: list[_Step] = []
        self._words: set[str] = set()

    def expression(self) -> Expression:
        self._sum()
        if self._next.kind != "end":
            raise self._unexpected()
        columns = tuple(dict.fromkeys(step for step in self._steps if isinstance(step, str)))
        if not columns:
            raise ValueError(f"it names no column; {_ODD_NAMES}")
        source = _MARK + " ".join(token.text for token in self._tokens)
        return Expression(source, columns, frozenset(self._words), tuple(self._steps))

    @property
    def _next(self) -> _Token:
        at_end = self._place == len(self._tokens)
        return _Token("end", "", "") if at_end else self._tokens[self._place]

    def _take(self, *signs: str) -> str | None:
        """The next token, if it is one of these signs."""
        token = self._next
        if token.kind != "sign" or token.value not in signs:
            return None
        self._place += 1
        return token.value

    def _sum(self) -> None:
        self._product()
        while sign := self._take(*_SUMS):
            self._product()
            self._steps.append((_SUMS[sign], 2))

    def _product(self) -> None:
        self._power()
        while sign := self._take(*_PRODUCTS):
            self._power()
            self._steps.append((_PRODUCTS[sign], 2))

    def _power(self) -> None:
        """With any signs before it: -a ** 2 is -(a ** 2)."""
        self._depth += 1
        if self._depth > _DEEPEST:
            raise ValueError(f"it is nested more than {_DEEPEST} deep; simplify it")
        sign = self._take("+", "-")
        if sign:
            self._power()
            self._steps.append((np.negative if sign == "-" else np.positive, 1))
        else:
            self._operand()
            if self._take("**"):
                self._power()
                self._steps.append((np.power, 2))
        self._depth -= 1

    def _operand(self) -> None:
        if self._take("("):
            self._sum()
            self._close()
            return
        kind, value, _ = self._next
        if kind in ("sign", "end"):
            raise self._unexpected()
        self._place += 1
        if kind == "number":
            self._steps.append(_number(value))
        elif kind == "quoted":
            self._steps.append(value)
        elif self._take("("):
            self._call(value)
        elif value in CONSTANTS:
            self._steps.append(CONSTANTS[value])
        else:
            self._steps.append(value)
            self._words.add(value)

    def _call(self, name: str) -> None:
        if name not in FUNCTIONS:
            raise ValueError(
                f"{name} is none of the functions {', '.join(FUNCTIONS)}; {_ODD_NAMES}"
            )
        function, count = FUNCTIONS[name], 1
        self._sum()
        while self._take(","):
            self._sum()
            count += 1
        self._close()
        if count < function.fewest:
            raise ValueError(
                f"{name} compares two or more values in each row, like {name}(a, b); for a value "
                f"over time, choose a measure. Or {_ODD_NAMES}"
            )
        if count > function.most:
            raise ValueError(f"{name} does not take {count} values")
        self._steps.append((function.apply, count))

    def _close(self) -> None:
        if not self._take(")"):
            raise self._unexpected()

    def _unexpected(self) -> ValueError:
        token = self._next
        if token.kind == "end":
            return ValueError(
                "it ends too soon; close every bracket, and put quotes around an expression "
                "that has a comma"
            )
        remedies = {"^": "write a power as **", ",": "write numbers with a decimal point"}
        remedy = remedies.get(token.text, f"use + - * / ** and brackets, and {_ODD_NAMES}")
        where = f"after {self._tokens[self._place - 1].text}" if self._place else "first"
        return ValueError(f"{token.text!r} cannot come {where}; {remedy}")


def _number(text: str) -> float:
    value = float(text.lower().replace("d", "e"))
    if value >= _HUGE:
        raise ValueError(f"the number {text} is too large")
    return value
