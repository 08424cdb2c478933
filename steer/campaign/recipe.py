"""How a point becomes a run's folder and command: solver.template and the rest, through Jinja."""

import contextlib
import difflib
import hashlib
import math
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

import adapters
from adapters import Launch
from steer.campaign import shell
from steer.errors import SteerError
from steer.series import Point
from steer.study.spec import Spec

TEMPLATE_BYTES = 4 << 20  # a larger file is copied as it is

_MATHS = ["sqrt", "exp", "log", "log10", "sin", "cos", "tan", "radians", "ceil", "floor", "pi"]
_FUNCTIONS = {name: getattr(math, name) for name in _MATHS} | {
    function.__name__: function for function in (min, max, abs, round, int)
}
_SCRIPT = re.compile(r"#![^\n]*sh\b")

Values = dict[str, Any]


@dataclass(frozen=True)
class _File:
    path: Path  # from the template's folder
    text: str | None  # if it has anything to fill in


class Recipe:
    def __init__(self, study: Path, spec: Spec) -> None:
        self._study, self._solver, self._where = study, spec.solver, study / "study.yaml"
        if not (command := spec.solver.command):
            raise SteerError(
                f"{self._where}: a campaign needs solver.command; add the shell line of one run, "
                "with {{ name }} where a parameter goes"
            )
        if any(p.startswith("/") or ".." in Path(p).parts for p in spec.solver.watch):
            raise SteerError(f"{self._where}: in a campaign, solver.watch is within a run's folder")
        self._command = command
        self._root = (study / spec.solver.template).resolve() if spec.solver.template else None
        self._files = list(self._list(self._root)) if self._root else []
        self._texts: list[str] | None = None
        # Bash has ${#name}, so Jinja's comments are given marks that no text holds.
        jinja = SandboxedEnvironment(
            comment_start_string="\0#",
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            finalize=self._written,
        )
        jinja.globals.update(_FUNCTIONS)
        self._template = cache(jinja.from_string)
        self._expression = cache(lambda text: jinja.compile_expression(_bare(text), False))

    def digest(self) -> str:
        """Of all that bears on a run's result. Comments in input files do not."""
        solver, digest = self._solver, hashlib.sha256()
        launch = Launch(self._root or self._study, ("sh", "-c", self._command))
        essence = adapters.find_adapter(solver.adapter, launch).essence
        digest.update(repr((self._command.split(), solver.mesh, solver.derived)).encode())
        for file in self._files:
            digest.update(bytes(file.path))
            if (path := launch.folder / file.path).is_file():
                text = _text(path)
                words = essence(text).split() if text is not None else _whole_digest(path)
                digest.update(ascii(words).encode())
        return digest.hexdigest()[:16]

    def values(self, point: Point, run: str, seed: int) -> Values:
        """All that templates can name. A parameter takes the place of steer's own names."""
        given = {name: _whole(value) for name, value in point.items()}
        values: Values = {"run": run, "seed": seed, "study": str(self._study), "parameters": given}
        values |= given
        for name, text in self._solver.derived.items():
            with self._explaining(f"{self._where}, solver.derived.{name}", values):
                values[name] = _whole(self._expression(text)(values))
                str(values[name])  # an undefined name raises only once it is used
        return {"cores": self.cores(values)} | values

    def cores(self, values: Values) -> int:
        with self._explaining(f"{self._where}, solver.cores", values):
            count: Any = self._expression(str(self._solver.cores))(values)
            return max(math.ceil(float(count)), 1)

    def command(self, values: Values) -> tuple[str, ...]:
        return self._line(self._command, values, "command")

    def mesh(self, values: Values) -> tuple[str, ...]:
        return self._line(self._solver.mesh, values, "mesh") if self._solver.mesh else ()

    def check(self, values: Values) -> None:
        """Raises what a run with these values would."""
        self.command(values), self.mesh(values)
        for file in self._files:
            self._content(file, values)

    def prepare(self, folder: Path, values: Values) -> None:
        folder.mkdir()
        for file in self._files:
            source, target = (self._root or folder) / file.path, folder / file.path
            if source.is_symlink():
                inside = source.resolve().is_relative_to(self._root or folder)
                relative = os.path.relpath(source.resolve(), source.parent)
                target.symlink_to(relative if inside else source.resolve())
            elif source.is_dir():
                target.mkdir()
            elif (content := self._content(file, values)) is None:
                shutil.copy(source, target)
            else:
                target.write_text(content, "utf-8", "surrogateescape")
                shutil.copymode(source, target)

    def _list(self, root: Path) -> Iterator[_File]:
        if not root.is_dir() or self._study.resolve().is_relative_to(root):
            raise SteerError(
                f"{self._where}: solver.template, {root}, is to be a folder that holds one run's "
                "input files and not the study"
            )
        for path in sorted(root.rglob("*")):
            text = (_text(path) or "") if path.is_file() and not path.is_symlink() else ""
            yield _File(path.relative_to(root), text if "{{" in text or "{%" in text else None)

    def _content(self, file: _File, values: Values) -> str | None:
        if file.text is None:
            return None
        script = file.path.suffix == ".sh" or bool(_SCRIPT.match(file.text))
        return self._render(file.text, values, f"{self._root}/{file.path}", script)

    def _line(self, text: str, values: Values, key: str) -> tuple[str, ...]:
        return "bash", "-c", self._render(text, values, f"{self._where}, solver.{key}", True)

    def _render(self, text: str, values: Values, where: str, for_shell: bool) -> str:
        self._texts = [] if for_shell else None
        with self._explaining(where, values):
            return shell.filled(self._template(text).render(values), self._texts or ())

    @jinja2.pass_context  # so that Jinja calls it for every run, and not once for a constant
    def _written(self, context: jinja2.runtime.Context, value: Any) -> Any:
        """Text that the template's author wrote is theirs; one with a user's value is held back."""
        value = _whole(value)
        if self._texts is None or isinstance(value, int | float) or shell.plain(str(value)):
            return value
        given = (*context["parameters"].values(), context["run"], context["study"])
        if all(shell.plain(one) for one in given if isinstance(one, str)):
            return value
        self._texts.append(str(value))
        return shell.HOLE

    @contextlib.contextmanager
    def _explaining(self, where: str, values: Values) -> Iterator[None]:
        try:
            yield
        except jinja2.TemplateSyntaxError as error:
            raise SteerError(
                f"{where}, line {error.lineno}: {error.message}. Put {{% raw %}} and "
                "{% endraw %} around braces that are not for steer to fill in"
            ) from None
        except jinja2.UndefinedError as error:
            names = list(values)
            close = difflib.get_close_matches(str(error).split()[0].strip("'"), names, 1)
            hint = f"did you mean {close[0]}? " if close else ""
            raise SteerError(f"{where}: {error}; {hint}the names are {', '.join(names)}") from None
        except (SteerError, jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
            raise SteerError(f"{where}, with {values['parameters']}: {error}") from None


def _bare(expression: str) -> str:
    return expression.strip().removeprefix("{{").removesuffix("}}")


def _whole(value: Any) -> Any:
    """Solvers that want a count refuse 120.0."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    return int(value) if whole else value


def _text(path: Path) -> str | None:
    if path.stat().st_size > TEMPLATE_BYTES or b"\0" in (data := path.read_bytes()):
        return None
    return data.decode("utf-8", "surrogateescape")


def _whole_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def prune(folder: Path, patterns: tuple[str, ...]) -> None:
    """Delete all in a run's folder but what the patterns match, and what is under that."""
    kept = {path for pattern in patterns for path in folder.glob(pattern)}
    for path in sorted(folder.rglob("*"), reverse=True):
        if path in kept or not kept.isdisjoint(path.parents):
            continue
        if path.is_symlink() or not path.is_dir():
            path.unlink()
        elif not any(path.iterdir()):
            path.rmdir()
