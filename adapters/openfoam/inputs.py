"""The files that define an OpenFOAM case, and what in them and in its commands is compared."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from adapters.conventions import ControlFile, Conventions, DecomposedMesh, Sections, option_length
from adapters.launch import Program
from adapters.launch.cores import CoreOptions
from adapters.launch.programs import is_file
from adapters.openfoam.dictionary import (
    INCLUDE,
    INCLUDE_DEPTH,
    control_dict,
    dictionary_text,
    uncommented,
)
from adapters.openfoam.solvers import RUN_FUNCTIONS

_SEARCHED_BYTES = 1 << 17  # a larger file is not searched for includes
_CASE_FOLDERS = ("system", "constant", "0", "0.orig")
_MESH_FOLDERS = ("polyMesh", "faMesh", "triSurface", "geometry", "extendedFeatureEdgeMesh")
_NO_INPUT = re.compile(
    r"\..*|decomposeParDict.*|cellToRegion|cellDecomposition|cellDist|.*(~|\.bak)"
)
_OWN_PROGRAM = re.compile(r"foam|mesh|fields|toposet", re.IGNORECASE)  # within its name
_INCLUDED_FUNCTION = re.compile(r'#includeFunc\s+"?(\w+)')
_CASE = re.compile(r"(\$FOAM_CASE|\$\{FOAM_CASE\}|<case>)/")
_FUNCTIONS = re.compile(r"\bfunctions\s*\{$")
_ENTRY = re.compile(r"([\w.:-]+)\s*\{")
_END = re.compile(r"\bendTime\s[^;]*;")
_ACTING = re.compile(r"\btype\s+(coded|limitFields|setTimeStep\w*|timeActivatedFileUpdate)\s*;")
_OBSERVING = re.compile(
    r"\blibs\s*\([^)]*(FunctionObjects|forces|sampling)|caseDicts/(postProcessing|functions)/"
)
_RUN_CONTROL = re.compile(
    r"\b(startFrom|stopAt|endTime|purgeWrite|runTimeModifiable|time(Format|Precision)"
    r"|write(Control|Interval|Format|Precision|Compression))\s[^;{}]*;"
)
_MEASURING = re.compile(
    r"\b(?:probeLocations|patches|operation|CofR|rhoInf|magUInf|[lA]Ref|(?:lift|drag)Dir)\s[^;{}]*;"
)


def essence(text: str) -> str:
    """A dictionary without its comments and its run control.

    Of the function objects, only what changes the meaning of a column is kept.
    """
    text = _RUN_CONTROL.sub(" ", uncommented(text))
    start, end = _functions_block(text)
    kept = _MEASURING.findall(text, start, end)
    return " ".join([_FUNCTIONS.sub("", text[:start]), *kept, text[end + 1 :]])


def _control_sections(path: Path) -> Sections:
    """Splits a controlDict. A function object that can act on the solution is a setting."""
    text = dictionary_text(path)
    start, end = _functions_block(text)
    functions = f"{text[start:end]} {dictionary_text(path.with_name('functions'))}"
    for name in _INCLUDED_FUNCTION.findall(functions):
        functions += f" {name} {{ {dictionary_text(path.with_name(name))} }}"
    settings = _FUNCTIONS.sub(" ", text[:start]) + text[end + 1 :]
    ends = " ".join(_END.findall(settings))
    outputs = {}
    for name, body in _entries(functions):
        if _ACTING.search(body):
            settings += body
        elif _MEASURING.search(body):
            outputs[name] = " ".join(_MEASURING.findall(body))
    return Sections(_RUN_CONTROL.sub(" ", settings), "endTime", ends, outputs)


def _functions_block(text: str) -> tuple[int, int]:
    """Where the text within `functions { }` begins and ends."""
    opening = re.search(r"\bfunctions\s*\{", text)
    if not opening:
        return len(text), len(text)
    return opening.end(), _closing(text, opening.end())


def _closing(text: str, start: int) -> int:
    """The place of the brace that closes the block in which `start` lies."""
    depth = 1
    for brace in re.compile("[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.start()
    return len(text)


def _entries(text: str) -> Iterator[tuple[str, str]]:
    """The name and the text of each dictionary at the top level."""
    place = 0
    while opening := _ENTRY.search(text, place):
        place = _closing(text, opening.end())
        yield opening[1], text[opening.end() : place]


def case_inputs(case: Path) -> tuple[Path, ...]:
    """The dictionaries with their includes, the first fields, the geometry and the mesh."""
    folders = [case / name for name in _CASE_FOLDERS]
    folders += sorted(case.glob("processor*/constant"))
    control, observing = control_dict(case), _function_files(case)
    found = [path for folder in folders for path in _inputs_under(folder) if path not in observing]
    written = [path for path in found if path != control and not _is_mesh(path)]
    found += sorted({included for path in written for included in _included(path, case)})
    return tuple(path for path in dict.fromkeys(found) if path.is_file())


def _inputs_under(root: Path) -> Iterator[Path]:
    for folder, _, names in sorted(os.walk(root, followlinks=True)):
        is_solvers_state = "uniform" in Path(folder).parts[-2:]
        if not is_solvers_state:
            yield from (
                Path(folder, name) for name in sorted(names) if not _NO_INPUT.fullmatch(name)
            )


def _function_files(case: Path) -> set[Path]:
    """The files that controlDict takes in, and those of function objects that it does not."""
    control, functions = control_dict(case), case / "system" / "functions"
    unused = {path for path in control.parent.glob("*") if _OBSERVING.search(_small_text(path))}
    included = _included(control, case) | _included(functions, case)
    return ({functions} | unused | included) - {control}


def _small_text(path: Path) -> str:
    try:
        return path.read_text(errors="replace") if path.stat().st_size <= _SEARCHED_BYTES else ""
    except OSError:
        return ""


def _is_mesh(path: Path) -> bool:
    """Whether a file is part of a mesh or of a geometry."""
    return any(folder in _MESH_FOLDERS for folder in path.parts[-3:-1])


def _included(path: Path, case: Path, depth: int = INCLUDE_DEPTH) -> set[Path]:
    """The files that a dictionary includes, and those that they include."""
    text = _small_text(path) if depth else ""
    text = uncommented(text) if "#" in text else ""
    found = {case / "system" / name for name in _INCLUDED_FUNCTION.findall(text)}
    for name in INCLUDE.findall(text):
        name = re.sub(r"^<(system|constant)>", r"<case>/\1", name)
        in_case = _CASE.match(name)
        target = case / name[in_case.end() :] if in_case else path.parent / name
        found.add(Path(os.path.normpath(target)))
    return found.union(*(_included(one, case, depth - 1) for one in found))


def _case_words(program: Program, words: Sequence[str]) -> int:
    """`-case FOLDER` is idle, since a case is compared by its files wherever it lies."""
    if words[0] != "-case":
        return 0
    names_a_case = len(words) > 1 and is_file(control_dict(program.folder / words[1]))
    is_openfoams = not program.script and _OWN_PROGRAM.search(program.name)
    return option_length(words) if names_a_case or is_openfoams else 0


CONVENTIONS = Conventions(
    launchers=RUN_FUNCTIONS,
    launcher_options=("-s", "-decomposeParDict"),
    shell_functions=(r"get[A-Z]\w+", "restore0Dir"),
    observers=(
        r"checkMesh|decomposePar|reconstructPar(Mesh)?|postProcess|foam(To\w+|Log|PostProcess)",
        r"getNumberOfProcessors|paraFoam|patchSummary",
    ),
    core_flags=("-parallel",),
    core_options=(CoreOptions("runParallel", ranks="-np?"),),
    idle_options=("-decomposeParDict",),
    idle_words=(_case_words,),
    cores_in_scripts=(r"\s-parallel\b",),
    idle_keywords=("numberOfSubdomains",),
    computed_fields=("nonuniform List",),
    mesh_folders=_MESH_FOLDERS,
    optional_folders=("sets",),  # a set is often made by checkMesh, between two runs
    settings_folders=_CASE_FOLDERS,
    decomposed_meshes=(
        DecomposedMesh(
            name="processor*/constant/polyMesh",
            piece=re.compile(r"processors?\d+[^/]*/"),
            whole="polyMesh",
        ),
    ),
    control_files=(ControlFile("controlDict", _control_sections),),
    included_files=(_function_files,),
)
