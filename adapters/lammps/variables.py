"""The variables of a LAMMPS script whose values are known before it runs."""

import ast
import operator
import os
import re
from collections.abc import Callable, Iterable, Sequence

_USE = re.compile(r"\$(?:\{(\w+)\}|(\w)|\(((?:[^()]|\([^()]*\))*)\))")
_OPERATIONS: dict[type[ast.operator], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class Variables:
    """Follows a script's definitions. Formulas are worked out only if they are plain arithmetic."""

    def __init__(self, command_line: Sequence[str]) -> None:
        triples = zip(command_line, command_line[1:], command_line[2:], strict=False)
        self._texts = {name: value for flag, name, value in triples if flag in ("-var", "-v")}
        self._formulas: dict[str, str] = {}
        self._may_loop = False

    def substituted(self, word: str) -> str:
        """The word with the values that are known. The others keep their `$`."""
        return _USE.sub(self._value, word)

    def note(self, words: Sequence[str], conditional: Iterable[Sequence[str]]) -> None:
        """Takes in a command, and those within it, which may or may not be executed."""
        match words:
            case ["variable", name, "index", value]:
                self._texts.setdefault(name, value)
            case ["variable", name, "string", value]:
                self._texts[name] = value
            case ["variable", name, "getenv", key] if key in os.environ:
                self._texts[name] = os.environ[key]
            case ["variable", name, "equal", formula] if not self._may_loop:
                self._formulas[name] = formula
            case ["variable", name, "delete"]:
                self._forget(name)
            case ["label", _]:
                self._may_loop = True
                self._formulas.clear()
        for inner in conditional:
            if inner[0] == "variable" and len(inner) > 1:
                self._forget(inner[1])

    def _forget(self, name: str) -> None:
        self._texts.pop(name, None)
        self._formulas.pop(name, None)

    def _value(self, use: re.Match[str]) -> str:
        name = use[1] or use[2]
        if name in self._texts:
            return self._texts[name]
        try:
            return f"{self._evaluate(f'v_{name}' if name else use[3]):.15g}"
        except (SyntaxError, ValueError, LookupError, ArithmeticError, RecursionError):
            return use[0]

    def _evaluate(self, formula: str) -> float:
        return self._number(ast.parse(formula.strip(), mode="eval").body)

    def _number(self, node: ast.expr) -> float:
        match node:
            case ast.Constant(value=int() | float() as value):
                return float(value)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -self._number(operand)
            case ast.BinOp(left=left, op=sign, right=right):
                return _OPERATIONS[type(sign)](self._number(left), self._number(right))
            case ast.Name(id=reference) if reference.startswith("v_"):
                name = reference.removeprefix("v_")
                return self._evaluate(self._texts.get(name) or self._formulas[name])
        raise ValueError("only a run can tell")
