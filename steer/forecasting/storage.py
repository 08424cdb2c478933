"""A model as named arrays, and back. Nothing is pickled."""

import torch

from steer.forecasting.blended import Bands, Blended
from steer.forecasting.codec import Codec
from steer.forecasting.fold import Fold, resolutions
from steer.forecasting.metadata import ModelMetadata
from steer.forecasting.model import Model
from steer.forecasting.model_store import Arrays, under
from steer.forecasting.score import Scorer
from steer.forecasting.territory import Territory
from steer.forecasting.world.footprint import Footprint
from steer.forecasting.world.model import Factors, WorldModel
from steer.forecasting.world.scenes import design_of
from steer.stopping.replay import CalibrationTable
from surrogates.device import CPU
from surrogates.forest import Forest
from surrogates.world.model import WorldNetwork


def to_arrays(model: Model, ledger: CalibrationTable) -> Arrays:
    parts = {"ledger": vars(ledger), **model.parts()}
    return {f"{prefix}/{key}": a for prefix, part in parts.items() for key, a in part.items()}


def from_arrays(card: ModelMetadata, arrays: Arrays, device: torch.device = CPU) -> Model:
    return (_world if card.world else _blended)(card, arrays, device)


def _world(card: ModelMetadata, arrays: Arrays, device: torch.device) -> WorldModel:
    world = WorldNetwork(design_of(card), device)
    world.restore(under("world", arrays))
    return WorldModel(
        card,
        world,
        Factors(**under("factors", arrays)),
        Territory(**under("territory", arrays)),
        Footprint(**under("footprint", arrays)),
        arrays["usual/mask"],
    )


def _blended(card: ModelMetadata, arrays: Arrays, device: torch.device) -> Blended:
    numbers = sorted({key.partition("/")[0] for key in under("fold", arrays)})
    return Blended(
        card,
        [_fold(card, under(f"fold/{number}", arrays), device) for number in numbers],
        [_scorer(under(f"score/{number}", arrays)) for number in range(len(card.quantities))],
        Bands(**under("bands", arrays)),
        Territory(**under("territory", arrays)),
    )


def _fold(card: ModelMetadata, arrays: Arrays, device: torch.device) -> Fold:
    fold = Fold(card, [Codec(**under(f"codec/{i}", arrays)) for i in range(len(resolutions(card)))])
    for number, expert in enumerate(fold.experts):
        expert.restore(under(f"expert/{number}", arrays))
    fold.place(device)
    return fold


def _scorer(arrays: Arrays) -> Scorer:
    return Scorer(Forest(**under("errors", arrays)), Forest(**under("widths", arrays)))
