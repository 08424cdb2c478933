"""What in a command can bear on the results: its programs, their arguments and their files."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from adapters import Launch
from adapters.launch import Call, calls, in_turn
from steer.running.process import tree
from steer.running.secrecy import SECRET_NAME

_INTERPRETERS = re.compile(r"python[\d.]*|julia|Rscript|octave|perl")
_KEYWORDS = re.compile(r"[{!]|if|then|else|elif|while|until|do")
_SHELL_WORDS = re.compile(
    r"[.:\[}]|\[\[|fi|for|done|case|esac|set|unset|source|trap|cd|export"
    r"|exit|wait|echo|printf|test|true|false|module|ulimit|rm|mkdir|touch|date|ls|kill"
)
_EDITORS = re.compile(r"cat|sed|[gm]?awk")  # filters that can also make a solver's input
_FOAM_LAUNCHERS = re.compile(r"runApplication|runParallel")
_FOAM_FUNCTIONS = re.compile(rf"{_FOAM_LAUNCHERS.pattern}|get[A-Z]\w+|restore0Dir")
OBSERVERS = re.compile(
    r"checkMesh|decomposePar|reconstructPar(Mesh)?|postProcess|foam(To\w+|Log|PostProcess)"
    r"|getNumberOfProcessors|paraFoam|patchSummary|gnuplot"
)
_RANKS = ("-n", "-np", "--np", "--ntasks")
_LAUNCHER_VALUES = re.compile(r"-x|-H|-f|-+(host(file)?|machinefile|bind-to|map-by|rank-by|wdir)")
_CORE_FLAGS = re.compile(r"-parallel|-t\d+")
_SU2 = re.compile(r"SU2_\w+|parallel_computation\.py")  # their -n and -t count cores
# Options whose value is a count of cores, a seed, a name for the run or its output, or a secret.
_IDLE_OPTIONS = re.compile(
    r"-np|-nt|-decomposeParDict"
    r"|-*([\w-]*seed|(n|n?um)?[-_]?(threads|cores|procs|cpus|jobs|workers|tomp)|cnf"
    r"|o|out(put)?([-_]?(file|dir|name|path|folder|prefix))?|log([-_]?file)?|screen|prefix"
    r"|((run|job|case)[-_]?)?(name|id)|tag|label|title"
    r"|licen[cs]e[\w-]*|token|password|api[-_]?key)",
    re.IGNORECASE,
)
_FOAM_PROGRAM = re.compile(r"foam|mesh|fields|toposet", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"(?<![^\s;&|(])([A-Za-z_]\w*)=(\"[^\"]*\"|'[^']*'|[^\s;&|)]*)")
_IDLE_VARIABLES = re.compile(r"THREADS|^(OMP|I_MPI|MPI|UCX|PYTHON)|PATH$|VISIBLE_DEVICES|^TMPDIR$")


@dataclass(frozen=True)
class Step:
    """One program of a command, without the launchers around it."""

    folder: Path
    program: str  # as written
    arguments: tuple[str, ...]  # with the file behind `<`, and without those behind `>`
    script: Path | None = None  # that an interpreter or a shell runs
    is_shell_script: bool = False  # its own commands follow it among the steps

    @property
    def name(self) -> str:
        """What it runs. An interpreter's name says nothing of that."""
        if self.script:
            return self.script.name
        name = Path(self.program).name
        return "interpreter" if _INTERPRETERS.fullmatch(name) else name

    @property
    def is_interpreted(self) -> bool:
        return bool(_INTERPRETERS.fullmatch(Path(self.program).name))

    @property
    def module(self) -> str | None:
        """What it runs with `python -m`."""
        if self.script or not self.is_interpreted or "-m" not in self.arguments[:-1]:
            return None
        return self.arguments[self.arguments.index("-m") + 1]

    def settings(self) -> list[str]:
        """Its arguments without the idle ones, and with each `--a=b` as two words."""
        kept: list[str] = []
        words = list(self.arguments)
        while words:
            word = words.pop(0)
            option, equals, value = word.partition("=")
            su2_cores = _SU2.fullmatch(self.name) and word in ("-n", "-t")
            named = equals or word.startswith("-") or kept[-1:] in (["-var"], ["-v"])
            is_order = word == "-o" and "".join(words[:1]).isdigit()
            is_idle = named and _IDLE_OPTIONS.fullmatch(option) and not is_order
            if su2_cores or is_idle or (word == "-case" and self._is_foam_case(words[:1])):
                has_value = not equals and words and not words[0].startswith("-")
                del words[: bool(has_value)]
            elif word in ("-pk", "-package") and words[:1] == ["omp"]:
                del words[:2]
            elif equals and re.fullmatch(r"[\w.-]+", option):
                kept += [option, value]
            elif not _CORE_FLAGS.fullmatch(word):
                kept.append(word)
        return kept

    def _is_foam_case(self, value: Sequence[str]) -> bool:
        """Such a case is compared by its files, wherever it lies."""
        has_control = any(is_file(self.folder / word / "system/controlDict") for word in value)
        return has_control or (not self.script and bool(_FOAM_PROGRAM.search(self.name)))


