"""From bytes, cut anywhere, to chunks of rows in whichever text format they turn out to be."""

import codecs
import io

from adapters import limits
from adapters.formats import BadLine, Chunk, Parser
from adapters.registry import text_formats
from adapters.rows import AdapterError

_UNCLAIMED_LINES = 5_000  # after these, the text can only be a plain table


class Stream:
    """The format is that of the first parser to claim a line. Lines are held until then."""

    def __init__(self, name: str, time_column: str | None, chatter: bool = False) -> None:
        self._name = name
        self._chatter = chatter
        self._candidates = [parser(time_column, chatter) for parser in text_formats()]
        self._parser: Parser | None = None
        self._decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder("utf-8-sig")("replace"), translate=True
        )
        self._held: list[str] = []
        self._seen: list[str] = []  # the held lines that are not blank, stripped
        self._partial = ""
        self._skip_line = False
        self._line_count = 0

    def feed(self, data: bytes) -> list[Chunk]:
        if not self._chatter and b"\0" in data:
            raise AdapterError(f"{self._name}: it is not UTF-8 text; save it as CSV in UTF-8")
        return self._parse(self._lines(self._decoder.decode(data)))

    def close(self, finished: bool) -> list[Chunk]:
        """Ends the text. Only a finished plain table may lack its last newline."""
        chunks = self._parse(self._lines(self._decoder.decode(b"", final=True)))
        parser = self._parser or self._candidates[-1]
        last = [self._partial] if finished and not parser.needs_last_newline else []
        return chunks + self._run(parser, self._held + last, final=True)

    def forget(self) -> None:
        """What was fed so far was an earlier run's, and so is the line that it broke off in."""
        self._parse(self._lines(self._decoder.decode(b"", final=True)))
        self._skip_line = bool(self._partial)
        if self._parser:
            self._parser.forget()

    def _lines(self, text: str) -> list[str]:
        lines = (self._partial + text).split("\n")
        if len(self._partial) + len(text) > limits.LINE_LENGTH:
            self._check_lengths(lines)
        self._partial = lines.pop()
        self._line_count += len(lines)
        if self._skip_line and lines:
            lines[0], self._skip_line = "", False
        return lines

    def _check_lengths(self, lines: list[str]) -> None:
        longest = max(lines, key=len)
        if len(longest) > limits.LINE_LENGTH:
            raise AdapterError(
                f"{self._name}, line {self._line_count + lines.index(longest) + 1}: it is longer "
                f"than the limit of {limits.LINE_LENGTH:,} characters; write one row to a line"
            )

    def _parse(self, lines: list[str]) -> list[Chunk]:
        if self._parser is None:
            self._held += lines
            self._parser = self._recognise(lines)
            if self._parser is None:
                return []
            lines, self._held, self._seen = self._held, [], []
        return self._run(self._parser, lines)

    def _recognise(self, lines: list[str]) -> Parser | None:
        for line in filter(str.strip, lines):
            for parser in self._candidates:
                try:
                    if parser.claims(line.strip(" "), self._seen):
                        return parser
                except BadLine:
                    return parser  # which will meet the fault again, and know its line
            self._seen.append(line.strip(" "))
            if len(self._seen) > _UNCLAIMED_LINES:
                return self._candidates[-1]
        return None

    def _run(self, parser: Parser, lines: list[str], final: bool = False) -> list[Chunk]:
        try:
            return parser.parse(lines, final)
        except BadLine as fault:
            raise AdapterError(f"{self._name}, line {parser.line_number}: {fault}") from None
