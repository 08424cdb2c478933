"""Text put into a shell's line so that it stays text, whatever quotes are around it."""

import re
import shlex
from collections.abc import Sequence

from steer.errors import SteerError

HOLE = "\0"  # where a text goes; no shell line has one

# Each of these has a line read twice, or by rules of its own.
_REREAD = re.compile(
    r"\b(eval|ssh|trap|let|su|declare|typeset|local)\b|sh\s+(-\S+\s+)*-\w*c\b"
    r"|`|<<|\$[(\[']|\$\{[^}]*\0|\(\(|\[\[|\w\[[^\]]*\0"
)
_TOKEN = re.compile(r"\\.|\$\0|.", re.DOTALL)
_COMMENT = re.compile(r"(?<![^\s;&|(])#[^\n]*")


def plain(text: str) -> bool:
    """Whether a shell takes the text as it is, so that it needs no quotes."""
    return bool(re.fullmatch(r"[\w@%+=:,./-]+", text))


def filled(line: str, texts: Sequence[str]) -> str:
    """The line with the next of the texts in each hole, quoted so that it stays as it is."""
    if not texts:
        return line
    quotes = _quotes_at_holes(line)
    if _REREAD.search(line) or len(quotes) != len(texts) or not "".join(texts).isprintable():
        raise SteerError(
            f"the value {texts[0]!r} could be taken for shell code here; use only letters, digits "
            "and _@%+=:,./- in it, or pass it as a plain argument"
        )
    first, *rest = line.split(HOLE)
    # Each open quote is closed before the text, and opened again after it.
    words = (quote + shlex.quote(text) + quote for quote, text in zip(quotes, texts, strict=True))
    return first + "".join(word + after for word, after in zip(words, rest, strict=True))


def _quotes_at_holes(line: str) -> list[str]:
    """The quote that is open at each hole. A hole after a backslash or a $ is left out."""
    found: list[str] = []
    quote, at = "", 0
    while at < len(line):
        comment = None if quote else _COMMENT.match(line, at)
        if comment:
            found += [""] * comment[0].count(HOLE)
            at = comment.end()
            continue
        token = line[at] if quote == "'" else next(_TOKEN.finditer(line, at))[0]
        at += len(token)
        if token == HOLE:
            found.append(quote)
        elif token in ("'", '"') and quote in ("", token):
            quote = "" if quote else token
    return found
