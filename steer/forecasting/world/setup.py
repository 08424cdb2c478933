"""A study's runs and options in the world model's terms, and which studies can have one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from adapters import AdapterError, solvers
from steer.errors import SteerError
from steer.forecasting.dataset import Dataset, TrainingRun
from steer.forecasting.gridded import GriddedRun
from steer.series import Array, Point
from steer.stopping.problem import Problem
from steer.study.spec import WorldOptions
from surrogates.world.model import Design
from surrogates.world.presets import RECIPES, SIZES
from surrogates.world.scene import Mirror, Scene

CHECKPOINTS = 20  # each costs an ensemble for every calibration run
RUNS_FOR_A_LARGE_MODEL = 100  # with fewer the small one is as good, and its forecasts need no GPU
SIDES = range(4, 513)  # cells along either side of an image


def why_unsuited(shapes: Mapping[str, tuple[int, ...]]) -> str:
    """Why quantities of these shapes cannot have a world model."""
    (first, usual), *_ = shapes.items()
    for name, shape in shapes.items():
        if len(shape) != 2:
            return f"{name} is not an image"
        if shape != usual:
            return f"{name} has {_cells(shape)} and {first} {_cells(usual)}"
        if not all(side in SIDES for side in shape):
            return f"{name} has {_cells(shape)}, and a side must have {SIDES[0]} to {SIDES[-1]}"
    return ""


def _cells(shape: tuple[int, ...]) -> str:
    return f"{' x '.join(map(str, shape))} cells"


@dataclass(frozen=True)
class Reflection:
    """A mirror symmetry of the case, as study.yaml states it."""

    axis: int  # 0 for y, 1 for x
    negate: tuple[str, ...]  # quantities
    about: dict[str, float]  # the value of a parameter that lies in the mirror


@dataclass(frozen=True)
class WorldSettings:
    """The options that a world model was built with."""

    size: str
    recipe: str = "ensemble"
    steps: int | None = None
    sharpen: bool = False
    mirror: Reflection | None = None
    ambient: dict[str, float | str] = field(default_factory=dict)  # a number, or a parameter
    solid_loss: tuple[str, ...] = ()
    # Where a run's solids come from if it names none: all runs' one mask, or a bundled solver.
    one_geometry: bool = False
    solver: str = ""


@dataclass(frozen=True)
class WorldSetup:
    """A problem with a world model's settings: gives the network's design, and runs as scenes."""

    problem: Problem
    settings: WorldSettings

    @classmethod
    def of(cls, dataset: Dataset, options: WorldOptions, device: torch.device) -> Self:
        problem, runs = dataset.problem, dataset.runs
        unsuited = "" if runs[0].fields else why_unsuited(problem.shapes)
        if unsuited:
            raise SteerError(
                f"`surrogate: world` needs images of one size, and {unsuited}; "
                "change the quantities, or use `surrogate: auto`"
            )
        mirror = None
        if options.mirror:
            given = options.mirror
            mirror = Reflection("yx".index(given.axis), given.negate, given.about)
        one_geometry = all(_same_solids(run.mask, runs[0].mask) for run in runs)
        gains_from_size = device.type == "cuda" and len(runs) >= RUNS_FOR_A_LARGE_MODEL
        settings = WorldSettings(
            size=options.size or ("gpu" if gains_from_size else "cpu"),
            recipe=options.recipe,
            steps=options.steps,
            sharpen=options.sharpen,
            mirror=mirror,
            ambient=options.ambient,
            solid_loss=options.solid_loss,
            one_geometry=one_geometry,
            solver="" if one_geometry else _solver_of(runs, _image_shape(problem)),
        )
        return cls(replace(problem, grid=replace(problem.grid, checkpoints=CHECKPOINTS)), settings)

    @property
    def shape(self) -> tuple[int, ...]:
        return _image_shape(self.problem)

    @cached_property
    def channels(self) -> dict[str, range]:
        """Each quantity's. A vector has one for each component: right, up, and maybe across."""
        found, count = {}, 0
        for quantity in self.problem.quantities:
            first, count = count, count + math.prod(self.problem.shapes[quantity.name][2:])
            found[quantity.name] = range(first, count)
        return found

    def named(self, frames: Array) -> dict[str, Array]:
        """From ..., y, x, channel to each quantity's values in its own shape."""
        return {
            name: frames[..., own.start : own.stop].reshape(
                *frames.shape[:-1], *self.problem.shapes[name][2:]
            )
            for name, own in self.channels.items()
        }

    def by_channel(self, by_quantity: ArrayLike) -> Array:
        return np.repeat(np.asarray(by_quantity, float), list(map(len, self.channels.values())))

    @cached_property
    def design(self) -> Design:
        settings, channels = self.settings, self.channels
        size = SIZES[settings.size]
        if settings.steps:
            second_stage = settings.steps * size.steps[1] // size.steps[0] + 1
            size = replace(size, steps=(settings.steps, second_stage), steps_per_run=None)
        return Design(
            size,
            RECIPES[settings.recipe],
            self.shape,
            channels=sum(map(len, channels.values())),
            coordinates=self.problem.coordinate_count,
            times=len(self.problem.grid.shares),
            mirror=self._mirror(settings.mirror) if settings.mirror else None,
            solid_loss=tuple(one for name in settings.solid_loss for one in channels[name]),
            sharpen=settings.sharpen,
        )

    def _mirror(self, reflection: Reflection) -> Mirror:
        slopes, shifts = [], []
        for scale in self.problem.scales:
            about = reflection.about.get(scale.name)
            slopes += [1.0 if about is None else -1.0] * scale.size
            shifts += [0.0 if about is None else 2 * scale.centred(about)[0]] * scale.size
        signs = []
        for name, own in self.channels.items():
            if len(own) == 1:
                signs.append(-1.0 if name in reflection.negate else 1.0)
            else:  # a vector turns with the image
                signs += [-1.0 if n == 1 - reflection.axis else 1.0 for n in range(len(own))]
        return Mirror(reflection.axis, np.array(signs), np.array(slopes), np.array(shifts))

    def scene(self, run: GriddedRun) -> Scene:
        """With all the frames that the run has. Without a mask it has no solids."""
        quantities, shape = self.problem.quantities, self.shape
        if run.mask is not None and run.mask.shape != shape:
            raise SteerError(
                f"the mask has the shape {run.mask.shape}, and the study's images {shape}; "
                "give it on the same grid"
            )
        given = (self.settings.ambient.get(quantity.name, 0.0) for quantity in quantities)
        ambient = [float(run.point[one] if isinstance(one, str) else one) for one in given]
        curves = zip(run.curves, self.channels.values(), strict=False)
        frames = np.concatenate([one.reshape(-1, *shape, len(own)) for one, own in curves], -1)
        solid = np.zeros(shape, bool) if run.mask is None else run.mask != 0
        return Scene(run.coordinates, self.by_channel(ambient), solid, frames)

    def bundled_solids(self, point: Point) -> Array:
        """The geometry of a run that names none, in a study whose runs differ in theirs."""
        if not self.settings.solver:
            raise SteerError(
                "the study's runs differ in their solids, so a forecast needs this run's "
                "geometry; give a file that has it, or pass mask= in Python"
            )
        try:
            return np.asarray(solvers.solids(self.settings.solver, point, self.shape), float)
        except AdapterError as error:
            raise SteerError(str(error)) from None


def _image_shape(problem: Problem) -> tuple[int, ...]:
    return next(iter(problem.shapes.values()))[:2]


def _solver_of(runs: Sequence[TrainingRun], shape: tuple[int, ...]) -> str:
    """The bundled solver that gives every run's solids, cell for cell, if there is one."""

    def gives(solver: str, run: TrainingRun) -> bool:
        try:
            return _same_solids(np.asarray(solvers.solids(solver, run.point, shape)), run.mask)
        except AdapterError:
            return False

    return next((name for name in solvers.with_solids() if all(gives(name, r) for r in runs)), "")


def _same_solids(one: Array | None, other: Array | None) -> bool:
    if one is None or other is None:
        return not any(mask.any() for mask in (one, other) if mask is not None)
    return np.array_equal(one, other)
