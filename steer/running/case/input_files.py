"""Finding the files that a launch reads, and giving each a key that is the same in every run."""

import glob
import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from adapters import Adapter, Launch, all_conventions
from adapters.conventions import DecomposedMesh, any_of
from adapters.launch import Program
from adapters.launch.names import COPIERS
from adapters.launch.programs import is_file, is_shell_script
from steer.running.case import python_modules
from steer.running.case.commands import settings
from steer.study.cases.inputs import ARGUMENT, PATH_NAME, Kind
from steer.study.spec import Spec, number

MOST_INPUTS = 150  # any further files are compared as one
_MOST_IN_A_FOLDER = 40  # more than that are compared as one
_STEERS_OWN = re.compile(r"steer-result\.json|\..*steer.*|.*\.pyc")
_MESH_SUFFIXES = ("msh", "cgns", "stl", "obj", "mesh")
_SCRIPT_SUFFIXES = (".py", ".sh", ".jl", ".R", ".m", ".pl")
_SYSTEM_PROGRAM = re.compile(r"/(usr/(?!local/)|s?bin/)")
_FILE_NAME = re.compile(r"[^\s;(){}]+\.[a-z][a-z\d]{0,4}")


@dataclass(frozen=True)
class InputFiles:
    """One file, or several that are compared as one. A command may name one that is not there."""

    key: str  # the same in every run, even where the name is not
    name: str
    paths: tuple[Path, ...]
    kind: Kind
    optional: bool = False  # it is compared only between runs that both have it
    adapter_reads: bool = False  # it is in the language that the adapter's `essence` reads
    is_shell_script: bool = False


def find(
    spec: Spec, adapter: Adapter, launch: Launch, programs: Sequence[Program]
) -> list[InputFiles]:
    """Each file once: the programs, the files that they name, the adapter's and solver.inputs."""
    folder = launch.folder
    case_folder = adapter.case_folder(launch)
    adapters_inputs = dict.fromkeys(map(_normalised, adapter.inputs(launch)))

    named: dict[Path, InputFiles] = {}
    for file in _named_by_command(programs, folder):
        (path,) = file.paths
        if path in adapters_inputs and case_folder:
            continue  # its place in the case says what it is
        if path in adapters_inputs and file.kind == "data":
            file = replace(file, kind=_mesh_or("settings", path), adapter_reads=True)
        named.setdefault(path, file)

    case = _normalised(case_folder or (programs[-1].folder if programs else folder))
    others = [_adapters_input(path, case, folder) for path in adapters_inputs if path not in named]
    for path in _listed_or_copied(spec, programs, folder):
        if path not in adapters_inputs and path not in named:
            name = _label(path, folder)
            others.append(InputFiles(name, name, (path,), _kind_by_name(path)))

    found = [*named.values(), *_grouped(others)]
    found = [files for files in found if not _STEERS_OWN.fullmatch(files.name)]
    if len(found) > MOST_INPUTS:
        paths = _paths(found[MOST_INPUTS:])
        further = InputFiles("further files", "one of the further files", paths, "data")
        found[MOST_INPUTS:] = [further]
    return _with_distinct_keys(found)


def in_template(adapter: Adapter, root: Path) -> Iterator[InputFiles]:
    """The files of a campaign's template. Its command is not filled in, so all of them count."""
    adapters_inputs = set(adapter.inputs(Launch(root, ())))
    included = {path for files in all_conventions().included_files for path in files(root)}
    for path in files_under(root):
        if path in included and path not in adapters_inputs:
            continue
        name = str(path.relative_to(root))
        is_shell = is_shell_script(path)
        kind = "script" if is_shell else _kind_by_name(path)
        reads = path in adapters_inputs or (kind != "script" and not adapter.one_language)
        yield InputFiles(name, name, (path,), kind, adapter_reads=reads, is_shell_script=is_shell)


def matching(pattern: str, folder: Path) -> list[Path]:
    """The files of one pattern of solver.inputs."""
    base, rest = (Path("/"), pattern[1:]) if pattern.startswith("/") else (folder, pattern)
    return [path for root in sorted(base.glob(rest)) for path in files_under(_normalised(root))]


