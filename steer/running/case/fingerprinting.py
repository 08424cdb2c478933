"""What defines a launch's case: a fingerprint of its command and of each file that it reads."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from adapters import Adapter, AdapterError, Launch
from adapters.openfoam.inputs import control_parts
from steer.errors import SteerError
from steer.running.case import commands, digests, input_files, texts
from steer.running.case.commands import Step, is_file, ranks
from steer.running.case.input_files import Files
from steer.series import Point
from steer.study import former_facts, inputs
from steer.study.inputs import COMMAND, Input, Kind
from steer.study.spec import Spec, number

__all__ = ["Fingerprints", "Inputs", "ranks"]

TEXT_BYTES = 200_000  # a larger file is compared whole, and not number by number
MOST_VALUES = 500  # of one input
MOST_VALUES_IN_ALL = 4000

_WHOLE_KINDS: dict[Kind, Kind] = {"settings": "data", "script": "program"}
_FORMER_CORES = re.compile(r"-parallel|-t\d+|-+(n(um)?-?)?(threads|cores|procs|tomp|t|p)(=.*)?")


class Inputs:
    """What one launch reads, as it is just before the solver starts."""

    def __init__(
        self, study: Path, spec: Spec, adapter: Adapter, launch: Launch, point: Point
    ) -> None:
        for pattern in spec.solver.inputs:
            if not input_files.matching(pattern, launch.folder):
                raise SteerError(
                    f"solver.inputs: no file matches {pattern} in {launch.folder}; mend the name"
                )
        self._spec, self._adapter, self._launch = spec, adapter, launch
        self._steps = commands.steps(launch)
        files = input_files.find(spec, adapter, launch, self._steps)
        self._stamps = {one.key: _stamps(one) for one in files}
        choices = {one for kind in spec.parameters.values() for one in kind.choices or ()}
        choices |= {value for value in point.values() if isinstance(value, str)}
        prints = Fingerprints(adapter, launch.folder, point, choices)
        prints.add_command(self._steps, commands.variables(launch, self._steps))
        self._paths: dict[str, tuple[Path, int | None]] = {}
        for key, (word, path) in input_files.named_paths(self._steps).items():
            self._paths[key] = path, _last_written(path)
            if not is_file(path):
                prints.add_name(key, word)
        for one in files:
            prints.add(one)
        self._inputs = prints.inputs
        self.fingerprint = inputs.encoded(prints.inputs) | prints.former

    def written(self) -> tuple[str, ...]:
        """Once the solver has ended, the files among them that the run itself wrote."""
        try:
            files = input_files.find(self._spec, self._adapter, self._launch, self._steps)
        except (AdapterError, OSError):  # that must not cost the run its record
            return ()
        outputs = (key for key, (path, then) in self._paths.items() if _last_written(path) != then)
        named = (inputs.written_entry(key, "") for key in outputs)
        return (*(entry for one in files for entry in self._written(one)), *named)

    def _written(self, files: Files) -> list[str]:
        stamps = _stamps(files)
        if not stamps or stamps == self._stamps.get(files.key):
            return []
        digest, keys = digests.of_files(files.paths), [files.key]
        if _is_control(files):
            keys += [key for key in self._inputs if key.startswith(f"{files.key} ")]
            before = self._inputs.get(files.key)
            if before and before.digest == digest:  # steer has asked for a stop, and undone that
                return []
        return [inputs.written_entry(key, digest) for key in keys]


def _stamps(files: Files) -> list[digests.Stamp]:
    """Without the time of the last change of status, which chmod and a new link also set."""
    return [digests.stamp(path)[:-1] for path in files.paths if is_file(path)]


def _last_written(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None


def _is_control(files: Files) -> bool:
    return files.is_usual and files.paths[0].name == "controlDict"


class Fingerprints:
    """Collects the inputs of one launch, and keeps their size within bounds."""

    def __init__(
        self, adapter: Adapter, folder: Path, point: Point, choices: Collection[str]
    ) -> None:
        self.inputs: dict[str, Input] = {}
        self.former: dict[str, str] = {}
        self._adapter, self._folder, self._point = adapter, folder, point
        self._choices = choices
        self._values_left = MOST_VALUES_IN_ALL

    def add_command(self, steps: Sequence[Step], variables: Sequence[str]) -> None:
        """A shell script around other programs may come and go; one that runs none may not."""
        programs = [step for step in steps if not step.is_shell_script] or steps
        lines = [" ".join(_words(step)) for step in programs]
        lines += variables
        self._add_text(COMMAND, Input(COMMAND, "settings"), "\n".join(lines))
        passed_on = {word for step in programs for word in step.arguments}
        for step in steps:
            self._add_former_arguments(step)
            if step not in programs:
                name, *words = _words(step)
                unused = [word for word in words if word not in passed_on]
                one = Input(COMMAND, "settings", optional=True)
                self._add_text(f"arguments of {name}", one, " ".join(unused))

    def add_name(self, key: str, word: str) -> None:
        """A name that is no file here, such as a folder's. It counts unless runs write to it."""
        self._add_text(key, Input(COMMAND, "settings", optional=True), word)

    def add(self, files: Files) -> None:
        """Nothing is added for a name in the command that is no file."""
        if not is_file(path := files.paths[0]):
            return
        digest = digests.of_files(files.paths)
        outside = not path.is_relative_to(self._folder)
        text = _text(path) if len(files.paths) == 1 and files.kind != "mesh" else None
        if text is None:
            kind = _WHOLE_KINDS.get(files.kind, files.kind)
            one = Input(files.name, kind, "", f"#{digest}", digest, files.optional, outside)
            self.inputs[files.key] = one
            return
        is_foam = files.is_usual and self._adapter.name == "openfoam"
        is_table = files.kind == "settings" and not is_foam and _is_table(text)
        kind = "data" if is_table else files.kind
        one = Input(files.name, kind, "", "", digest, files.optional, outside)
        essence = self._adapter.essence(text)
        if self._values_left and not (files.is_shell_script or is_table):
            self.former |= former_facts.of_text(files.name, essence, self._point)
        if _is_control(files):
            self._add_control(files.key, one, path)
            return
        text = essence if files.is_usual else text
        if not is_foam:
            text = texts.uncommented(text, path, files.kind == "script")
        if files.is_shell_script:
            text = texts.without_launchers(text)
        self._add_text(files.key, one, text)

    def _add_control(self, key: str, one: Input, path: Path) -> None:
        control = control_parts(path)
        self._add_text(key, one, control.settings)
        self._add_text(f"{key} endTime", replace(one, kind="script", optional=True), control.end)
        for name, text in list(control.measures.items())[: input_files.MOST_INPUTS]:
            measure = replace(one, name=f"{name} in {one.name}", optional=True)
            self._add_text(f"{key} {name}", measure, text)

    def _add_text(self, key: str, one: Input, text: str) -> None:
        text = text.replace(str(self._folder), ".") if len(self._folder.parts) > 1 else text
        words, values = texts.split(text, self._choices, min(MOST_VALUES, self._values_left))
        self._values_left = max(self._values_left - len(values), 0)
        self.inputs[key] = replace(one, words=words, values=" ".join(values))

    def _add_former_arguments(self, step: Step) -> None:
        whole = (w for w in step.arguments if not ("=" in w and _FORMER_CORES.fullmatch(w)))
        plain, settings, before = [], [], ""
        for word in (part for one in whole for part in one.split("=") if part):
            if number(word) is None:
                plain.append(Path(word).name)
            elif "seed" not in before.lower() and not _FORMER_CORES.fullmatch(before):
                settings.append(former_facts.spelt(word))
                plain.append("#")
            before = word
        label = f"{COMMAND} of {former_facts.NUMBER.sub('#', step.name)}"
        text = " ".join(word for word in plain if not _FORMER_CORES.fullmatch(word))
        self.former |= former_facts.of_text(label, text, self._point)
        self.former[f"{label}|settings"] = " ".join(settings)


def _words(step: Step) -> Iterator[str]:
    """A step's name and arguments. A file is compared by what it holds, and not by its name."""
    yield re.sub(r"\d+", "", step.name)
    for word in step.settings():
        yield "FILE" if input_files.names_a_file(step, word) else word


def _text(path: Path) -> str | None:
    """None for a file that is compared whole: a large one, a binary one or a computed field."""
    if path.stat().st_size > TEXT_BYTES:
        return None
    data = path.read_bytes()
    return None if b"\0" in data or b"nonuniform List" in data else data.decode(errors="replace")


def _is_table(text: str) -> bool:
    """Whether it is mostly numbers, as a potential is."""
    words = re.sub("#.*", "", text).split()
    return 3 * sum(number(word) is not None for word in words) > 2 * len(words)
