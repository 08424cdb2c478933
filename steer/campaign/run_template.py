"""How a point becomes a run's folder and command, by the `solver` section of study.yaml."""

import contextlib
import hashlib
import math
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import adapters
from adapters import Launch
from adapters.launch import calls
from adapters.launch.cores import before_program, command_lines
from steer.campaign import versions
from steer.campaign.rendering import Renderer, Values, explaining_errors, int_if_whole
from steer.campaign.resources import Needs
from steer.errors import SteerError
from steer.running.case import commands, digests
from steer.running.case.input_files import files_under
from steer.series import Point
from steer.study import sources
from steer.study.record import Record
from steer.study.spec import Spec, memory_size
from steer.study.store import Store

_COPY = ".template"  # in the study: a live campaign's copy of solver.template
_LARGEST_TEXT_BYTES = 4 << 20  # a larger file is copied as it is
_NAME_LENGTH = 16  # of a version
_BASH = "bash", "-o", "pipefail", "-c"  # else a crash before `| tee` passes for an end
_SHELL_SHEBANG = re.compile(r"#![^\n]*sh\b")
_JINJA_VALUE = re.compile(r"\{\{.*?\}\}")
_JINJA_STATEMENT = re.compile(r"\{%.*?%\}")
_BEFORE_SCRIPT = r"(sh\s+(-\S+\s+)*|source\s+|(^|\s)\.\s+)"  # as in sh FILE, source FILE, . FILE


