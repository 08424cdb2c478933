"""The names that a line of text would give to the cells of a row, alone or in a stack of lines."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, takewhile

from adapters.cells import number, time_among
from adapters.tables.declaration import KEYWORD
from adapters.tables.dialect import BLANKS, is_numeral, split, trimmed
from adapters.tables.lines import Cells, Line, Word

_OTHER_MARKERS = (";", "@", "*", "$", "&")  # of a header; they may begin a row as well
_SLACK = 2  # characters by which a word may miss the cell that it stands over
WIDE_GAP = r"\s{2,}|\t"
_BETWEEN_WORDS = re.compile(r"[\s,;|]+")
_PHRASE = re.compile(r"\S+(?: \S+)*")
_END_OF_NAME = r"(?<=[)\]\d]) (?=[A-Z])"  # after its unit or number, as in `T (K) Flux (W)`
RULE = re.compile(r"[-=_+*~|:,;<>\s]*")  # a line that only rules text off
_BASE_UNIT = r"[kMGcmµunpf]?(?:[msgKCNWJVAh]|Pa|Hz|mol|bar|rad|eV)\^?-?\d?"
_BARE_UNIT = re.compile(rf"%|°.*|deg\w*|sec|(?:1/)?{_BASE_UNIT}(?:[-/*.]{_BASE_UNIT})*")
_MARKED_UNIT = re.compile(r"[(\[].*[)\]]|-*")  # in brackets, or dashes for none
TIME_UNIT = re.compile(r"[(\[].*[)\]]|[munpfµ]?s|sec|seconds|min|h|-+", re.IGNORECASE)
_SENTENCE = re.compile(
    r"(?i:\b(?:of|the|is|are|from|for|by|with|and|vs|versus) \w|\w (?:in|on|at|to) \w{4})"
)


def names_over(line: Line, row: Cells) -> tuple[str, ...]:
    """The line's names if it could be the row's header, and otherwise none."""
    is_between_blanks = row.delimiter == BLANKS or row.delimiter not in line.text
    if is_between_blanks and is_sentence(line, row):
        return ()
    names = next((names for names in splits(line, row) if row.fit(len(names))), None)
    if names is None or (len(names) < 2 and len(row.texts) > 1):
        return ()
    if is_between_blanks and row.delimiter != BLANKS and time_among(names) is None:
        return ()
    if any(map(is_numeral, names)):
        # Columns may be named by a number, as probes are; but `step 10` is not a header.
        is_name = is_numeral if line.is_comment else str.isdigit
        numbered = not is_between_blanks or (len(names) > 2 and all(map(is_name, names[1:])))
        return tuple(names) if numbered and time_among(names[:1]) else ()
    return tuple(names)


def may_hold_names(line: Line) -> bool:
    """Whether it is mostly words, or else has a time before columns that are named by numbers."""
    text = line.unmarked.strip()
    if RULE.fullmatch(text) or KEYWORD.match(text):
        return False
    words = list(filter(None, _BETWEEN_WORDS.split(text)))
    numbers = sum(word[-1].isdigit() and number(word) is not None for word in words)
    return 2 * numbers <= len(words) or time_among(words[:1]) is not None


def splits(line: Line, row: Cells) -> Iterator[list[str]]:
    """The ways to part a line into names. Only one that gives a name for each cell is used."""
    text = line.unmarked.strip(" ")
    if row.delimiter != BLANKS and row.delimiter in text:
        yield trimmed(split(text, row.delimiter))
        return
    if row.delimiter != BLANKS and not line.is_comment:
        return
    text = text.strip()
    words = [name.rstrip(",") for name in split(text, BLANKS)]
    yield words
    if words and words[0] in _OTHER_MARKERS:
        yield words[1:]
    yield re.split(WIDE_GAP, text)
    if len(line.text) == len(row.line):
        yield _cut_at_ends(line.unmarked, row.places)
    yield re.split(f"{WIDE_GAP}|{_END_OF_NAME}", text)
    if line.is_comment and not re.search(WIDE_GAP, text):
        yield [name.strip() for name in text.split(",")]


def _cut_at_ends(text: str, cells: Sequence[Word]) -> list[str]:
    """The names of a line that is set flush right with the cells, or else none."""
    ends = [cell.end for cell in cells]
    word_ends = {word.end() for word in re.finditer(r"\S+", text)}
    if len(ends) < 2 or not word_ends.issuperset(ends) or max(word_ends) != ends[-1]:
        return []
    return [text[start:end].strip() for start, end in zip([0, *ends], ends, strict=False)]


def is_sentence(line: Line, row: Cells) -> bool:
    """Whether it is a title or a setting, such as `Forces on the wing` or `Version: 6.1`."""
    words = line.unmarked.split()
    if len(words) > 1 and 0 in row.words:  # rows may be tagged, as `ENERGY:` under `ETITLE:`
        words = words[1:]
    is_setting = any(
        word.endswith((":", "=")) or word.startswith("=") or '="' in word for word in words[:2]
    )
    is_banner = any(len(word) > 2 and RULE.fullmatch(word) for word in words)
    text = line.unmarked.strip()
    is_phrase = _SENTENCE.search(text) and not re.search(rf'{WIDE_GAP}|"', text)
    is_quoted = text.startswith('"')
    return bool((is_setting and not is_quoted) or is_banner or is_phrase)


def words_over(line: Line, row: Cells) -> list[str]:
    """The words that stand over each cell, if the line is set out in the row's columns."""
    text = line.unmarked
    if not re.search(r"\S\s{2,}\S", text) or not row.places:
        return []
    if not may_hold_names(line) or is_sentence(line, row):
        return []

    starts, ends = [cell.start for cell in row.places], [cell.end for cell in row.places]

    def under(word: re.Match[str]) -> range:
        def within(slack: int) -> range:
            first = bisect_right(ends, word.start() - slack)
            return range(first, bisect_left(starts, word.end() + slack))

        return within(0) or within(_SLACK)

    over: list[list[str]] = [[] for _ in row.places]
    for phrase in _PHRASE.finditer(text):
        if phrase.start() > row.places[-1].end:  # over columns that the row leaves empty
            break
        is_one_name = len(under(phrase)) == 1
        for word in [phrase] if is_one_name else re.compile(r"\S+").finditer(text, *phrase.span()):
            columns = under(word)
            if len(columns) != 1 or is_numeral(word[0]):
                return []
            over[columns[0]].append(word[0])
    return [" ".join(words) for words in over] if any(over) else []


