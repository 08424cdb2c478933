"""What defines a launch's case: its programs, their arguments, and its input files."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from adapters import Adapter, Launch
from adapters.launch import Call, calls
from steer.errors import SteerError
from steer.running import tree
from steer.series import Point
from steer.study.cases import LOOSE, PROGRAMS, WORDS
from steer.study.spec import Spec, number

TEXT_BYTES = 200_000  # a larger file is compared whole, and not number by number
MOST_NUMBERS = 500
MOST_FILES = 500

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?")
_INTERPRETERS = re.compile(r"python[\d.]*|julia|Rscript|octave|perl")
_SHELL_WORDS = re.compile(
    r"[.:\[{}!]|\[\[|if|then|else|elif|fi|for|while|until|do|done|case|esac|set|unset|source|trap"
    r"|exit|wait|echo|printf|test|true|false|module|ulimit|rm|mkdir|cp|mv|ln|touch|date|ls|kill"
)
_RANKS = ("-n", "-np", "--np", "--ntasks")
_LAUNCHER_VALUES = re.compile(r"-x|-H|-f|-+(host(file)?|machinefile|bind-to|map-by|rank-by|wdir)")
_CORE_OPTIONS = re.compile(r"-parallel|-t\d+|-+(n(um)?-?)?(threads|cores|procs|tomp|t|p)(=.*)?")


class Inputs:
    """What one launch reads, as it is just before the solver starts."""

    def __init__(
        self, study: Path, spec: Spec, adapter: Adapter, launch: Launch, point: Point
    ) -> None:
        self.facts = of_case(study, spec, adapter, launch, point)

    def written(self) -> tuple[str, ...]:
        """Once the solver has ended, the files among them that the run itself wrote."""
        return ()


def of_case(
    study: Path, spec: Spec, adapter: Adapter, launch: Launch, point: Point
) -> dict[str, str]:
    facts: dict[str, str] = {}
    programs, scripts = [], []
    for call in calls(launch):
        if not (words := _solver_words(call)):
            continue
        name = Path(words[0]).name
        if _INTERPRETERS.fullmatch(name):
            script = _script(call.folder, words)
            if script:
                scripts.append(call.folder / script)
                words = words[words.index(script) :]
            name = Path(script).name if script else "interpreter"
        programs.append(name := _NUMBER.sub("#", name).replace(" ", "_"))
        facts |= _of_arguments(f"the command of {name}", words[1:], point)
    facts[PROGRAMS] = " ".join(sorted(set(programs)))
    usual = {_label(path, launch.folder): path for path in adapter.inputs(launch)}
    named = {_label(path, launch.folder): path for path in scripts}
    named |= _named_files(study, spec, launch.folder)
    for label, path in (usual | named).items():
        facts |= _of_file(label, path, adapter, point, "" if label in named else LOOSE)
    if listed := [label for label in usual if "/" in label and not label.startswith("..")]:
        facts |= _of_text("the list of input files", " ".join(listed), point, LOOSE)
    return facts


def ranks(launch: Launch) -> int | None:
    counts = (
        call.after(*_RANKS) or ""
        for call in calls(launch)
        if any(tree.LAUNCHERS.fullmatch(Path(word).name) for word in call.words)
    )
    return max((int(count) for count in counts if count.isdigit()), default=None)


def _is_file(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)  # noqa: PTH113


def _script(folder: Path, words: Sequence[str]) -> str | None:
    """What an interpreter runs, unless that is a module or a line of code."""
    first = next((w for w in words[1:] if not w.startswith("-") or w in ("-m", "-c", "-e")), "-")
    return first if _is_file(folder / first) else None


def _solver_words(call: Call) -> Sequence[str]:
    """The call without launchers and redirections; nothing for a shell's own business."""
    words = list(call.words)
    while words and (
        tree.PREFIXES.fullmatch(name := Path(words[0]).name) or tree.LAUNCHERS.fullmatch(name)
    ):
        words.pop(0)
        while words and (words[0].startswith("-") or "=" in words[0] or words[0][:1].isdigit()):
            option = words.pop(0)
            del words[: 2 if option.endswith("mca") else bool(_LAUNCHER_VALUES.fullmatch(option))]
    for index, word in enumerate(words):
        if word.startswith((">", "&>")):
            del words[index - (words[index - 1] in ("1", "2")) :]
            break
    name = Path(words[0]).name or "." if words else "."
    plumbing = any(kind.fullmatch(name) for kind in (tree.SHELLS, tree.FILTERS, _SHELL_WORDS))
    return () if plumbing or _is_shell_script(call.folder / words[0]) else words


