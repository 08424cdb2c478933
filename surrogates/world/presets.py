"""The networks' sizes, and the ways to train them. Any size goes with any recipe."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class GeneratorBlock:
    """One residual block of the generator."""

    width: int
    temporal: bool = False  # its kernels span three frames, not one
    doubles_time: bool = False
    doubles_space: bool = False


@dataclass(frozen=True)
class Size:
    """How large the networks are, and how much they are trained."""

    side: int  # of stage 1's frames, at most
    blocks: tuple[GeneratorBlock, ...]
    style: int  # the length of a frame's style vector
    filters: tuple[int, ...]  # the lengths of the noise's low-pass filters, in frames
    context: int  # coarse frames that stage 2 sees on either side
    refiner: tuple[tuple[int, ...], ...]  # stage 2's widths at the coarse scale, at twice it, ...
    discriminator: tuple[int, ...]  # the widths of both discriminators' blocks
    discriminator_head: int  # the width of their last layers
    window: int  # frames of a sample
    clip: int  # the same, where a discriminator judges it
    batch: int
    steps: tuple[int, int]  # of each stage
    members: int  # of the ensemble behind a forecast
    # Of stage 1, at most. With more, a network learns its runs by heart: it forecasts new
    # ones worse, and its members agree too well.
    steps_per_run: int | None = None

    def for_runs(self, count: int) -> "Size":
        """With no more steps than suit so many training runs."""
        first, second = self.steps
        return replace(self, steps=(min(first, (self.steps_per_run or first) * count), second))


def _log_spaced(count: int) -> tuple[int, ...]:
    """Odd lengths of filters, from 3 frames to about 400."""
    return tuple(int(length) // 2 * 2 + 1 for length in np.geomspace(3, 400, count).round())


SIZES = {
    "cpu": Size(
        side=32,
        blocks=(
            GeneratorBlock(48, temporal=True),
            GeneratorBlock(32, doubles_space=True),
            GeneratorBlock(16, doubles_space=True),
        ),
        style=64,
        filters=(1, 5, 17, 65),
        context=1,
        refiner=((32, 32, 32),),
        discriminator=(16, 24, 32, 48),
        discriminator_head=64,
        window=2,
        clip=8,
        batch=6,
        steps=(8_000, 1_500),
        members=4,
        steps_per_run=60,
    ),
    "gpu": Size(
        side=64,
        blocks=(
            GeneratorBlock(192, temporal=True),
            GeneratorBlock(192, temporal=True, doubles_time=True),
            GeneratorBlock(128, doubles_space=True),
            GeneratorBlock(64, doubles_space=True),
            GeneratorBlock(32, doubles_space=True),
        ),
        style=256,
        filters=(1, 3, 5, 9, 17, 33, 65, 129),
        context=4,
        refiner=((96, 96, 96, 96), (48, 48)),
        discriminator=(32, 64, 128, 256),
        discriminator_head=256,
        window=8,
        clip=16,
        batch=16,
        steps=(40_000, 5_000),
        members=16,
        steps_per_run=40,
    ),
    "paper": Size(
        side=64,
        blocks=(
            GeneratorBlock(512, temporal=True),
            GeneratorBlock(512, temporal=True, doubles_time=True),
            GeneratorBlock(512, temporal=True, doubles_time=True, doubles_space=True),
            GeneratorBlock(512, temporal=True, doubles_time=True),
            GeneratorBlock(512, temporal=True, doubles_time=True, doubles_space=True),
            GeneratorBlock(256, temporal=True, doubles_time=True),
            GeneratorBlock(128, doubles_space=True),
            GeneratorBlock(128),
            GeneratorBlock(64, doubles_space=True),
            GeneratorBlock(64),
        ),
        style=1024,
        filters=_log_spaced(128),
        context=4,
        refiner=((512,) * 6, (256,) * 4, (128,) * 4),
        discriminator=(64, 128, 256, 512),
        discriminator_head=1024,
        window=128,
        clip=128,
        batch=8,
        steps=(700_000, 300_000),
        members=16,
    ),
}


@dataclass(frozen=True)
class Recipe:
    """A way to train the networks: the losses, and the optimiser's settings."""

    sees_prefix: bool  # and the time; without this, stage 1 has only the point and the mask
    fidelity: float  # the weight of the loss against the true frames
    adversarial: float  # the weight of the discriminator's loss
    rate: float = 0.003  # Adam's
    muon_rate: float = 0.0  # if it is not 0, the hidden layers' instead
    betas: tuple[float, float] = (0.9, 0.99)
    weight_decay: float = 0.03
    annealed: bool = True  # the rate falls as a cosine, and gradients are clipped
    equalised: bool = False  # each layer's rate is divided by the root of its fan-in
    average_decay: float = 0.995  # of the weights' moving average
    average_ramp: int = 1_000  # steps until it has that decay
    stretch: float = 1.0  # samples are played up to this much faster or slower


RECIPES = {
    "ensemble": Recipe(sees_prefix=True, fidelity=1.0, adversarial=0.0, muon_rate=0.015),
    "paper": Recipe(
        sees_prefix=False,
        fidelity=0.0,
        adversarial=1.0,
        betas=(0.0, 0.99),
        weight_decay=0.0,
        annealed=False,
        equalised=True,
        average_decay=0.99985,
        average_ramp=25_000,
        stretch=2.0,
    ),
}
# An optional last phase of stage 1.
SHARPENING = Recipe(sees_prefix=True, fidelity=1.0, adversarial=0.02, rate=0.0003)
