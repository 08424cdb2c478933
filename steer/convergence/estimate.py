"""What a procedure makes of one quantity's values on several grids."""

from typing import Literal, Self

import msgspec

Kind = Literal["monotone", "oscillatory", "divergent", "converged"]
Method = Literal["richardson", "least squares", "learned"]

# Roache's factors of safety: where the order is observed and plausible, and where it is not.
SAFETY = 1.25
WIDE_SAFETY = 3.0


class Estimate(msgspec.Struct, frozen=True, kw_only=True):
    kind: Kind
    method: Method = "richardson"
    order: float | None = None
    limit: float | None = None  # None if divergent
    uncertainty: float | None = None  # limit ± this, in the quantity's unit
    gci: float | None = None  # a share of the finest grid's value; None if that is zero
    notes: tuple[str, ...] = ()

    def noting(self, *notes: str) -> Self:
        return msgspec.structs.replace(self, notes=(*self.notes, *notes))


class Unfit(ValueError):
    """Grids that no procedure can use. The caller adds where they came from."""


def share(amount: float, value: float) -> float | None:
    return amount / abs(value) if abs(value) > 1e-100 * amount else None
