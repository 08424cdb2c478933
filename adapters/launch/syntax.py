"""Parsing the language of sh and bash. Text with mistakes is read as far as it makes sense."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal


@dataclass(frozen=True)
class Expansion:
    """A part of a word that the shell replaces, such as `$x`, `${x%/*}` or `$(pwd)`."""

    text: str
    quoted: bool
    commands: "Commands" = ()  # those of a command substitution


Word = tuple[str | Expansion, ...]  # without its quotes


@dataclass
class Redirection:
    """An operator such as `2>` or `<<`, with the word after it."""

    descriptor: str
    operator: str
    target: Word
    document: str = ""  # a here-document, which is filled in when the line has ended


@dataclass(frozen=True)
class SimpleCommand:
    """A program with its arguments, or some assignments."""

    words: tuple[Word, ...]
    redirections: tuple[Redirection, ...] = ()


@dataclass(frozen=True)
class Compound:
    """Commands that belong together. Those of a choice are its branches."""

    kind: Literal["group", "subshell", "loop", "choice"]
    commands: "Commands"
    redirections: tuple[Redirection, ...] = ()


@dataclass(frozen=True)
class ForLoop:
    """Commands that run once for each value of a variable."""

    variable: str
    values: tuple[Word, ...]
    commands: "Commands"


@dataclass(frozen=True)
class Function:
    """The definition of a shell function."""

    name: str
    body: "Command"


Command = SimpleCommand | Compound | ForLoop | Function
Commands = tuple[Command, ...]

_WORD_ENDS = r"(?![^\s;&|()<>])"
_BLANKS = re.compile(r"(?:[^\S\n]|\\\n)*(?:#[^\n]*)?")
_KEYWORD = re.compile(rf"(?:[a-z]+|[{{}}!]|\[\[){_WORD_ENDS}|;;&?|;&|[()]")
_FUNCTION = re.compile(r"function\s+([\w.:-]+)(?:\s*\(\s*\))?|([\w.:-]+)[ \t]*\(\s*\)")
_TIMED_BLOCK = re.compile(r"time\s+(?=[({]|(?:for|while|until|if)\s)")
_REDIRECTION = re.compile(r"(\d*)(<<<|<<-?|&>>?|>>|[<>]&|>\||<>|[<>](?!\())")
_VARIABLE = re.compile(r"\$(?:[A-Za-z_]\w*|[\d@*#?$!-])")
_ARRAY = re.compile(r"\w+\+?=(?=\()")
_PLAIN = re.compile(r"[^\s;&|()<>'\"\\$`]+|[$\\]")
_IN_QUOTES = re.compile(r'[^"\\$`]+|[$\\]')
_CASE_ENDS = (";;", ";&", ";;&", "esac")


@lru_cache(64)  # every adapter asks about the same command
def parse(text: str) -> Commands:
    """The commands of a shell line or a script."""
    try:
        return _Parser(text).commands()
    except RecursionError:  # hundreds of open brackets are no script
        return ()


def is_unfinished(line: str) -> bool:
    """Whether a shell would read on, as a quote is open or the line ends in a backslash."""
    unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "", line, flags=re.DOTALL)
    return "'" in unquoted or '"' in unquoted or unquoted.endswith("\\")


class _Parser:
    """Reads by recursive descent. Each method consumes what it is named after."""

    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0
        self._documents: list[Redirection] = []  # whose text begins on the next line

    def commands(self, *closers: str) -> Commands:
        """Reads up to one of the closers, which is left unread."""
        found: list[Command] = []
        while self._next_line() and self._keyword() not in closers:
            start = self._at
            chain = [self._pipeline()]
            while self._take(r"&&|\|\|") and self._next_line():
                chain.append(self._pipeline())
            if self._at == start:  # a separator, or a stray operator
                self._at += 1
            else:
                found += [Compound("subshell", tuple(chain))] if self._take("&") else chain
        return tuple(found)

    def _pipeline(self) -> Command:
        parts = [self._command()]
        while self._take(r"\|(?!\|)&?") and self._next_line():
            parts.append(self._command())
        if len(parts) == 1:
            return parts[0]
        return Compound("group", tuple(Compound("subshell", (part,)) for part in parts))

    def _command(self) -> Command:
        self._take(rf"!{_WORD_ENDS}")
        self._take(_TIMED_BLOCK)
        function = self._take(_FUNCTION)
        if function:
            self._next_line()
            return Function(function[1] or function[2], self._command())
        compound = self._compound()
        if compound is None:
            return self._simple()
        redirections = tuple(iter(self._redirection, None))
        return Compound("group", (compound,), redirections) if redirections else compound

    def _compound(self) -> Command | None:
        match self._keyword():
            case "(" if self._arithmetic():
                return Compound("group", ())
            case "[[":
                self._take(r"(?s).*?(\s\]\]|\Z)")
                return Compound("group", ())
            case "(":
                return Compound("subshell", self._between("(", ")"))
            case "{":
                return Compound("group", self._between("{", "}"))
            case "while" | "until":
                self._take(_KEYWORD)
                return Compound("loop", self.commands("do") + self._between("do", "done"))
            case "for" | "select":
                return self._for()
            case "if":
                return self._if()
            case "case":
                return self._case()
        return None

    def _between(self, opener: str, closer: str) -> Commands:
        self._take(re.escape(opener))
        found = self.commands(closer)
        self._take(re.escape(closer))
        return found

    def _for(self) -> Command:
        self._take(_KEYWORD)
        variable = None if self._arithmetic() else self._take(r"\w+")
        self._next_line()
        values = self._simple().words if self._take(rf"in{_WORD_ENDS}") else ()
        self._take(";")
        self._next_line()
        body = self._between("{", "}") if self._keyword() == "{" else self._between("do", "done")
        return ForLoop(variable[0], values, body) if variable else Compound("loop", body)

    def _if(self) -> Command:
        self._take(_KEYWORD)
        condition = self.commands("then")
        self._take("then")
        chosen = Compound("group", self.commands("elif", "else", "fi"))
        other = self._if() if self._keyword() == "elif" else self._else()
        return Compound("group", (*condition, Compound("choice", (chosen, other))))

    def _else(self) -> Command:
        return Compound("group", self._between("else", "fi"))

    def _case(self) -> Command:
        self._take(_KEYWORD)
        self._word()
        self._next_line()
        self._take("in")
        branches = []
        falls_through = False
        while self._next_line() and not self._take(rf"esac{_WORD_ENDS}"):
            self._take(r"""(?s)(?:"[^"]*"|'[^']*'|\\.|[^)])*\)?""")  # the patterns
            branches.append(Compound("group", self.commands(*_CASE_ENDS)))
            falls_through |= bool(self._take(";;?&"))
            self._take(";;")
        return Compound("group" if falls_through else "choice", tuple(branches))

    def _simple(self) -> SimpleCommand:
        words, redirections = [], []
        while True:
            redirection = self._redirection()
            if redirection:
                redirections.append(redirection)
            elif word := self._word():
                words.append(word)
            else:
                return SimpleCommand(tuple(words), tuple(redirections))

    def _redirection(self) -> Redirection | None:
        operator = self._take(_REDIRECTION)
        if operator is None:
            return None
        redirection = Redirection(operator[1], operator[2], self._word())
        if redirection.operator in ("<<", "<<-"):
            self._documents.append(redirection)
        return redirection

    def _word(self) -> Word:
        array = self._take(_ARRAY)
        if array:
            return (array[0], Expansion("$" + self._brackets("()"), quoted=True))
        if self._match(r"[<>](?=\()"):  # a process substitution
            return (self._substitution(quoted=True),)
        parts: list[str | Expansion] = []
        while True:
            literal = self._match(r"'([^']*)'?|\$'((?:\\.|[^'\\])*)'?|\\(.)")
            if literal:
                parts.append(literal[1] or literal[2] or literal[3] or "")
            elif self._match(r"\\\n"):
                continue
            elif self._match('"'):
                parts += self._quoted()
            elif part := self._expansion(quoted=False) or self._literal(_PLAIN):
                parts.append(part)
            else:
                return tuple(parts)

    def _quoted(self) -> Word:
        parts: list[str | Expansion] = []
        while not self._match(r'"|\Z'):
            escaped = self._match(r'\\(?:([$`"\\])|\n)')
            if escaped:
                parts.append(escaped[1] or "")
            else:
                parts.append(self._expansion(quoted=True) or self._literal(_IN_QUOTES))
        return tuple(parts) or ("",)

    def _expansion(self, quoted: bool) -> Expansion | None:
        backticks = self._match(r"(?s)`((?:\\.|[^`\\])*)`?")
        if backticks:
            line = re.sub(r"\\([$`\\])", r"\1", backticks[1])
            return Expansion(f"$({line})", quoted, _Parser(line).commands())
        if self._match(r"\$(?=\{)"):
            return Expansion("$" + self._brackets("{}"), quoted)
        if self._match(r"\$(?=\()"):
            arithmetic = self._arithmetic()
            return Expansion("$" + arithmetic, quoted) if arithmetic else self._substitution(quoted)
        variable = self._literal(_VARIABLE)
        return Expansion(variable, quoted) if variable else None

    def _substitution(self, quoted: bool) -> Expansion:
        start = self._at
        commands = self._between("(", ")")
        return Expansion("$" + self._text[start : self._at], quoted, commands)

    def _arithmetic(self) -> str:
        """Reads `((...))`, unless that is one subshell at the start of another."""
        self._match(_BLANKS)
        start = self._at
        if self._match(r"\((?=\()") and self._brackets("()") and self._match(r"\)"):
            return self._text[start : self._at]
        self._at = start
        return ""

    def _brackets(self, pair: str) -> str:
        start, depth = self._at, 0
        while self._at < len(self._text):
            depth += (self._text[self._at] == pair[0]) - (self._text[self._at] == pair[1])
            self._at += 1
            if not depth:
                break
        return self._text[start : self._at]

    def _next_line(self) -> bool:
        """Skips line ends, and the here-documents after them. False at the end of the text."""
        while self._take("\n"):
            for redirection in self._documents:
                end = "".join(p if isinstance(p, str) else p.text for p in redirection.target)
                indent = "\t*" if redirection.operator == "<<-" else ""
                document = self._match(rf"(?ms)(.*?)(?:^{indent}{re.escape(end)}\r?$\n?|\Z)")
                redirection.document = document[1] if document else ""
            self._documents = []
        return self._at < len(self._text)

    def _keyword(self) -> str:
        """The next word or bracket if it could be reserved. It is left unread."""
        self._match(_BLANKS)
        found = _KEYWORD.match(self._text, self._at)
        return found[0] if found else ""

    def _take(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        """Matches after any blanks and comment."""
        self._match(_BLANKS)
        return self._match(pattern)

    def _literal(self, pattern: re.Pattern[str]) -> str:
        found = self._match(pattern)
        return found[0] if found else ""

    def _match(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        found = re.compile(pattern).match(self._text, self._at)
        if found:
            self._at = found.end()
        return found
