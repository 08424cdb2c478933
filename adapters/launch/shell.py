"""What is known of a shell's variables, and the words that result from them."""

import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from adapters.launch.call import Call, Launch
from adapters.launch.names import REPEATING, RUNS_NOTHING, SHELL_FIRST_LINE, SHELLS, SOURCING
from adapters.launch.syntax import (
    Command,
    Commands,
    Compound,
    Expansion,
    ForLoop,
    Function,
    Redirection,
    SimpleCommand,
    Word,
    parse,
)

_VARIABLE_USE = re.compile(r"\$(?:(\w+)|\{(\w+)(?:\[0\])?(?:(%%?|##?|:?[-=?])(.*))?\})", re.DOTALL)
_KNOWN_CALLS: ContextVar[dict[Launch, list[Call]]] = ContextVar("known calls")
_ALL_ARGUMENTS = ("$@", "$*", "${@}", "${*}")
_BLANKS_OR_UNKNOWN = re.compile(r"(\s+)|\$\([^)]*\)+|\$\{[^}]*\}|\S")


_DECLARING = ("export", "local", "declare", "typeset", "readonly")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_DEEPEST = 8  # scripts and functions within each other
_MOST_TURNS = 8  # how many of a `for` loop's last values are followed
_MOST_COMMANDS = 20_000  # after which no further script, function or turn of a loop is followed
_SCRIPT_BYTES = 1 << 18


@dataclass
class ShellVariables:
    """The values that a shell's own text gives. The environment is not among them."""

    arguments: list[str]  # from $0 on
    values: dict[str, str] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)

    def words(self, word: Word, substitute: Callable[[Expansion], str]) -> list[str]:
        """The words that one written word becomes. Only unquoted values are split at blanks."""
        if len(word) == 1 and isinstance(word[0], Expansion) and word[0].text in _ALL_ARGUMENTS:
            return self.arguments[1:]
        words: list[str | None] = [None]  # None until the word has a part, even an empty one
        for part in word:
            text = self.text((part,), substitute)
            if isinstance(part, str) or part.quoted:
                words[-1] = (words[-1] or "") + text
                continue
            for piece in _BLANKS_OR_UNKNOWN.finditer(text):
                if piece[1]:
                    words.append(None)
                else:
                    words[-1] = (words[-1] or "") + piece[0]
        return [word for word in words if word is not None]

    def text(self, word: Word, substitute: Callable[[Expansion], str]) -> str:
        """The word as one string, as in an assignment. `substitute` works out each `$(...)`."""
        text = ""
        for part in word:
            if isinstance(part, str):
                text += part
            elif part.commands:
                text += substitute(part)
            else:
                text += self._expanded(part)
        return text

    def _expanded(self, expansion: Expansion) -> str:
        if expansion.text in _ALL_ARGUMENTS:
            return " ".join(self.arguments[1:])
        use = _VARIABLE_USE.fullmatch(expansion.text)
        if use is None:
            return expansion.text
        name, operator, operand = use[1] or use[2], use[3], (use[4] or "").strip("\"'")
        value = self.values.get(name)
        if re.fullmatch(r"[0-9]{1,3}", name):
            value = self.arguments[int(name)] if int(name) < len(self.arguments) else ""
        if value is None:
            return expansion.text
        if operator is None or operator[-1] == "?":
            return value
        if operator[-1] in "-=":
            return value or operand
        return expansion.text if "$" in value + operand else _trimmed(value, operator, operand)


def _trimmed(value: str, operator: str, pattern: str) -> str:
    """`%` removes the shortest matching end and `#` the shortest start; doubled, the longest."""
    cuts = range(len(value) + 1)
    if operator[0] == "%":
        rests = [value[:cut] for cut in cuts if fnmatchcase(value[cut:], pattern)]
    else:
        rests = [value[cut:] for cut in cuts if fnmatchcase(value[:cut], pattern)]
    removes_longest = operator in ("%%", "##")
    choose = min if removes_longest else max
    return choose(rests, key=len, default=value)


def calls(launch: Launch) -> list[Call]:
    """Every simple command of the launch, in the order written. Nothing is run."""
    known = _KNOWN_CALLS.get({})
    if launch not in known:
        known[launch] = _read_calls(launch)
    return list(known[launch])


