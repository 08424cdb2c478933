"""The world model's forecast at one checkpoint, before any calibration."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from torch.nn.functional import adaptive_avg_pool2d

from steer.forecasting.metadata import ModelMetadata
from steer.series import Array, flat
from steer.stopping import measures, tolerances
from surrogates.world.layers import enlarged
from surrogates.world.model import WorldNetwork
from surrogates.world.scene import Scene

_PATCHES = 4  # along a side; their means tell whether a run is like the known ones
_LEAST_DOUBT = 1e-3  # in tolerances; members may agree exactly


@dataclass(frozen=True)
class Drawing:
    mean: Array  # time, y, x, quantity
    spread: Array  # the same axes; only its shape means anything
    doubt: Array  # quantity: the error, in tolerances, if the members were the truth


def drawn(
    world: WorldNetwork, card: ModelMetadata, scene: Scene, times: Array, length: int
) -> Drawing:
    """From the scene's first `length` frames and no others. `times` are all of the grid's."""
    scene = replace(scene, frames=scene.frames[:length])
    members = world.members(scene, world.design.size.members, paired=True)
    mean = members.mean(0)
    whole = np.concatenate([world.coarsened(scene.frames), mean])
    doubt = [
        measures.error(
            quantity,
            times,
            flat(whole[..., number]),
            length,
            times[length:],
            members[..., number].reshape(*members.shape[:2], -1),
        ).mean()
        / tolerances.for_run(quantity, times, flat(whole[..., number])).tolerance
        for number, quantity in enumerate(card.quantities)
    ]
    spread = _spread(world, np.abs(members - mean).mean(0))
    return Drawing(world.refined(scene, mean), spread, np.array(doubt) + _LEAST_DOUBT)


def _spread(world: WorldNetwork, deviation: Array) -> Array:
    """Smoothed and given a floor, since a few members miss much of what can happen."""
    relative = (deviation / world.scale.numpy()).astype(np.float32)
    for axis, size in enumerate((9, 3, 3)):
        relative = uniform_filter1d(relative, size, axis, mode="nearest")
    relative = relative + relative.mean((1, 2), keepdims=True) + 1e-6
    fine = enlarged(torch.from_numpy(relative), world.canvas.factor)
    return np.asarray(world.canvas.cropped(fine).numpy() * world.scale.numpy())


def whereabouts(world: WorldNetwork, scene: Scene) -> Array:
    """A run in the territory's coordinates: time, feature. NaN after its last frame."""
    frames = np.full((world.design.times, _PATCHES**2 * world.design.channels), np.nan)
    if len(scene.frames):
        pooled = adaptive_avg_pool2d(world.scaled(scene).movedim(-1, 1), _PATCHES)
        frames[: len(scene.frames)] = pooled.flatten(1).numpy()
    return frames
