"""How long the world model takes for 256 frames. Run: python benchmarks/world_speed.py

On a GPU it times the `gpu` and `paper` sizes, and on a CPU the `cpu` size. Weights do not bear on
speed, so they are untrained. Frames stay on the device.
"""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch

from surrogates.device import half_precision, pick
from surrogates.world.conditions import RECENT, Conditions
from surrogates.world.model import Design, WorldNetwork
from surrogates.world.presets import RECIPES, SIZES

FRAMES, CHANNELS, COORDINATES, REPEATS = 256, 4, 2, 5
AT_ONCE = 32  # frames of stage 2


def seconds(job: Callable[[], object], device: torch.device) -> float:
    """The median, after a first call that warms up. On a CPU it is CPU time."""
    clock = time.process_time if device.type == "cpu" else time.perf_counter
    found = []
    for _ in range(REPEATS + 1):
        began = clock()
        job()
        getattr(torch, device.type).synchronize()
        found.append(clock() - began)
    return statistics.median(found[1:])


@torch.inference_mode()
def timed(size: str, side: int, device: torch.device) -> None:
    world = WorldNetwork(
        Design(SIZES[size], RECIPES["ensemble"], (side, side), CHANNELS, COORDINATES, FRAMES),
        device,
    )
    geometry = world.padding.geometry(np.zeros((side, side), bool))
    recent = torch.randn(RECENT, *world.padding.coarse, CHANNELS)
    one = Conditions.of(torch.zeros(COORDINATES), geometry, recent, RECENT)
    conditions = one.to(device)
    first = torch.tensor([RECENT], device=device)
    mask = torch.zeros(1, side, side, 1, device=device)
    context = world.refiner.context

    def coarse() -> torch.Tensor:
        noise = torch.randn(1, 1, *world.generator.noise_shape(FRAMES), device=device)
        return world.generator(conditions, first, FRAMES, noise).members[0]

    def fine() -> list[torch.Tensor]:
        frames = coarse()[:, torch.arange(-context, FRAMES + context).clamp(0, FRAMES - 1)]
        parts = (frames[:, at : at + AT_ONCE + 2 * context] for at in range(0, FRAMES, AT_ONCE))
        return [world.refiner(part, mask) for part in parts]

    with half_precision(device):
        precision = "bfloat16" if torch.is_autocast_enabled(device.type) else "float32"
        for cells, job in ((world.padding.coarse[0], coarse), (side, fine)):
            taken = 1000 * seconds(job, device)
            print(
                f"size {size}, {device}, {precision}: {FRAMES} frames of {cells}² in {taken:.1f} ms"
            )


def main(device: torch.device) -> None:
    sides = {"cpu": 64} if device.type == "cpu" else {"gpu": 256, "paper": 256}  # by size
    for size, side in sides.items():
        timed(size, side, device)


if __name__ == "__main__":
    main(pick("auto"))