def variables(launch: Launch, steps: Sequence[Step]) -> list[str]:
    """The variables that the command itself sets, as NAME=VALUE, without idle or secret ones."""
    arguments = {word for step in steps for word in step.arguments}
    return [
        found[0]
        for found in _ASSIGNMENT.finditer(" ".join(launch.command))
        if found[0] not in arguments
        and not _IDLE_OPTIONS.fullmatch(found[1])
        and not (_IDLE_VARIABLES.search(found[1]) or SECRET_NAME.search(found[1]))
    ]


def steps(launch: Launch) -> list[Step]:
    """The programs that the command runs, without a shell's own business and what only observes."""
    return list(filter(None, map(_step, calls(launch))))


def in_order(launch: Launch) -> tuple[str, ...]:
    """The names of the programs that the command runs. Those of rival branches count once."""
    named = ((step.name, call) for call in calls(launch) if (step := _step(call)))
    return in_turn([(name, replace(call, looped=False)) for name, call in named]) or ()


def ranks(launch: Launch) -> int | None:
    """The number of ranks that the command's MPI launcher asks for."""
    counts = (
        call.after(*_RANKS) or ""
        for call in calls(launch)
        if any(tree.LAUNCHERS.fullmatch(Path(word).name) for word in call.words)
    )
    return max((int(count) for count in counts if count.isdigit()), default=None)


def is_file(path: Path) -> bool:
    """Whether it is a readable file. Any word of a command may be asked about, however long."""
    return os.path.isfile(path) and os.access(path, os.R_OK)  # noqa: PTH113


def _step(call: Call) -> Step | None:
    if any(map(_FOAM_FUNCTIONS.fullmatch, call.functions)):
        return None  # the call of that function stands for it
    words = _without_output(_without_launchers(call.words))
    if not words:
        return None
    program, *arguments = (_from_environment(word, call.folder) for word in words)
    name = Path(program).name or "."
    by_shell = tree.SHELLS.fullmatch(name) or name in (".", "source")
    if by_shell or _INTERPRETERS.fullmatch(name):
        first = next((w for w in arguments if w[:1] != "-" or w in ("-m", "-c", "-e")), "-")
        if is_file(call.folder / first):
            rest = tuple(arguments[arguments.index(first) + 1 :])
            return Step(call.folder, program, rest, call.folder / first, bool(by_shell))
    if is_shell_script(call.folder / program):
        return Step(call.folder, program, tuple(arguments), call.folder / program, True)
    is_filter = tree.FILTERS.fullmatch(name) and not _EDITORS.fullmatch(name)
    if by_shell or is_filter or _SHELL_WORDS.fullmatch(name) or OBSERVERS.fullmatch(name):
        return None
    return Step(call.folder, program, tuple(arguments))


def _from_environment(word: str, folder: Path) -> str:
    """With its variables filled in, if it then names a file. Others may be a job's number."""
    value = os.path.expandvars(os.path.expanduser(word))  # noqa: PTH111
    return value if value != word and is_file(folder / value.rpartition("=")[2]) else word


def _without_launchers(given: Sequence[str]) -> list[str]:
    words = list(given)
    while words:
        name = Path(words[0]).name
        kinds = tree.PREFIXES, tree.LAUNCHERS, _FOAM_LAUNCHERS, _KEYWORDS
        if not any(kind.fullmatch(name) for kind in kinds):
            break
        words.pop(0)
        while words and (words[0].startswith("-") or "=" in words[0] or words[0][:1].isdigit()):
            option = words.pop(0)
            foam = _FOAM_LAUNCHERS.fullmatch(name) and option in ("-s", "-decomposeParDict")
            has_value = foam or _LAUNCHER_VALUES.fullmatch(option)
            del words[: 2 if option.endswith("mca") else bool(has_value)]
    return words


def _without_output(words: Sequence[str]) -> list[str]:
    kept: list[str] = []
    rest = iter(words)
    for word in rest:
        if word in (">", ">>", ">&", ">|", "&>", "&>>"):
            next(rest, None)
            if kept[-1:] in (["1"], ["2"]):
                kept.pop()
        else:
            kept.append(word)
    return kept


def is_shell_script(path: Path) -> bool:
    """Whether a file's name or first line says that a shell runs it."""
    if not is_file(path):
        return False
    with path.open("rb") as file:
        return path.suffix == ".sh" or bool(re.match(rb"#!.*sh\b", file.readline(200)))