def with_stacked(
    names: Sequence[str], time: int | None, line: Line, others: Iterable[Line], row: Cells
) -> list[str]:
    """A line's names, with the words that stand over and under them. `time` is that column.

    Units, and cells between delimiters, are added only to tell equal names apart.
    """
    alike = {other.number: other for other in others if other.is_comment == line.is_comment}

    def neighbours(step: int) -> list[Sequence[str]]:
        numbers = takewhile(alike.__contains__, count(line.number + step, step))
        return list(takewhile(bool, (_stacked(alike[n], row, len(names)) for n in numbers)))

    def is_part_of_name(words: Sequence[str]) -> bool:
        has_time_unit = time is not None and TIME_UNIT.fullmatch(words[time])
        return row.delimiter == BLANKS and not has_time_unit and not are_units(words)

    stack = [*reversed(neighbours(-1)), names, *neighbours(1)]
    short = _joined([words for words in stack if words is names or is_part_of_name(words)])
    pairs = list(zip(short, _joined(stack), strict=True))
    spellings = Counter(name for name, _ in set(pairs))
    return [whole if name and spellings[name] > 1 else name for name, whole in pairs]


def _stacked(line: Line, row: Cells, width: int) -> list[str]:
    """What a line beside the header says of each column; nothing if it is another kind of line."""
    if row.delimiter == BLANKS:
        return words_over(line, row)
    words = split(line.unmarked.strip(" "), row.delimiter)
    return words[:width] if len(words) >= width and any(words[1:width]) else []


def _joined(stack: Sequence[Sequence[str]]) -> list[str]:
    columns = zip(*stack, strict=True)
    return [" ".join(dict.fromkeys(filter(None, words))) for words in columns]


def are_units(cells: Sequence[str], bare: bool = True) -> bool:
    """Whether they are all units in brackets, dashes or, if `bare`, units such as `kg/s`.

    In a table that people type, a bare `A` or `m` may as well be a name or a choice.
    """
    return all(
        _MARKED_UNIT.fullmatch(cell) or (bare and _BARE_UNIT.fullmatch(cell)) for cell in cells
    )


def told_apart(names: Sequence[str]) -> tuple[str, ...]:
    """Two columns named T become T#1 and T#2, so that neither is taken for the other."""
    repeated, seen = repeats(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name}#{seen[name]}" if name in repeated else name)
    return tuple(numbered)


def repeats(names: Sequence[str]) -> set[str]:
    """The names that come more than once."""
    return {name for name, count in Counter(names).items() if name and count > 1}
