"""How a point becomes a run's folder and command: solver.template and the rest, through Jinja."""

import contextlib
import difflib
import hashlib
import itertools
import math
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

import adapters
from adapters import Launch
from adapters.launch import calls
from steer.campaign import shell, versions
from steer.campaign.template import Template
from steer.errors import SteerError
from steer.running.case import digests, fingerprinting
from steer.running.case.input_files import files_under
from steer.series import Point
from steer.study.record import Record
from steer.study.spec import Spec
from steer.study.store import Store

FROZEN = ".template"

_MATHS = ["sqrt", "exp", "log", "log10", "sin", "cos", "tan", "radians", "ceil", "floor", "pi"]
_FUNCTIONS = {name: getattr(math, name) for name in _MATHS} | {
    function.__name__: function for function in (min, max, abs, round, int)
}
_BASH = "bash", "-o", "pipefail", "-c"  # else a crash before `| tee` passes for an end
_SCRIPT = re.compile(r"#![^\n]*sh\b")

Values = dict[str, Any]


class RunTemplate:
    def __init__(self, study: Path, spec: Spec, frozen: bool = False) -> None:
        self._study, self._solver, self._where = study, spec.solver, study / "study.yaml"
        if not (command := spec.solver.command):
            raise SteerError(
                f"{self._where}: a campaign needs solver.command; add the shell line of one run, "
                "with {{ name }} where a parameter goes"
            )
        for key, patterns in (("watch", spec.solver.watch), ("keep", spec.solver.keep or ())):
            for pattern in itertools.filterfalse(_within, patterns):
                raise SteerError(
                    f"{self._where}, solver.{key}: {pattern} is no pattern within a run's folder; "
                    "write one like out/*.csv or **/*.csv"
                )
        self._spec, self._command = spec, command
        root = (study / spec.solver.template).resolve() if spec.solver.template else None
        if root and not frozen and (not root.is_dir() or study.resolve().is_relative_to(root)):
            raise SteerError(
                f"{self._where}: solver.template, {root}, is to be a folder that holds one run's "
                "input files and not the study"
            )
        self._files = Template((study / FROZEN).resolve() if root and frozen else root)
        self._folder = self._files.root if root else study / FROZEN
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
        """The name of this version of the recipe, by which its runs are told from others."""
        return self.version(Store(self._study).records()).name

    def version(self, records: Sequence[Record]) -> versions.Version:
        """All that bears on a run's result, under the name that the study has for it."""
        solver = self._solver
        launch = Launch(self._folder, (*_BASH, self._command))
        adapter = adapters.find_adapter(solver.adapter, launch)

        def first_name() -> str:
            files = self._files.digest(adapter.essence)
            whole = self._command.split(), solver.mesh, solver.derived, files
            return hashlib.sha256(repr(whole).encode()).hexdigest()[:16]

        parts = versions.Parts(self._spec, adapter)
        parts.add_settings()
        if solver.template:
            parts.add_template(self._folder)
        for point in versions.each_choice(self._spec):
            with contextlib.suppress(SteerError), self._trial(point) as launches:
                for launch in launches:
                    parts.add_outside(launch, point)
        return versions.named(self._study, parts, records, first_name)

    @contextlib.contextmanager
    def _trial(self, point: Point) -> Iterator[list[Launch]]:
        """The launches of a run, in a folder of links that lies as deep as a run's own."""
        values = self.values(point, "run", 1)
        with tempfile.TemporaryDirectory(prefix=".trial-", dir=self._study) as top:
            (folder := Path(top).resolve() / "run/work").mkdir(parents=True)
            filled = self._filled(values)
            for source in files_under(self._folder) if self._solver.template else ():
                path = source.relative_to(self._folder)
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                if path in filled:
                    (folder / path).write_text(filled[path], "utf-8", "surrogateescape")
                else:
                    (folder / path).symlink_to(source)
            lines = filter(None, (self.mesh(values), self.command(values)))
            yield [Launch(folder, line) for line in lines]

    def freeze(self) -> None:
        """Copy the template for the workers, so that an edit cannot reach a live campaign."""
        self.thaw()
        self._files.copy(self._study / FROZEN, {})

    def thaw(self) -> None:
        shutil.rmtree(self._study / FROZEN, ignore_errors=True)

    def calls_srun(self) -> bool:
        return "srun" in programs((*_BASH, self._command), self._folder)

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
        """Unless solver.cores says, as many as the command's launcher asks for."""
        if "cores" not in self._solver.model_fields_set:
            return (
                fingerprinting.ranks(Launch(self._folder, self.command({"cores": 1} | values))) or 1
            )
        with self._explaining(f"{self._where}, solver.cores", values):
            count: Any = self._expression(str(self._solver.cores))(values)
            return max(math.ceil(float(count)), 1)

    def command(self, values: Values) -> tuple[str, ...]:
        return self._line(self._command, values, "command")

    def mesh(self, values: Values) -> tuple[str, ...]:
        return self._line(self._solver.mesh, values, "mesh") if self._solver.mesh else ()

    def check(self, values: Values) -> None:
        """Raises what a run with these values would."""
        self.command(values), self.mesh(values), self._filled(values)

    def prepare(self, folder: Path, values: Values) -> None:
        filled = self._filled(values)
        self._files.copy(folder, filled)
        if self._solver.template:
            copied = (path.relative_to(folder) for path in folder.rglob("*"))
            digests.note_copies((self._folder / p, folder / p) for p in copied if p not in filled)

    def _filled(self, values: Values) -> dict[Path, str]:
        return {
            path: self._render(text, values, f"{self._folder}/{path}", self._is_script(path, text))
            for path, text in self._files.to_fill.items()
        }

    def _is_script(self, path: Path, text: str) -> bool:
        called = rf"(sh\s+(-\S+\s+)*|source\s+|(^|\s)\.\s+)\S*{re.escape(path.name)}\b"
        lines = f"{self._command}\n{self._solver.mesh}"
        return path.suffix == ".sh" or bool(_SCRIPT.match(text) or re.search(called, lines))

    def _line(self, text: str, values: Values, key: str) -> tuple[str, ...]:
        return *_BASH, self._render(text, values, f"{self._where}, solver.{key}", True)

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


def _within(pattern: str) -> bool:
    parts = Path(pattern).parts
    odd = any(part == ".." or ("**" in part and part != "**") for part in parts)
    return bool(parts) and not (odd or pattern.startswith("/") or "{{" in pattern)


def programs(command: Sequence[str], folder: Path) -> set[str]:
    """The last part of each word of a command, and of the scripts that it calls."""
    found = calls(Launch(folder, tuple(command)))
    return {Path(word).name for call in found for word in call.words}
