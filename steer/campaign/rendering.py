"""Filling in a run's values with Jinja, and saying where a template is at fault."""

import builtins
import contextlib
import difflib
import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from steer.campaign import shell
from steer.errors import SteerError
from steer.study.expression import CONSTANTS, FUNCTIONS

_LARGEST_WHOLE_NUMBER = 1e15  # a larger float is written as a float

Values = dict[str, Any]  # all that a template can name, for one run


class Renderer:
    """This fills in texts and works out expressions, compiling each of them only once."""

    def __init__(self) -> None:
        jinja = SandboxedEnvironment(
            comment_start_string="\0#",  # no text holds this, whereas bash has ${#name}
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            finalize=self._as_written,
        )
        for name in (*FUNCTIONS, *CONSTANTS):
            jinja.globals[name] = getattr(math, name, None) or getattr(builtins, name)
        self._compiled_text = cache(jinja.from_string)
        self._compiled_expression = cache(jinja.compile_expression)
        self._for_shell = False
        self._to_quote: list[str] = []  # the values for the holes of the text that is being filled

    def render(self, text: str, values: Values, where: str, for_shell: bool) -> str:
        """Fill in a text. In one `for_shell`, the user's values are quoted so that they stay text.

        `where` names the text's place, for an error's message.
        """
        self._for_shell = for_shell
        self._to_quote = []
        with explaining_errors(where, values):
            with_holes = self._compiled_text(text).render(values)
            return shell.filled(with_holes, self._to_quote)

    def evaluate(self, expression: str, values: Values) -> Any:
        """Work out an expression, which may stand in double braces."""
        bare = expression.strip().removeprefix("{{").removesuffix("}}")
        return self._compiled_expression(bare, undefined_to_none=False)(values)

    @jinja2.pass_context  # so that Jinja calls it for every run, and not once for a constant
    def _as_written(self, context: jinja2.runtime.Context, value: Any) -> Any:
        """Give what to write for a value: itself, or a hole if it is to be quoted for a shell."""
        value = int_if_whole(value)
        if not self._for_shell or isinstance(value, int | float) or shell.plain(str(value)):
            return value
        given = (*context["parameters"].values(), context["run"], context["study"])
        if all(shell.plain(text) for text in given if isinstance(text, str)):
            return value  # its shell characters are the template's own, and are meant as such
        self._to_quote.append(str(value))
        return shell.HOLE


def int_if_whole(value: Any) -> Any:
    """Turn a whole float into an int, since solvers that want a count refuse 120.0."""
    if isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_WHOLE_NUMBER:
        return int(value)
    return value


@contextlib.contextmanager
def explaining_errors(where: str, values: Values) -> Iterator[None]:
    """Turn a template's error into one that gives its place and, if that is known, its remedy."""
    try:
        yield
    except jinja2.TemplateSyntaxError as error:
        raise SteerError(
            f"{where}, line {error.lineno}: {error.message}. Put {{% raw %}} and "
            "{% endraw %} around braces that are not for steer to fill in"
        ) from None
    except jinja2.UndefinedError as error:
        names = list(values)
        undefined = str(error).split()[0].strip("'")
        close = difflib.get_close_matches(undefined, names, n=1)
        hint = f"did you mean {close[0]}? " if close else ""
        raise SteerError(f"{where}: {error}; {hint}the names are {', '.join(names)}") from None
    except (SteerError, jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
        raise SteerError(f"{where}, with {values['parameters']}: {error}") from None
