"""Which of a solver's columns an engineer is likely to want, as far as their names tell."""

import re
from collections.abc import Collection, Mapping
from enum import IntEnum, auto

from adapters.cells import is_counter


class Interest(IntEnum):
    """What a column is to the user, from the most wanted kind to the least."""

    ANSWER = auto()  # what such runs are usually made for, as a drag coefficient is
    MONITOR = auto()  # a probe, an average, or anything else that the user had written
    DETAIL = auto()  # a part of another column, or one that the solver writes unasked
    RESIDUAL = auto()  # how well the equations are solved
    BOOKKEEPING = auto()  # counts of iterations, step sizes and wall times; never a result


# A regular expression for each kind's whole names. The first that matches counts.
Interests = Mapping[Interest, str]

_UNIT = r"(?:\s*[(\[].*[)\]]|[_ /]+(?:m?s|sec|seconds|[kmg]b))?"
_GENERAL: Interests = {
    Interest.BOOKKEEPING: (
        rf"dt{_UNIT}|(?i:(?:"
        r"(?:.*[-_ ]|n|num)?(?:iter|iteration)s?(?:[-_ ].*)?"
        r"|(?:.*[-_ ])?(?:wall|cpu|clock|run|elapsed|exec|execution|solve|delta)[-_ ]?time"
        r"|wall[-_ ]?clock.*|cpu|elapsed|timestamp|(?:time[-_ ]?)?step[-_ ]?size"
        r"|(?:\w+[-_ ])?(?:cfl|courant)(?:[-_ ]\w+)?|memory|index|row|unnamed: \d+"
        rf"){_UNIT})"
    ),
    Interest.RESIDUAL: r"(?i:.*(?:residual|imbalance).*|(?:.*[-_ ])?resid(?:[-_ ].*)?|continuity)",
}
_USUAL_ANSWERS: Interests = {
    Interest.ANSWER: rf"(?i:(?:c_?[dl]|drag|lift|temperature|pressure|density|potential){_UNIT})"
}
_NARROW_TABLE = 8  # columns at most; someone chose each of them, so none is preferred


def interest_by_name(column: str, columns: Collection[str], known: Interests) -> Interest:
    """By the names that one solver is `known` to write, or else by what is usual in any table.

    The column is one of `columns`, and may be spelt with its file, as in `force.dat:total_x`.
    """
    if is_counter(column):
        return Interest.BOOKKEEPING
    usual = _USUAL_ANSWERS if len(columns) > _NARROW_TABLE else {}
    for interest, pattern in (*known.items(), *_GENERAL.items(), *usual.items()):
        if re.fullmatch(f"(?:.*:)?(?:{pattern})", column):
            return interest
    return Interest.MONITOR