@contextlib.contextmanager
def scripts_unchanged() -> Iterator[None]:
    """Within this, `calls` reads each launch and its scripts only once."""
    token = _KNOWN_CALLS.set(_KNOWN_CALLS.get({}))
    try:
        yield
    finally:
        _KNOWN_CALLS.reset(token)


def _read_calls(launch: Launch) -> list[Call]:
    reader = _Reader(launch.folder)
    if launch.command:
        with contextlib.suppress(RecursionError):
            reader.program(launch.command, (), _Shell(".", ShellVariables([])), _Context())
    return reader.found


def shell_line(words: Sequence[str]) -> int | None:
    """Which word is the line of a `sh -c`."""
    shell = next((i for i, word in enumerate(words) if Path(word).name in SHELLS), len(words))
    flags = (
        i for i in range(shell + 1, len(words) - 1) if re.fullmatch(r"-[a-z]*c[a-z]*", words[i])
    )
    return next((i + 1 for i in flags), None)


@dataclass
class _Shell:
    """What a shell process remembers from one command to the next."""

    folder: str  # from the launch's folder
    variables: ShellVariables
    functions: dict[str, Command] = field(default_factory=dict)
    pushed: tuple[str, ...] = ()  # the folders of `pushd`
    previous: str = "."  # the folder of `cd -`

    def subshell(self) -> "_Shell":
        own = self.variables
        variables = ShellVariables(own.arguments, dict(own.values), set(own.exported))
        return replace(self, variables=variables, functions=dict(self.functions))

    def child(self, arguments: Sequence[str]) -> "_Shell":
        """A new shell, which has only the exported variables."""
        own = self.variables
        values = {name: value for name, value in own.values.items() if name in own.exported}
        return _Shell(self.folder, ShellVariables(list(arguments), values, set(values)))


@dataclass(frozen=True)
class _Context:
    """What a command takes from those around it. `Call` describes the fields."""

    depth: int = 0
    output: Path | None = None
    looped: bool = False
    functions: tuple[str, ...] = ()
    branches: tuple[tuple[int, int], ...] = ()
    within: tuple[tuple[str, ...], ...] = ()