def _is_shell_script(path: Path) -> bool:
    """Its own commands follow it among the calls."""
    if not _is_file(path):
        return False
    with path.open("rb") as file:
        return path.suffix == ".sh" or bool(re.match(rb"#!.*sh\b", file.readline(200)))


def _of_arguments(label: str, words: Sequence[str], point: Point) -> dict[str, str]:
    """A number within a word is more likely a run's label than a setting."""
    plain, settings, before = [], [], ""
    for word in (part for whole in words for part in _without_cores(whole).split("=") if part):
        if number(word) is None:
            plain.append(Path(word).name)
        elif not re.search("seed", before, re.IGNORECASE) and not _CORE_OPTIONS.fullmatch(before):
            settings.append(_item(word, point))
            plain.append("#")
        before = word
    plain = [word for word in plain if not _CORE_OPTIONS.fullmatch(word)]
    facts = _of_text(label, " ".join(plain), point, LOOSE)
    return facts | {f"{label}|settings": " ".join(settings)}


def _without_cores(word: str) -> str:
    return "" if "=" in word and _CORE_OPTIONS.fullmatch(word) else word


def _named_files(study: Path, spec: Spec, folder: Path) -> Iterator[tuple[str, Path]]:
    """Those of solver.inputs, from the solver's folder, and of the template, from the study's."""
    template = [study / spec.solver.template] if spec.solver.template else []
    for root in template:
        for path in _files_under([root]):
            yield _label(path, study), path
    for pattern in spec.solver.inputs:
        base, rest = (Path("/"), pattern[1:]) if pattern.startswith("/") else (folder, pattern)
        if not (paths := _files_under(sorted(base.glob(rest)))):
            raise SteerError(f"solver.inputs: no file matches {pattern} in {folder}; mend the name")
        yield from ((_label(path, folder), path) for path in paths)


def _files_under(roots: list[Path]) -> list[Path]:
    files = [p for root in roots for p in (root, *sorted(root.rglob("*"))) if p.is_file()]
    if len(files) > MOST_FILES:
        raise SteerError(f"{roots[0]} and the like are over {MOST_FILES} input files; name fewer")
    return files


def _label(path: Path, folder: Path) -> str:
    return str(path.relative_to(folder)) if path.is_relative_to(folder) else path.name


def _of_file(label: str, path: Path, adapter: Adapter, point: Point, kind: str) -> dict[str, str]:
    if path.stat().st_size > TEXT_BYTES:
        with path.open("rb") as file:
            return {f"{label}{WORDS}": hashlib.file_digest(file, "sha256").hexdigest()[:12]}
    return _of_text(label, adapter.essence(path.read_text(errors="replace")), point, kind)


def _of_text(label: str, text: str, point: Point, kind: str) -> dict[str, str]:
    for choice in (value for value in point.values() if isinstance(value, str)):
        text = re.sub(rf"(?<!\w){re.escape(choice)}(?!\w)", "*", text)
    numbers = [_item(found, point) for found in _NUMBER.findall(text)]
    numbers[MOST_NUMBERS:] = [_digest(numbers[MOST_NUMBERS:])] if numbers[MOST_NUMBERS:] else []
    words = _digest(_NUMBER.sub("#", text).split())
    return {f"{label}{WORDS}": words, f"{label}|numbers{kind}": " ".join(numbers)}


def _item(text: str, point: Point) -> str:
    """A number in one spelling, marked with * if it is a parameter's value, to printed digits."""
    value = number(text) or 0.0
    known = (v for v in map(number, point.values()) if v is not None)
    return f"{'*' * any(abs(value - v) <= 1e-5 * abs(v) for v in known)}{value:.12g}"


def _digest(words: list[str]) -> str:
    return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:12]
