"""Finding the files that a launch reads."""

import glob
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from adapters import Adapter, Launch
from adapters.openfoam.inputs import is_mesh
from adapters.openfoam.solvers import case_folder
from steer.running.case import python_modules
from steer.running.case.commands import Step, is_file
from steer.study.inputs import PATH_NAME, Kind
from steer.study.spec import Spec, number

MOST_INPUTS = 150  # any further files are compared as one
_MOST_IN_A_FOLDER = 40  # more than that are compared as one
_OWN = re.compile(r"steer-result\.json|\..*steer.*|.*\.pyc")
_MESH_SUFFIX = re.compile(r".*\.(msh|su2|cgns|cas|stl|obj|mesh)(\.gz|\.h5)?")
_SYSTEM_PROGRAM = re.compile(r"/(usr/(?!local/)|s?bin/)")
_FILE_NAME = re.compile(r"[^\s;(){}]+\.[a-z][a-z\d]{0,4}")
_PROCESSOR = re.compile(r"processors?\d+[^/]*/")
_PIECES = "processor*/constant/polyMesh"
_FOAM_FOLDERS = ("system", "constant", "0", "0.orig")
_COPIERS = ("cp", "ln", "mv", "rsync")


@dataclass(frozen=True)
class Files:
    """One file, or several that are compared as one. A command may name one that is not there."""

    key: str  # the same in every run, even where the name is not
    name: str
    paths: tuple[Path, ...]
    kind: Kind
    optional: bool = False
    is_usual: bool = False  # the adapter knows its language
    is_shell_script: bool = False


def find(spec: Spec, adapter: Adapter, launch: Launch, steps: Sequence[Step]) -> list[Files]:
    """Each file once: the programs, the files that they name, the adapter's and solver.inputs."""
    folder = launch.folder
    is_foam = adapter.name == "openfoam"
    case = _plain(case_folder(launch) if is_foam else steps[-1].folder if steps else folder)
    usual = dict.fromkeys(map(_plain, adapter.inputs(launch)))
    named = [one for step in steps for one in _programs(step, folder)]
    named += _arguments(steps, folder)
    found: dict[tuple[Path, ...], Files] = {}
    for one in named:
        if one.paths[0] in usual and is_foam:
            continue  # its place in the case says what it is
        if one.paths[0] in usual and one.kind == "data":
            one = replace(one, kind=_usual_kind(one.paths[0]), is_usual=True)
        found.setdefault(one.paths, one)
    rest = [
        # A set is often made by checkMesh, between two runs.
        Files(label(path, case), label(path, folder), (path,), _usual_kind(path), is_set, True)
        for path in usual
        if (path,) not in found
        for is_set in [path.parent.name == "sets"]
    ]
    listed = [path for pattern in spec.solver.inputs for path in matching(pattern, folder)]
    listed += (path for step in steps if step.name in _COPIERS for path in _copied(step, folder))
    rest += [
        Files(label(path, folder), label(path, folder), (path,), listed_kind(path))
        for path in dict.fromkeys(listed)
        if path not in usual and (path,) not in found
    ]
    files = [one for one in [*found.values(), *_grouped(rest)] if not _OWN.fullmatch(one.name)]
    if len(files) > MOST_INPUTS:
        paths = _paths(files[MOST_INPUTS:])
        files[MOST_INPUTS:] = [Files("further files", "one of the further files", paths, "data")]
    return _distinct(files)


def matching(pattern: str, folder: Path) -> list[Path]:
    """The files of one pattern of solver.inputs."""
    base, rest = (Path("/"), pattern[1:]) if pattern.startswith("/") else (folder, pattern)
    return [path for root in sorted(base.glob(rest)) for path in files_under(_plain(root))]


def label(path: Path, folder: Path) -> str:
    """A file's name, which is the same in a copy of the folder."""
    return str(path.relative_to(folder)) if path.is_relative_to(folder) else path.name


def _grouped(files: Sequence[Files]) -> list[Files]:
    """With the pieces of a decomposed mesh as one, and the files of a crowded folder as one."""
    pieces = [one for one in files if _PROCESSOR.match(one.key)]
    folders: dict[str, list[Files]] = defaultdict(list)
    for one in files:
        if not _PROCESSOR.match(one.key):
            folders["/".join(one.key.split("/")[:-1][:2])].append(one)
    result = []
    for name, members in folders.items():
        if len(members) > _MOST_IN_A_FOLDER and name not in _FOAM_FOLDERS:
            kind: Kind = "mesh" if members[0].kind == "mesh" else "data"
            result.append(Files(f"{name}/", f"a file in {name or '.'}/", _paths(members), kind))
        else:
            result += members
    if pieces:
        # Another count of cores cuts the mesh up differently, so then the whole mesh must tell.
        has_whole = any("polyMesh" in one.key for one in result)
        count = len({one.key.partition("/")[0] for one in pieces})
        key = f"{_PIECES} in {count}" if has_whole else _PIECES
        result.append(Files(key, _PIECES, _paths(pieces), "mesh", optional=has_whole))
    return result


def _paths(files: Sequence[Files]) -> tuple[Path, ...]:
    return tuple(path for one in files for path in one.paths)