class _Reader:
    """Goes through commands as a shell would, but into every branch, and collects the calls."""

    def __init__(self, start: Path) -> None:
        self.found: list[Call] = []
        self._start = start
        self._choices = itertools.count()
        self._commands_left = _MOST_COMMANDS

    def program(
        self, words: Sequence[str], redirections: Sequence[str], shell: _Shell, context: _Context
    ) -> None:
        """Notes a call, and follows it if it runs a function, a shell line or a script."""
        folder = self._start / shell.folder
        context = replace(context, looped=context.looped or words[0] in REPEATING)
        call = Call(
            folder,
            (*words, *redirections),
            output=context.output,
            looped=context.looped,
            functions=context.functions,
            branches=context.branches,
            within=context.within,
            omp_threads=shell.variables.values.get("OMP_NUM_THREADS", ""),
        )
        inner = replace(context, depth=context.depth + 1)
        at_a_limit = context.depth >= _DEEPEST or self._commands_left < 0
        if at_a_limit or RUNS_NOTHING.fullmatch(words[0]):
            self.found.append(call)
        elif words[0] in shell.functions:
            self.found.append(replace(call, expanded=True))
            inner = replace(inner, functions=(*context.functions, words[0]))
            self._run_with_arguments((shell.functions[words[0]],), words[1:], shell, inner)
        elif words[0] == "eval":
            self._run(parse(" ".join(words[1:])), shell, inner)
        elif (line := shell_line(words)) is not None:
            inner = replace(inner, within=(*context.within, tuple(words[:line])))
            self._run(parse(words[line]), shell.child(words[line + 1 :] or words[:1]), inner)
        elif script := _script_among(words, folder):
            self.found.append(replace(call, expanded=True))
            text, from_script_on = script
            inner = replace(inner, within=(*context.within, tuple(words[: -len(from_script_on)])))
            self._script(text, from_script_on, words[0] in SOURCING, shell, inner)
        else:
            self.found.append(call)

    def _script(
        self, text: str, words: Sequence[str], sourced: bool, shell: _Shell, context: _Context
    ) -> None:
        shell = shell if sourced else shell.child(words)
        values = shell.variables.values
        outer = values.get("BASH_SOURCE", "")
        values["BASH_SOURCE"] = words[0]
        self._run_with_arguments(
            parse(text), words[1:] or shell.variables.arguments[1:], shell, context
        )
        values["BASH_SOURCE"] = outer

    def _run_with_arguments(
        self, commands: Commands, arguments: Sequence[str], shell: _Shell, context: _Context
    ) -> None:
        """Runs commands in the same shell, with arguments of their own."""
        outer = shell.variables.arguments
        shell.variables.arguments = [*outer[:1], *arguments]
        self._run(commands, shell, context)
        shell.variables.arguments = outer

    def _run(self, commands: Commands, shell: _Shell, context: _Context) -> None:
        for command in commands:
            self._commands_left -= 1
            match command:
                case SimpleCommand():
                    self._simple(command, shell, context)
                case Function(name, body):
                    shell.functions[name] = body
                case ForLoop():
                    self._for(command, shell, context)
                case Compound("choice", branches):
                    self._choice(branches, shell, context)
                case Compound("subshell", inner):
                    self._run(inner, shell.subshell(), context)
                case Compound("loop", inner):
                    self._run(inner, shell, replace(context, looped=True))
                case Compound(_, inner, redirections):
                    _, redirected = self._redirect(redirections, shell, context)
                    self._run(inner, shell, redirected)

    def _for(self, loop: ForLoop, shell: _Shell, context: _Context) -> None:
        values = self._words(loop.values, shell, context) or [f"${loop.variable}"]
        turns = _MOST_TURNS if self._commands_left > 0 else 1
        for value in values[-turns:]:
            is_pattern = re.search(r"[*?{]", value)
            shell.variables.values[loop.variable] = f"${loop.variable}" if is_pattern else value
            self._run(loop.commands, shell, replace(context, looped=True))

    def _choice(self, branches: Commands, shell: _Shell, context: _Context) -> None:
        """Each branch starts in the same folder. The last that leaves it decides what follows."""
        choice = next(self._choices)
        before = after = shell.folder
        for number, branch in enumerate(branches):
            shell.folder = before
            inside = replace(context, branches=(*context.branches, (choice, number)))
            self._run((branch,), shell, inside)
            if shell.folder != before and not _exits(branch):
                after = shell.folder
        shell.folder = after

    def _simple(self, command: SimpleCommand, shell: _Shell, context: _Context) -> None:
        written = list(command.words)
        keyword = written[0][0] if written and written[0][0] in _DECLARING else None
        if keyword:
            written.pop(0)
        assignments = list(written if keyword else itertools.takewhile(_assigns, written))
        words = self._words(written[len(assignments) :], shell, context)
        if words and assignments and words[0] not in shell.functions:
            shell = shell.subshell()  # the values are for this program alone
        for assignment in assignments:
            name, assigns, value = self._text(assignment, shell, context).partition("=")
            if assigns:
                shell.variables.values[name] = value
            if words or keyword == "export":
                shell.variables.exported.add(name)
        redirections, context = self._redirect(command.redirections, shell, context)
        if not words or self._built_in(words, shell):
            return
        self.program(words, redirections, shell, context)
        reads_commands = Path(words[-1]).name in SHELLS or words[0] in SHELLS
        if reads_commands and context.depth < _DEEPEST:
            documents = "".join(redirection.document for redirection in command.redirections)
            self._run(parse(documents), shell.subshell(), replace(context, depth=context.depth + 1))

    def _built_in(self, words: Sequence[str], shell: _Shell) -> bool:
        """Carries out a command that only changes the shell. False for any other."""
        operands = [word for word in words[1:] if word == "-" or not word.startswith("-")]
        variables = shell.variables
        match words[0]:
            case "cd":
                self._change_folder(operands[0] if operands else "~", shell)
            case "pushd":
                shell.pushed = (*shell.pushed, shell.folder)
                self._change_folder(operands[0] if operands else ".", shell)
            case "popd" if shell.pushed:
                shell.folder, shell.pushed = shell.pushed[-1], shell.pushed[:-1]
            case "shift":
                count = int(operands[0]) if operands and re.fullmatch(r"\d\d?", operands[0]) else 1
                variables.arguments = variables.arguments[:1] + variables.arguments[1 + count :]
            case "read" | "unset":
                for name in operands:
                    variables.values.pop(name, None)
            case _:
                return False
        return True

    def _change_folder(self, target: str, shell: _Shell) -> None:
        """Stays where it is if the target cannot be worked out, even with the environment."""
        if target in ("-", "$OLDPWD"):
            shell.folder, shell.previous = shell.previous, shell.folder
            return
        target = os.path.expanduser(os.path.expandvars(target))  # noqa: PTH111
        folder = os.path.normpath(Path(shell.folder, target))
        shell.previous = shell.folder
        if not re.search(r"[$*?]", target) and not os.path.isfile(self._start / folder):  # noqa: PTH113
            is_within = Path(folder).is_relative_to(self._start.absolute())
            shell.folder = os.path.relpath(folder, self._start) if is_within else folder

    def _redirect(
        self, redirections: Sequence[Redirection], shell: _Shell, context: _Context
    ) -> tuple[list[str], _Context]:
        """The redirections as words, and the context with any new standard output."""
        words = []
        for redirection in redirections:
            descriptor, operator = redirection.descriptor, redirection.operator
            target = self._text(redirection.target, shell, context)
            words += [descriptor, operator, target] if descriptor else [operator, target]
            to_descriptor = operator == ">&" and re.fullmatch(r"\d+|-", target)
            if descriptor in ("", "1") and operator[0] != "<" and not to_descriptor:
                context = replace(context, output=self._start / shell.folder / target)
        return words, context

    def _words(self, written: Sequence[Word], shell: _Shell, context: _Context) -> list[str]:
        shell.variables.values["PWD"] = self._whole_path(shell.folder)
        substitute = partial(self._substitute, shell, context)
        return [word for each in written for word in shell.variables.words(each, substitute)]

    def _text(self, word: Word, shell: _Shell, context: _Context) -> str:
        return shell.variables.text(word, partial(self._substitute, shell, context))

    def _substitute(self, shell: _Shell, context: _Context, expansion: Expansion) -> str:
        """Follows `$(...)`, and gives what it prints if that is a path which can be worked out."""
        subshell, count = shell.subshell(), len(self.found)
        self._run(expansion.commands, subshell, replace(context, output=None))
        last = self.found[-1].words if len(self.found) > count else ()
        is_piped = "|" in expansion.text.replace("||", "")
        match [word for word in last if not word.startswith("-")]:
            case _ if is_piped or any("$" in word for word in last):
                return expansion.text
            case ["pwd"]:
                return self._whole_path(subshell.folder)
            case ["dirname", path]:
                return str(Path(path).parent)
            case ["realpath" | "readlink", path]:
                return os.path.realpath(self._start / subshell.folder / path)
        return expansion.text

    def _whole_path(self, folder: str) -> str:
        return str((self._start / folder).absolute())


def _assigns(word: Word) -> bool:
    return isinstance(word[0], str) and bool(_ASSIGNMENT.match(word[0]))


def _exits(branch: Command) -> bool:
    """Whether a branch ends in `exit`."""
    match branch:
        case Compound("group", (*_, SimpleCommand((("exit",), *_)))):
            return True
    return False


def _script_among(words: Sequence[str], folder: Path) -> tuple[str, Sequence[str]] | None:
    """The text of the first word that is a shell script, and the words from that one on."""
    for i, word in enumerate(words):
        by_shell = any(Path(before).name in SHELLS for before in words[:i])
        sourced = i == 1 and words[0] in SOURCING
        path = folder / word
        with contextlib.suppress(OSError):
            if not path.is_file() or path.stat().st_size > _SCRIPT_BYTES:
                continue
            text = path.read_text(errors="replace")
            is_script = by_shell or sourced or path.suffix == ".sh" or SHELL_FIRST_LINE.match(text)
            if is_script and "\0" not in text:
                return text, words[i:]
    return None
