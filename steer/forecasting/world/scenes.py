"""A study's runs and options in the world model's terms."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from adapters import AdapterError, solvers
from steer.errors import SteerError
from steer.forecasting.examples import GriddedRun
from steer.forecasting.metadata import ModelMetadata
from steer.forecasting.world.setting import Reflection, Setting
from steer.series import Array, Point
from surrogates.world.model import Design
from surrogates.world.presets import RECIPES, SIZES
from surrogates.world.scene import Mirror, Scene


def setting_of(card: ModelMetadata) -> Setting:
    assert card.world
    return card.world


def image_shape(card: ModelMetadata) -> tuple[int, ...]:
    return next(iter(card.shapes.values()))


def design_of(card: ModelMetadata) -> Design:
    setting, names = setting_of(card), [quantity.name for quantity in card.quantities]
    size = SIZES[setting.size]
    if setting.steps:
        size = replace(
            size, steps=(setting.steps, setting.steps * size.steps[1] // size.steps[0] + 1)
        )
    return Design(
        size,
        RECIPES[setting.recipe],
        image_shape(card),
        channels=len(names),
        coordinates=sum(len(axis.choices) or 1 for axis in card.axes),
        times=len(card.grid.shares),
        mirror=mirror_of(card, setting.mirror) if setting.mirror else None,
        solid_loss=tuple(map(names.index, setting.solid_loss)),
        sharpen=setting.sharpen,
    )


def mirror_of(card: ModelMetadata, reflection: Reflection) -> Mirror:
    slopes, shifts = [], []
    for axis in card.axes:
        about = reflection.about.get(axis.name)
        count = len(axis.choices) or 1
        slopes += [1.0 if about is None else -1.0] * count
        shifts += [0.0 if about is None else 2 * axis.coordinates(about)[0]] * count
    signs = [-1.0 if quantity.name in reflection.negate else 1.0 for quantity in card.quantities]
    return Mirror(reflection.axis, np.array(signs), np.array(slopes), np.array(shifts))


def scene_of(card: ModelMetadata, run: GriddedRun, mask: Array | None = None) -> Scene:
    """With all the frames that the run has. `mask` stands in if it has none of its own."""
    shape, mask = image_shape(card), mask if run.mask is None else run.mask
    if mask is not None and mask.shape != shape:
        raise SteerError(
            f"the mask has the shape {mask.shape}, and the study's images {shape}; "
            "give it on the same grid"
        )
    given = (setting_of(card).ambient.get(quantity.name, 0.0) for quantity in card.quantities)
    ambient = [float(run.point[one] if isinstance(one, str) else one) for one in given]
    frames = np.stack(run.signals[: len(card.quantities)], -1).reshape(
        -1, *shape, len(card.quantities)
    )
    solid = np.zeros(shape, bool) if mask is None else mask != 0
    return Scene(run.coordinates, np.array(ambient), solid, frames)


def bundled_solids(solver: str, point: Point, shape: tuple[int, ...]) -> NDArray[np.bool_] | None:
    """Those of a bundled solver, with its defaults for what the point leaves out."""
    loaded = solvers.load(solver)
    settings = {n: v for n, v in point.items() if n in loaded.defaults and not isinstance(v, str)}
    try:
        return loaded.mask({**settings, "cells": shape[0]})
    except AdapterError as error:
        raise SteerError(str(error)) from None