class RunTemplate:
    """The run template gives each point its input files, its commands and its needs.

    With `from_copy`, the files come from the copy that `save_copy` has made for the workers.
    """

    def __init__(self, study: Path, spec: Spec, from_copy: bool = False) -> None:
        self._study = study
        self._spec = spec
        self._solver = spec.solver
        if not self._solver.command:
            raise SteerError(
                f"{study / 'study.yaml'}: to launch runs, steer needs solver.command; add the "
                "shell line of one run, with {{ name }} where a parameter goes"
            )
        self._command = self._solver.command
        self._check_patterns("watch", self._solver.watch)
        self._check_patterns("keep", self._solver.keep or ())
        root = self._find_files(from_copy)
        self._files = _TemplateFiles(root)
        self._folder = root or study / _COPY
        self._renderer = Renderer()

    def values(self, point: Point, run: str, seed: int) -> Values:
        """Give all that templates can name. A parameter takes the place of steer's own names."""
        given = {name: int_if_whole(value) for name, value in point.items()}
        values: Values = {"run": run, "seed": seed, "study": str(self._study), "parameters": given}
        values |= given
        for name, expression in self._solver.derived.items():
            with explaining_errors(self._place(f"derived.{name}"), values):
                values[name] = int_if_whole(self._renderer.evaluate(expression, values))
                str(values[name])  # an undefined name raises only once it is used
        needs = self.needs(values)
        stated = {"gpus": needs.gpus, "memory": needs.memory}
        stated = {name: amount for name, amount in stated.items() if self.states(name)}
        return {"cores": needs.cores, **stated} | values

    def needs(self, values: Values) -> Needs:
        """Give what solver.cores, solver.gpus and solver.memory say.

        Without solver.cores, a run has the cores that its command asks for.
        """
        gpus = self._count("gpus", values, least=0) if self.states("gpus") else None
        memory = self._memory(self._solver.memory, values) if self._solver.memory else 0
        if self.states("cores"):
            return Needs(self._count("cores", values, least=1), gpus, memory)
        command = self.command({"cores": 1, "gpus": gpus, "memory": memory} | values)
        asked_for = commands.cores_asked_for(Launch(self._folder, command))
        return Needs(asked_for.cores or 1, gpus, memory)

    def states(self, key: str) -> bool:
        """Say whether study.yaml has this key in its solver section."""
        return key in self._solver.model_fields_set and getattr(self._solver, key) is not None

    @property
    def gives_gpus(self) -> bool:
        """Whether solver.gpus may give a run any."""
        return bool(self._solver.gpus)

    @property
    def needs_equipment(self) -> bool:
        """Whether the hosts' GPUs or memory must be known."""
        return self.gives_gpus or self.states("memory")

    def command(self, values: Values) -> tuple[str, ...]:
        """Give the words that run solver.command."""
        return self._shell_words("command", self._command, values)

    def mesh(self, values: Values) -> tuple[str, ...]:
        """Give the words that run solver.mesh, or none."""
        return self._shell_words("mesh", self._solver.mesh, values) if self._solver.mesh else ()

    def check(self, values: Values) -> None:
        """Raise what preparing a run with these values would."""
        self.command(values)
        self.mesh(values)
        self._filled_files(values)

    def check_fields(self) -> None:
        """Raise what keeps any run's fields on a mesh from being read, such as a missing VTK."""
        if not self._spec.fields:
            return
        point = next(versions.each_choice(self._spec))
        with contextlib.suppress(SteerError), self._dry_run(point) as (*_, launch):
            adapter = adapters.find_adapter(self._solver.adapter, launch)
            sources.reader_of_fields(self._spec, adapter, launch, self._solver.watch)

    def prepare(self, folder: Path, values: Values) -> None:
        """Make a run's folder, with its input files."""
        filled = self._filled_files(values)
        self._files.copy(folder, filled)
        if self._solver.template:
            paths = (path.relative_to(folder) for path in folder.rglob("*"))
            copied = (path for path in paths if path not in filled)
            digests.note_copies((self._folder / path, folder / path) for path in copied)

    def srun_arguments(self) -> list[Sequence[str]]:
        """Give the options of each srun in solver.command, before it is filled in."""
        return srun_arguments(Launch(self._folder, (*_BASH, self._command)))

    def save_copy(self) -> None:
        """Copy the files for the workers, so that an edit cannot reach a live campaign."""
        self.delete_copy()
        self._files.copy(self._study / _COPY, {})

    def delete_copy(self) -> None:
        shutil.rmtree(self._study / _COPY, ignore_errors=True)

    def digest(self) -> str:
        """Give the name of this version of the template, by which its runs are told from others."""
        return self.version(Store(self._study).records()).name

    def version(self, records: Sequence[Record]) -> versions.Version:
        """Collect all that bears on a run's result, under the name that the study has for it."""
        solver = self._solver
        unfilled = Launch(self._folder, (*_BASH, self._command))
        adapter = adapters.find_adapter(solver.adapter, unfilled)

        def first_name() -> str:
            files = self._files.digest(adapter.essence)
            whole = self._command.split(), solver.mesh, solver.derived, files
            return hashlib.sha256(repr(whole).encode()).hexdigest()[:_NAME_LENGTH]

        parts = versions.Parts(self._spec, adapter)
        parts.add_settings()
        if solver.template:
            parts.add_template(self._folder)
        for point in versions.each_choice(self._spec):
            with contextlib.suppress(SteerError), self._dry_run(point) as launches:
                for launch in launches:
                    parts.add_outside(launch, point)
        return versions.named(self._study, parts, records, first_name)

    @contextlib.contextmanager
    def _dry_run(self, point: Point) -> Iterator[list[Launch]]:
        """Give a run's launches, in a temporary folder of links that lies as deep as a run's."""
        values = self.values(point, "run", 1)
        with tempfile.TemporaryDirectory(prefix=".trial-", dir=self._study) as top:
            folder = Path(top).resolve() / "run/work"
            folder.mkdir(parents=True)
            filled = self._filled_files(values)
            for source in files_under(self._folder) if self._solver.template else ():
                path = source.relative_to(self._folder)
                target = folder / path
                target.parent.mkdir(parents=True, exist_ok=True)
                if path in filled:
                    _write_text(target, filled[path])
                else:
                    target.symlink_to(source)
            lines = self.mesh(values), self.command(values)
            yield [Launch(folder, words) for words in lines if words]

    def _count(self, key: str, values: Values, least: int) -> int:
        with explaining_errors(self._place(key), values):
            count = self._renderer.evaluate(str(getattr(self._solver, key)), values)
            return max(math.ceil(float(count)), least)

    def _memory(self, size: str, values: Values) -> int:
        filled = self._renderer.render(size, values, self._place("memory"), for_shell=False)
        with explaining_errors(self._place("memory"), values):
            return memory_size(filled)

    def _place(self, key: str) -> str:
        return f"{self._study / 'study.yaml'}, solver.{key}"

    def _check_patterns(self, key: str, patterns: Sequence[str]) -> None:
        for pattern in patterns:
            if not _is_pattern_within_folder(pattern):
                raise SteerError(
                    f"{self._place(key)}: {pattern} is no pattern within a run's folder; "
                    "write one like out/*.csv or **/*.csv"
                )

    def _find_files(self, from_copy: bool) -> Path | None:
        if not self._solver.template:
            return None
        if from_copy:
            return (self._study / _COPY).resolve()
        root = (self._study / self._solver.template).resolve()
        if not root.is_dir() or self._study.resolve().is_relative_to(root):
            raise SteerError(
                f"{self._study / 'study.yaml'}: solver.template, {root}, is to be a folder that "
                "holds one run's input files and not the study"
            )
        return root

    def _shell_words(self, key: str, line: str, values: Values) -> tuple[str, ...]:
        return *_BASH, self._renderer.render(line, values, self._place(key), for_shell=True)

    def _filled_files(self, values: Values) -> dict[Path, str]:
        filled = {}
        for path, text in self._files.to_fill.items():
            for_shell = self._is_shell_script(path, text)
            filled[path] = self._renderer.render(text, values, f"{self._folder}/{path}", for_shell)
        return filled

    def _is_shell_script(self, path: Path, text: str) -> bool:
        if path.suffix == ".sh" or _SHELL_SHEBANG.match(text):
            return True
        called = rf"{_BEFORE_SCRIPT}\S*{re.escape(path.name)}\b"
        return bool(re.search(called, f"{self._command}\n{self._solver.mesh}"))