def files_under(root: Path) -> list[Path]:
    """A file itself, or all those in a folder, without steer's own."""
    paths = [root]
    for folder, _, names in sorted(os.walk(root, followlinks=True)):
        paths += [Path(folder, name) for name in sorted(names)]
    return [path for path in paths if is_file(path) and not _STEERS_OWN.fullmatch(path.name)]


def names_a_file(program: Program, word: str) -> bool:
    """Whether an argument is a file's name. An output's must look so before the file is there."""
    if _is_option_or_number(word) or word == program.module:
        return False
    if "." in word and is_file(program.folder / word):
        return True
    in_a_folder = "/" in word and os.path.isdir((program.folder / word).parent)  # noqa: PTH112
    return in_a_folder or bool(_FILE_NAME.fullmatch(word))


def named_paths(programs: Sequence[Program]) -> dict[str, tuple[str, Path]]:
    """Each argument that looks like a file's name, with its path, by its place in the command."""
    found = {}
    for count, program in enumerate(without_shell_scripts(programs), 1):
        if program.name in COPIERS:
            continue
        words = [word for word in settings(program) if names_a_file(program, word)]
        for place, word in enumerate(words, 1):
            key = f"{PATH_NAME} {place} of program {count}"
            found[key] = word, _normalised(program.folder / word)
    return found


def without_shell_scripts(programs: Sequence[Program]) -> list[Program]:
    return [program for program in programs if not program.is_shell_script]


def _named_by_command(programs: Sequence[Program], folder: Path) -> Iterator[InputFiles]:
    """The programs' own files, and then those that their arguments name.

    An argument is known by its place in the command, since each run may have its own name for it.
    """
    for program in programs:
        yield from _code_of(program, folder)
    for count, program in enumerate(without_shell_scripts(programs), 1):
        words = [word for word in settings(program) if not _is_option_or_number(word)]
        sources = words[:-1] if program.name in COPIERS else words
        for place, word in enumerate(sources, 1):
            key = f"{ARGUMENT} {place} of program {count}"
            path = _normalised(program.folder / word)
            yield InputFiles(key, _label(path, folder), (path,), _kind_by_name(path))
    for script in (program for program in programs if program.is_shell_script):
        for place, word in enumerate(settings(script), 1):
            key = f"{ARGUMENT} {place} of {_without_numbers(script.name)}"
            path = _normalised(script.folder / word)
            if is_file(path):
                name = _label(path, folder)
                yield InputFiles(key, name, (path,), _kind_by_name(path), optional=True)


def _code_of(program: Program, folder: Path) -> Iterator[InputFiles]:
    """A program's script with the modules that it imports, or its binary if that is the user's."""
    if program.module:
        main = python_modules.module_files(program.folder, f"{program.module}.__main__")
        imported = [path for file in main for path in python_modules.imported(file, program.folder)]
        yield from (_module(path, _label(path, program.folder)) for path in [*main, *imported])
    elif program.script:
        yield from _script(program.script, folder, program.is_shell_script)
    elif not program.is_interpreted:
        path = _users_executable(program)
        if path and _has_interpreter_line(path):
            yield from _script(path, folder, is_shell=False)
        elif path:
            yield InputFiles(f"program {path.name}", path.name, (path,), "program", optional=True)


def _script(path: Path, folder: Path, is_shell: bool) -> Iterator[InputFiles]:
    root = path.resolve().parent
    script = _normalised(path)
    key, name = f"script {_without_numbers(script.name)}", _label(script, folder)
    yield InputFiles(key, name, (script,), "script", optional=True, is_shell_script=is_shell)
    if is_shell:
        return
    for module in python_modules.imported(script, root):
        name = _label(module, root)
        beside_script = script.parent / name  # the script's folder may be reached by a link
        yield _module(beside_script if beside_script.is_file() else module, name)


def _module(path: Path, name: str) -> InputFiles:
    return InputFiles(f"module {name}", name, (path,), "script", optional=True)


def _users_executable(program: Program) -> Path | None:
    """The program's file, unless the system's packages installed it."""
    word = program.executable
    found = program.folder / word if "/" in word else shutil.which(word)
    if not found or not is_file(Path(found)) or _SYSTEM_PROGRAM.match(os.path.realpath(found)):
        return None
    return _normalised(Path(found))


