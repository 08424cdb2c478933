"""A model as named arrays, and back. Nothing is pickled."""

import torch

from steer.learning.card import Card
from steer.learning.codec import Codec
from steer.learning.fold import Fold, resolutions
from steer.learning.model import Bands, Model
from steer.learning.score import Scorer
from steer.learning.shelf import Arrays, under
from steer.learning.territory import Territory
from steer.stopping.replay import Ledger
from surrogates.device import CPU
from surrogates.forest import Forest


def to_arrays(model: Model, ledger: Ledger) -> Arrays:
    parts: dict[str, Arrays] = {
        "bands": vars(model.bands),
        "territory": vars(model.territory),
        "ledger": vars(ledger),
    }
    for number, scorer in enumerate(model.scorers):
        parts |= {f"score/{number}/{name}": vars(forest) for name, forest in vars(scorer).items()}
    for number, fold in enumerate(model.folds):
        parts |= {f"fold/{number}/codec/{i}": vars(codec) for i, codec in enumerate(fold.codecs)}
        parts |= {f"fold/{number}/expert/{i}": e.arrays() for i, e in enumerate(fold.experts)}
    return {f"{prefix}/{key}": a for prefix, part in parts.items() for key, a in part.items()}


def from_arrays(card: Card, arrays: Arrays, device: torch.device = CPU) -> Model:
    numbers = sorted({key.partition("/")[0] for key in under("fold", arrays)})
    return Model(
        card,
        [_fold(card, under(f"fold/{number}", arrays), device) for number in numbers],
        [_scorer(under(f"score/{number}", arrays)) for number in range(len(card.goals))],
        Bands(**under("bands", arrays)),
        Territory(**under("territory", arrays)),
    )


def _fold(card: Card, arrays: Arrays, device: torch.device) -> Fold:
    fold = Fold(card, [Codec(**under(f"codec/{i}", arrays)) for i in range(len(resolutions(card)))])
    for number, expert in enumerate(fold.experts):
        expert.restore(under(f"expert/{number}", arrays))
    fold.place(device)
    return fold


def _scorer(arrays: Arrays) -> Scorer:
    return Scorer(Forest(**under("errors", arrays)), Forest(**under("widths", arrays)))