def _distinct(files: Sequence[Files]) -> list[Files]:
    """With a key for each that no other has, and that a run's number or values are no part of."""
    counts: dict[str, int] = defaultdict(int)
    result = []
    for one in files:
        key = one.key if one.optional or " " in one.key else _without_numbers(one.key)
        counts[key] += 1
        result.append(replace(one, key=key if counts[key] == 1 else f"{key} ({counts[key]})"))
    return result


def _without_numbers(name: str) -> str:
    folder, slash, file = name.rpartition("/")
    return folder + slash + re.sub(r"\d+(\.\d+)?", "#", file)


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path))


def files_under(root: Path) -> list[Path]:
    """A file itself, or all those in a folder, without steer's own."""
    walk = sorted(os.walk(root, followlinks=True))
    paths = [root, *(Path(folder, name) for folder, _, names in walk for name in sorted(names))]
    return [path for path in paths if is_file(path) and not _OWN.fullmatch(path.name)]


def _usual_kind(path: Path) -> Kind:
    return "mesh" if is_mesh(path) or _MESH_SUFFIX.fullmatch(path.name) else "settings"


def listed_kind(path: Path) -> Kind:
    """The kind of a file that the user names, by its name."""
    if path.suffix in (".py", ".sh", ".jl", ".R", ".m", ".pl"):
        return "script"
    return "mesh" if _usual_kind(path) == "mesh" else "data"


def _programs(step: Step, folder: Path) -> Iterator[Files]:
    """A step's script with the modules that it imports, or its program if that is the user's."""
    script, root = step.script, step.script.resolve().parent if step.script else step.folder
    modules = []
    if step.module:
        modules = python_modules.module_files(root, f"{step.module}.__main__")
    elif not script and not step.is_interpreted and (program := _own_program(step)):
        with program.open("rb") as file:
            is_script = file.read(2) == b"#!"
        script, root = (program, program.resolve().parent) if is_script else (None, root)
        if not is_script:
            yield Files(f"program {program.name}", program.name, (program,), "program", True)
    if script:
        script = _plain(script)
        key = f"script {_without_numbers(script.name)}"
        name = label(script, folder)
        yield Files(key, name, (script,), "script", True, is_shell_script=step.is_shell_script)
    first = [script] if script and not step.is_shell_script else modules
    for path in [*modules, *(one for p in first for one in python_modules.imported(p, root))]:
        name = label(path, root)
        # The script's folder may have been reached by a link.
        path = (script.parent / name) if script and (script.parent / name).is_file() else path
        yield Files(f"module {name}", name, (path,), "script", True)


def _own_program(step: Step) -> Path | None:
    """A program that the system's packages did not install."""
    found = step.folder / step.program if "/" in step.program else shutil.which(step.program)
    if not found or not is_file(Path(found)) or _SYSTEM_PROGRAM.match(os.path.realpath(found)):
        return None
    return _plain(Path(found))


def names_a_file(step: Step, word: str) -> bool:
    """Whether an argument is a file's name. An output's must look so before the file is there."""
    if word[:1] == "-" or number(word) is not None or word == step.module:
        return False
    if "." in word and is_file(step.folder / word):
        return True
    in_a_folder = "/" in word and os.path.isdir((step.folder / word).parent)  # noqa: PTH112
    return in_a_folder or bool(_FILE_NAME.fullmatch(word))


def named_paths(steps: Sequence[Step]) -> dict[str, tuple[str, Path]]:
    """Each argument that looks like a file's name, with its path, by its place in the command."""
    programs = (step for step in steps if not step.is_shell_script)
    return {
        f"{PATH_NAME} {place + 1} of program {count + 1}": (word, _plain(step.folder / word))
        for count, step in enumerate(programs)
        for place, word in enumerate(w for w in step.settings() if names_a_file(step, w))
        if step.name not in _COPIERS
    }


def _copied(step: Step, folder: Path) -> Iterator[Path]:
    """The files that a copy takes, also from folders and by patterns."""
    for word in step.settings()[:-1]:
        for name in sorted(glob.glob(word, root_dir=step.folder)):  # noqa: PTH207
            if not folder.is_relative_to(path := _plain(step.folder / name)):
                yield from files_under(path)


def _arguments(steps: Sequence[Step], folder: Path) -> Iterator[Files]:
    """Files go by their place in the command, since each run may have its own names for them."""
    for count, step in enumerate(step for step in steps if not step.is_shell_script):
        words = [word for word in step.settings() if word[:1] != "-" and number(word) is None]
        for place, word in enumerate(words[:-1] if step.name in _COPIERS else words):
            key = f"argument {place + 1} of program {count + 1}"
            path = _plain(step.folder / word)
            yield Files(key, label(path, folder), (path,), listed_kind(path))
    for step in steps:
        words = step.settings() if step.is_shell_script else []
        for place, word in enumerate(words):
            if is_file(path := _plain(step.folder / word)):
                key = f"argument {place + 1} of {_without_numbers(step.name)}"
                yield Files(key, label(path, folder), (path,), listed_kind(path), True)
