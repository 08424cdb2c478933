"""What defines a launch's case: a fingerprint of its command and of each file that it reads."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from adapters import Adapter, AdapterError, Launch, all_conventions
from adapters.conventions import ControlFile, Sections, any_of
from adapters.launch import Program
from adapters.launch.programs import is_file
from steer.errors import SteerError
from steer.running.case import commands, digests, input_files, texts
from steer.running.case.input_files import InputFiles
from steer.series import Point
from steer.study.cases import former, inputs
from steer.study.cases.inputs import COMMAND, Input, Kind
from steer.study.spec import Spec

TEXT_BYTES = 200_000  # a larger file is compared whole, and not number by number
MOST_VALUES = 500  # of one input
MOST_VALUES_IN_ALL = 4000

# A file that is compared whole cannot show a parameter's value, so it takes a stricter kind.
_KIND_IF_WHOLE: dict[Kind, Kind] = {"settings": "data", "script": "program"}


class Inputs:
    """What one launch reads, as it is just before the solver starts."""

    def __init__(self, spec: Spec, adapter: Adapter, launch: Launch, point: Point) -> None:
        for pattern in spec.solver.inputs:
            if not input_files.matching(pattern, launch.folder):
                raise SteerError(
                    f"solver.inputs: no file matches {pattern} in {launch.folder}; mend the name"
                )
        self._spec, self._adapter, self._launch = spec, adapter, launch
        self._programs = commands.programs(launch)
        found = self._find_files()
        self._stamps = {files.key: _stamps(files) for files in found}
        self._named_paths: dict[str, tuple[Path, int | None]] = {}  # with their last writes

        fingerprinter = Fingerprinter(adapter, launch.folder, point, _choices(spec, point))
        fingerprinter.add_command(self._programs, commands.variables(launch, self._programs))
        for key, (word, path) in input_files.named_paths(self._programs).items():
            self._named_paths[key] = path, _last_written(path)
            if not is_file(path):
                fingerprinter.add_name(key, word)
        for files in found:
            fingerprinter.add_files(files)
        table = spec.table.settings
        if table.names or table.conditions:  # they say what a column's name stands for
            stated = repr((table.names, table.conditions))
            fingerprinter.inputs["table"] = Input(
                "`table` in study.yaml", "program", values=digests.of_text(stated)
            )
        self._inputs = fingerprinter.inputs
        self.fingerprint = inputs.encoded(fingerprinter.inputs) | fingerprinter.former
        if len(input_files.without_shell_scripts(self._programs)) > 1:
            self.fingerprint[inputs.SEVERAL_PROGRAMS] = ""

    def of_watched_run(self, command_was_seen: bool) -> dict[str, str]:
        """The fingerprint of a run that is under way, whose command is the solver's or a guess.

        Where the case's folder has all of the solver's inputs, the command adds nothing.
        """
        tells = command_was_seen and self._programs and not self._adapter.case_folder(self._launch)
        entries = self.fingerprint.items()
        kept = {key: text for key, text in entries if tells or not key.startswith(COMMAND)}
        return kept | {inputs.WATCHED: ""}

    def written(self) -> tuple[str, ...]:
        """Once the solver has ended, the files among them that the run itself wrote."""
        try:
            found = self._find_files()
        except (AdapterError, OSError):  # that must not cost the run its record
            return ()
        entries = [entry for files in found for entry in self._written_entries(files)]
        for key, (path, at_launch) in self._named_paths.items():
            if _last_written(path) != at_launch:
                entries.append(inputs.written_entry(key, ""))
        return tuple(entries)

    def _find_files(self) -> list[InputFiles]:
        return input_files.find(self._spec, self._adapter, self._launch, self._programs)

    def _written_entries(self, files: InputFiles) -> list[str]:
        stamps = _stamps(files)
        if not stamps or stamps == self._stamps.get(files.key):
            return []
        digest = digests.of_files(files.paths)
        keys = [files.key]
        if _control_file(files):
            before = self._inputs.get(files.key)
            if before and before.digest == digest:  # steer has asked for a stop, and undone that
                return []
            keys += [key for key in self._inputs if key.startswith(f"{files.key} ")]  # its sections
        return [inputs.written_entry(key, digest) for key in keys]


class Fingerprinter:
    """Collects the fingerprints of a command and its files, and keeps their size within bounds."""

    def __init__(
        self, adapter: Adapter, folder: Path, point: Point, choices: Collection[str]
    ) -> None:
        self.inputs: dict[str, Input] = {}
        self.former: dict[str, str] = {}  # the same, in the form that steer 0.1 recorded
        self._adapter, self._folder, self._point = adapter, folder, point
        self._choices = choices
        self._values_left = MOST_VALUES_IN_ALL

    def add_command(self, programs: Sequence[Program], variables: Sequence[str]) -> None:
        """Adds the command. A shell script around other programs may come and go."""
        main = input_files.without_shell_scripts(programs) or programs
        lines = [" ".join(_words(program)) for program in main]
        self._add_text(COMMAND, Input(COMMAND, "settings"), "\n".join([*lines, *variables]))
        passed_on = {word for program in main for word in program.arguments}
        core_flags = all_conventions().core_flags
        for program in programs:
            self.former |= former.of_arguments(
                program.name, program.arguments, core_flags, self._point
            )
            if program not in main:
                name, *words = _words(program)
                unused = [word for word in words if word not in passed_on]
                self.add_name(f"arguments of {name}", " ".join(unused))

    def add_name(self, key: str, text: str) -> None:
        """Adds words of the command that name no file here, such as a folder's name."""
        self._add_text(key, Input(COMMAND, "settings", optional=True), text)

    def add_files(self, files: InputFiles) -> None:
        """Adds a file, or a group of them. Nothing is added for a name that is no file."""
        path = files.paths[0]
        if not is_file(path):
            return
        one = Input(
            files.name,
            files.kind,
            digest=digests.of_files(files.paths),
            optional=files.optional,
            outside=not path.is_relative_to(self._folder),
        )
        text = _comparable_text(files)
        if text is None:
            kind = _KIND_IF_WHOLE.get(files.kind, files.kind)
            self.inputs[files.key] = replace(one, kind=kind, values=f"#{one.digest}")
        else:
            self._add_text_file(files, one, text)

    def _add_text_file(self, files: InputFiles, one: Input, text: str) -> None:
        path = files.paths[0]
        # Then the file is no table, and `essence` leaves no comment in it.
        language_is_known = files.adapter_reads and self._adapter.one_language
        is_table = files.kind == "settings" and not language_is_known and texts.is_table(text)
        if is_table:
            one = replace(one, kind="data")
        essence = self._adapter.essence(text)
        if self._values_left and not files.is_shell_script and not is_table:
            self.former |= former.of_text(files.name, essence, self._point)
        control_file = _control_file(files)
        if control_file:
            self._add_sections(files.key, one, control_file.read(path))
            return
        if files.adapter_reads:
            text = essence
        if not language_is_known:
            text = texts.uncommented(text, path, is_script=files.kind == "script")
        if files.is_shell_script:
            text = texts.without_launchers(text)
        self._add_text(files.key, one, text)

    def _add_sections(self, key: str, one: Input, sections: Sections) -> None:
        """The end is judged as strictly as a number in a script. Outputs may come and go."""
        self._add_text(key, one, sections.settings)
        end = replace(one, kind="script", optional=True)
        self._add_text(f"{key} {sections.end_keyword}", end, sections.end)
        for name, text in list(sections.outputs.items())[: input_files.MOST_INPUTS]:
            output = replace(one, name=f"{name} in {one.name}", optional=True)
            self._add_text(f"{key} {name}", output, text)

    def _add_text(self, key: str, one: Input, text: str) -> None:
        if len(self._folder.parts) > 1:  # so that a copy of the folder has the same fingerprint
            text = text.replace(str(self._folder), ".")
        words, values = texts.split(text, self._choices, min(MOST_VALUES, self._values_left))
        self._values_left = max(self._values_left - len(values), 0)
        self.inputs[key] = replace(one, words=words, values=" ".join(values))