class _TemplateFiles:
    """These are the input files of solver.template. With no `root`, there are none."""

    def __init__(self, root: Path | None) -> None:
        self._root = root or Path()
        self._paths = [path.relative_to(root) for path in sorted(root.rglob("*"))] if root else []
        self.to_fill: dict[Path, str] = {}  # the texts that hold something for Jinja
        for path in self._paths:
            source = self._root / path
            text = None if source.is_symlink() else _read_text(source)
            if text and ("{{" in text or "{%" in text):
                self.to_fill[path] = text

    def digest(self, essence: Callable[[str], str]) -> str:
        """Hash the files' names and contents. Of a text, only the words of its `essence` count."""
        digest = hashlib.sha256()
        for path in self._paths:
            digest.update(bytes(path))
            source = self._root / path
            text = _read_text(source)
            if text is not None:
                digest.update(ascii(essence(text).split()).encode())
            elif source.is_file():
                with source.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def copy(self, folder: Path, filled: Mapping[Path, str]) -> None:
        """Copy the files into a new folder, with the `filled` texts in the place of their own."""
        folder.mkdir()
        for path in self._paths:
            source, target = self._root / path, folder / path
            if source.is_symlink():
                linked = source.resolve()
                is_inside = linked.is_relative_to(self._root)
                target.symlink_to(os.path.relpath(linked, source.parent) if is_inside else linked)
            elif source.is_dir():
                target.mkdir()
            elif path in filled:
                _write_text(target, filled[path])
                shutil.copymode(source, target)
            else:
                shutil.copy(source, target)


def srun_arguments(launch: Launch) -> list[Sequence[str]]:
    """Give the options of each srun in a command, and in the scripts that it calls."""
    lines = dict.fromkeys(
        (words, call.folder) for call in calls(launch) for words in command_lines(call)
    )
    return [
        before_program(_without_jinja(words[place + 1 :]), folder)
        for words, folder in lines
        for place, word in enumerate(words)
        if "srun" in (Path(part).name for part in os.path.expandvars(word).split()[:1])
    ]


def _without_jinja(words: Sequence[str]) -> list[str]:
    """Put a number in the place of each value that is yet to be filled in."""
    line = _JINJA_VALUE.sub("1", _JINJA_STATEMENT.sub("\0", "\0".join(words)))
    return list(filter(None, line.split("\0")))


def _read_text(path: Path) -> str | None:
    """Read a file so that `_write_text` gives the same bytes. None if it is large or binary."""
    if not path.is_file() or path.stat().st_size > _LARGEST_TEXT_BYTES:
        return None
    data = path.read_bytes()
    return None if b"\0" in data else data.decode("utf-8", "surrogateescape")


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, "utf-8", "surrogateescape")


def _is_pattern_within_folder(pattern: str) -> bool:
    parts = Path(pattern).parts
    leads_outside = pattern.startswith("/") or ".." in parts
    is_malformed = "{{" in pattern or any("**" in part and part != "**" for part in parts)
    return bool(parts) and not leads_outside and not is_malformed
