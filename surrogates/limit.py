"""Results at a step of zero, learned from runs that are scattered over parameters and steps.

A Gaussian process with the known form of a discretisation error built in:

    y(x, h) = limit(x) + sum over steps of h^p (coefficient(x) + h rest(x, h)) + noise

The limit, coefficient and rest are smooth and unknown, and p maximises the likelihood. Whatever
the data, the forecast approaches its limit at the order p. Part of the noise grows with h: a
mesher rounds the step that it is given to a whole number of cells.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from surrogates.base import Array

# Each setting's start and bounds. Sizes are relative to the limit's spread.
_SHARED = {"noise": (1e-3, 3e-7, 10.0), "stretch": (1.0, 0.1, 10.0)}
_BY_PARAMETER = {"length": (1.0, 0.03, 100.0)}
_BY_STEP = {
    "size": (0.03, 1e-9, 1e3),
    "rest": (0.3, 1e-3, 3.0),
    "rest_length": (1.0, 0.2, 5.0),
    "roughness": (1e-3, 1e-9, 10.0),
    "growth": (2.0, 0.5, 8.0),
}
LOWEST_ORDER = 0.25  # runs that fit a lower one diverge, as far as anyone can tell
_CONVERGING, _ANY = (LOWEST_ORDER, 8.0), (-2.0, 8.0)
_EVIDENCE = 8.0  # in log likelihood, before a step is said to have an effect or to diverge
_ORDER_DOUBT = 0.5  # the spread of the order, before the data narrow it
_DEVIATIONS = 3.0

Settings = Mapping[str, Tensor]


@dataclass(frozen=True)
class Places:
    points: Array  # run, parameter; from 0 to 1
    steps: Array  # run, step; as shares of the coarsest


@dataclass(frozen=True)
class Limit:
    settings: Settings
    loss: float  # negative log likelihood, for each column of values

    @property
    def orders(self) -> list[float | None]:
        """None for a step whose effect does not stand out of the noise."""
        pairs = zip(self.settings["order"].tolist(), self.settings["size"].tolist(), strict=True)
        return [order if size else None for order, size in pairs]

    def forecast(self, known: Places, values: Array, wanted: Places) -> tuple[Array, Array]:
        """The mean and the half-width of its band, both as wanted place, column."""
        centre, scale = values.mean(0), _scale(values)
        targets = torch.tensor((values - centre) / scale)
        mean, _ = _posterior(self.settings, known, targets, wanted, doubting=False)
        other, spread = _posterior(self.settings, known, targets, wanted, doubting=True)
        band = _DEVIATIONS * spread + (other - mean).abs()
        return centre + scale * mean.numpy(), scale * band.numpy()


def fit(known: Places, values: Array) -> Limit:
    """values: run, column. The columns share their settings, and each has its own scale."""
    fits = [_optimised(_start(known, order), known, values) for order in (2.0, 1.0)]
    best = min(fits, key=lambda found: found.loss)
    # Without the rest, which at an order near zero would pass for a first-order error.
    start = {**_start(known, -0.5), "rest": torch.zeros_like(best.settings["rest"])}
    diverging = _optimised(start, known, values, fixed=("rest",), orders=_ANY)
    best = diverging if best.loss - diverging.loss > _EVIDENCE else best
    for step in range(known.steps.shape[1]):
        # With no size, the first order is what the band allows to hide in the noise.
        order, size = best.settings["order"].clone(), best.settings["size"].clone()
        order[step], size[step] = 1.0, 0.0
        without = {**best.settings, "order": order, "size": size}
        plain = _optimised(without, known, values, fixed=("order", "size", "rest"))
        best = best if plain.loss - best.loss > _EVIDENCE else plain
    return best


def refit(like: Limit, known: Places, values: Array) -> Limit:
    """For other values of the same runs, whose errors are of the same orders."""
    start = {**_start(known, 1.0), "order": like.settings["order"]}
    return _optimised(start, known, values, fixed=("order",))


def _start(known: Places, order: float) -> Settings:
    counts = (1, known.points.shape[1], known.steps.shape[1])
    settings = {
        name: torch.full((count,), start, dtype=torch.float64)
        for group, count in zip((_SHARED, _BY_PARAMETER, _BY_STEP), counts, strict=True)
        for name, (start, _, _) in group.items()
    }
    return {**settings, "order": torch.full((counts[2],), order, dtype=torch.float64)}


def _optimised(
    start: Settings,
    known: Places,
    values: Array,
    fixed: tuple[str, ...] = (),
    orders: tuple[float, float] = _CONVERGING,
) -> Limit:
    """L-BFGS over the order and the logarithms of the other settings."""
    targets = torch.tensor((values - values.mean(0)) / _scale(values))
    free = [name for name in start if name not in fixed]
    ranges = {n: np.log(r[1:]) for n, r in (_SHARED | _BY_PARAMETER | _BY_STEP).items()}

    def unpacked(vector: Tensor) -> Settings:
        parts = zip(free, torch.split(vector, [len(start[name]) for name in free]), strict=True)
        return {**start, **{n: part if n == "order" else part.exp() for n, part in parts}}

    def objective(numbers: Array) -> tuple[float, Array]:
        vector = torch.tensor(numbers, requires_grad=True)
        loss = _loss(unpacked(vector), known, targets) / len(targets)
        return loss.item(), torch.autograd.grad(loss, vector)[0].numpy()

    first = torch.cat([start[n] if n == "order" else start[n].log() for n in free]).numpy()
    bounds = [ranges.get(name, orders) for name in free for _ in start[name]]
    options = {"maxfun": 120, "ftol": 1e-6, "maxls": 8}
    found = minimize(objective, first, jac=True, bounds=bounds, options=options)
    return Limit(unpacked(torch.tensor(found.x)), float(found.fun) * len(targets))


def _scale(values: Array) -> Array:
    return np.asarray(np.maximum(values.std(0), np.finfo(float).tiny))


def _loss(settings: Settings, known: Places, targets: Tensor) -> Tensor:
    """With each column's variance at its most likely value."""
    root = _root(settings, known, doubting=False)
    whitened = torch.linalg.solve_triangular(root, targets, upper=False)
    variances = whitened.square().mean(0).clamp(min=1e-300)
    loss: Tensor = root.diagonal().log().sum() + len(targets) / 2 * variances.log().mean()
    return loss


