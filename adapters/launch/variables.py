"""What is known of a shell's variables, and the words that result from them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from adapters.launch.syntax import Expansion, Word

_USE = re.compile(r"\$(?:(\w+)|\{(\w+)(?:\[0\])?(?:(%%?|##?|:?[-=?])(.*))?\})", re.DOTALL)
_ALL_ARGUMENTS = ("$@", "$*", "${@}", "${*}")
_BLANKS_OR_UNKNOWN = re.compile(r"(\s+)|\$\([^)]*\)+|\$\{[^}]*\}|\S")


@dataclass
class Variables:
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
        """The word as one string, as in an assignment."""
        return "".join(
            part if isinstance(part, str) else substitute(part) if part.commands else self._of(part)
            for part in word
        )

    def _of(self, expansion: Expansion) -> str:
        if expansion.text in _ALL_ARGUMENTS:
            return " ".join(self.arguments[1:])
        use = _USE.fullmatch(expansion.text)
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
    return (min if len(operator) == 2 else max)(rests, key=len, default=value)