def _choices(spec: Spec, point: Point) -> set[str]:
    """The words that a parameter may put into an input."""
    declared = {choice for kind in spec.parameters.values() for choice in kind.choices or ()}
    return declared | {value for value in point.values() if isinstance(value, str)}


def _words(program: Program) -> Iterator[str]:
    """A program's name and arguments. A file is compared by what it holds, and not by its name."""
    yield re.sub(r"\d+", "", program.name)
    for word in commands.settings(program):
        yield "FILE" if input_files.names_a_file(program, word) else word


def _comparable_text(files: InputFiles) -> str | None:
    """None for what is compared whole: a group, a mesh, or a large, binary or computed file."""
    path = files.paths[0]
    if len(files.paths) > 1 or files.kind == "mesh" or path.stat().st_size > TEXT_BYTES:
        return None
    text = path.read_bytes().decode(errors="replace")
    is_computed = re.search(any_of(all_conventions().computed_fields), text)
    return None if "\0" in text or is_computed else text


def _control_file(files: InputFiles) -> ControlFile | None:
    if not files.adapter_reads:
        return None
    known = all_conventions().control_files
    return next((control for control in known if control.name == files.paths[0].name), None)


def _stamps(files: InputFiles) -> list[digests.Stamp]:
    """Their stamps without the time of the last change of status, which chmod also sets."""
    return [digests.stamp(path)[:-1] for path in files.paths if is_file(path)]


def _last_written(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