def _posterior(
    settings: Settings, known: Places, targets: Tensor, wanted: Places, doubting: bool
) -> tuple[Tensor, Tensor]:
    root = _root(settings, known, doubting)
    across = _covariance(settings, known, wanted, doubting)
    weights = torch.linalg.solve_triangular(root, across, upper=False)
    whitened = torch.linalg.solve_triangular(root, targets, upper=False)
    left = _covariance(settings, wanted, wanted, doubting).diagonal() - weights.square().sum(0)
    # What the fit took for noise at every step may be detail of the limit that it missed.
    left = left.clamp(min=0) + settings["noise"] ** 2
    # Each run's error when it is left out, over what the process expects (Rasmussen, eq. 5.12).
    inverse = torch.cholesky_inverse(root)
    missed = (inverse @ targets).square() / inverse.diagonal()[:, None]
    variances = torch.maximum(whitened.square().mean(0), missed.mean(0))
    return weights.T @ whitened, (left[:, None] * variances).sqrt()


def _root(settings: Settings, known: Places, doubting: bool) -> Tensor:
    """Cholesky's factor of the runs' covariance."""
    rough = settings["roughness"] * torch.tensor(known.steps) ** settings["growth"]
    smooth = _covariance(settings, known, known, doubting)
    rounding = len(smooth) * math.ulp(1.0) * smooth.diagonal()
    noise = settings["noise"] ** 2 + rough.square().sum(1) + rounding
    root: Tensor = torch.linalg.cholesky(smooth + noise.diag())
    return root


def _covariance(settings: Settings, these: Places, those: Places, doubting: bool) -> Tensor:
    """`doubting` does not take the fitted order and size of the error as certain."""
    x, y = (torch.tensor(places.points) / settings["length"] for places in (these, those))
    apart = torch.cdist(x, y, compute_mode="donot_use_mm_for_euclid_dist") ** 2  # to the last digit
    total, coefficient = 1 + (-apart / 2).exp(), (-apart / 2 / settings["stretch"] ** 2).exp()
    for step, order in enumerate(settings["order"]):
        h, k = torch.tensor(these.steps[:, step, None]), torch.tensor(those.steps[None, :, step])
        powers = h**order * k**order
        near = (-(((h - k) / settings["rest_length"][step]) ** 2) / 2).exp()
        shape = 1 + settings["rest"][step] ** 2 * (h * k) * near
        if doubting:  # the derivative of h^p in p is h^p log h
            shape = shape + _ORDER_DOUBT**2 * h.clamp(min=1e-300).log() * k.clamp(min=1e-300).log()
            total = total + powers
        total = total + settings["size"][step] ** 2 * powers * coefficient * shape
    return total