def _has_interpreter_line(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _adapters_input(path: Path, case: Path, folder: Path) -> InputFiles:
    return InputFiles(
        key=_label(path, case),
        name=_label(path, folder),
        paths=(path,),
        kind=_mesh_or("settings", path),
        optional=path.parent.name in all_conventions().optional_folders,
        adapter_reads=True,
    )


def _listed_or_copied(spec: Spec, programs: Sequence[Program], folder: Path) -> Iterable[Path]:
    """The files of solver.inputs, and those that the command copies, also by folder or pattern."""
    paths = [path for pattern in spec.solver.inputs for path in matching(pattern, folder)]
    for copier in (program for program in programs if program.name in COPIERS):
        for word in settings(copier)[:-1]:
            for name in sorted(glob.glob(word, root_dir=copier.folder)):  # noqa: PTH207
                source = _normalised(copier.folder / name)
                if not folder.is_relative_to(source):
                    paths += files_under(source)
    return dict.fromkeys(paths)


def _grouped(files: Sequence[InputFiles]) -> list[InputFiles]:
    """The files, with those of a crowded folder as one, and the pieces of a mesh as one."""
    conventions = all_conventions()
    pieces: dict[DecomposedMesh, list[InputFiles]] = defaultdict(list)
    folders: dict[str, list[InputFiles]] = defaultdict(list)
    for file in files:
        meshes = [mesh for mesh in conventions.decomposed_meshes if mesh.piece.match(file.key)]
        if meshes:
            pieces[meshes[0]].append(file)
        else:
            *parents, _ = file.key.split("/")
            folders["/".join(parents[:2])].append(file)
    grouped = []
    for name, members in folders.items():
        if len(members) > _MOST_IN_A_FOLDER and name not in conventions.settings_folders:
            kind: Kind = "mesh" if members[0].kind == "mesh" else "data"
            label = f"a file in {name or '.'}/"
            grouped.append(InputFiles(f"{name}/", label, _paths(members), kind))
        else:
            grouped += members
    for mesh, members in pieces.items():
        # Another count of cores cuts the mesh up differently, so then the whole mesh must tell.
        has_whole = any(mesh.whole in file.key for file in grouped)
        count = len({file.key.partition("/")[0] for file in members})
        key = f"{mesh.name} in {count}" if has_whole else mesh.name
        grouped.append(InputFiles(key, mesh.name, _paths(members), "mesh", optional=has_whole))
    return grouped


def _with_distinct_keys(found: Sequence[InputFiles]) -> list[InputFiles]:
    """Gives each a key that no other has, and that a run's number or values are no part of."""
    counts = Counter[str]()
    result = []
    for files in found:
        is_a_path = not files.optional and " " not in files.key
        key = _without_numbers(files.key) if is_a_path else files.key
        counts[key] += 1
        result.append(replace(files, key=key if counts[key] == 1 else f"{key} ({counts[key]})"))
    return result


def _kind_by_name(path: Path) -> Kind:
    """The kind of a file that the adapter does not know."""
    return "script" if path.suffix in _SCRIPT_SUFFIXES else _mesh_or("data", path)


def _mesh_or(otherwise: Kind, path: Path) -> Kind:
    conventions = all_conventions()
    suffix = any_of([*_MESH_SUFFIXES, *conventions.mesh_suffixes])
    has_mesh_name = re.fullmatch(rf".*\.{suffix}(\.gz|\.h5)?", path.name)
    in_mesh_folder = any(folder in conventions.mesh_folders for folder in path.parts[-3:-1])
    return "mesh" if has_mesh_name or in_mesh_folder else otherwise


def _label(path: Path, folder: Path) -> str:
    """A file's name, which is the same in a copy of the folder."""
    return str(path.relative_to(folder)) if path.is_relative_to(folder) else path.name


def _is_option_or_number(word: str) -> bool:
    return word.startswith("-") or number(word) is not None


def _paths(found: Sequence[InputFiles]) -> tuple[Path, ...]:
    return tuple(path for files in found for path in files.paths)


def _without_numbers(name: str) -> str:
    folder, slash, file = name.rpartition("/")
    return folder + slash + re.sub(r"\d+(\.\d+)?", "#", file)


def _normalised(path: Path) -> Path:
    return Path(os.path.normpath(path))
