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

# Each setting's start, lowest and highest value. Sizes are relative to the limit's own variation.
_SHARED = {
    "noise": (1e-3, 3e-7, 10.0),  # at any step
    "stretch": (1.0, 0.1, 10.0),  # the coefficient's length scales, over the limit's
}
_BY_PARAMETER = {"length": (1.0, 0.03, 100.0)}  # the limit's length scale
_BY_STEP = {
    "size": (0.03, 1e-9, 1e3),  # of the coefficient
    "rest": (0.3, 1e-3, 3.0),  # the rest's size, over the coefficient's
    "rest_length": (1.0, 0.2, 5.0),  # the rest's length scale in h
    "roughness": (1e-3, 1e-9, 10.0),  # further noise, at the coarsest step
    "growth": (2.0, 0.5, 8.0),  # the power of h in that noise
}
LOWEST_ORDER = 0.25  # runs that fit a lower one diverge, as far as anyone can tell
_CONVERGING_ORDERS = (LOWEST_ORDER, 8.0)
_ANY_ORDERS = (-2.0, 8.0)
_CONVERGING_STARTS, _DIVERGING_START = (2.0, 1.0), -0.5  # orders
_EVIDENCE = 8.0  # in log likelihood, before a step is said to have an effect or to diverge
_ORDER_DEVIATION = 0.5  # the order's standard deviation, before the data narrow it
_DEVIATIONS = 3.0  # in a band's half-width
_NEARLY_ZERO = 1e-300  # keeps a logarithm finite

Settings = Mapping[str, Tensor]


@dataclass(frozen=True)
class LimitInputs:
    """The parameters and steps of some runs, whether they were simulated or are wanted."""

    points: Array  # run, parameter; from 0 to 1
    steps: Array  # run, step; as shares of the coarsest


@dataclass(frozen=True)
class LimitFit:
    """The settings of the Gaussian process that fit some runs best."""

    settings: Settings
    loss: float  # negative log likelihood, for each column of values

    @property
    def orders(self) -> list[float | None]:
        """None for a step whose effect does not stand out of the noise."""
        pairs = zip(self.settings["order"].tolist(), self.settings["size"].tolist(), strict=True)
        return [order if size else None for order, size in pairs]

    def forecast(
        self, known: LimitInputs, values: Array, wanted: LimitInputs
    ) -> tuple[Array, Array]:
        """The mean and its band, both as wanted run, column. `values` are as known run, column."""
        centre, scale = values.mean(0), _scale(values)
        targets = torch.tensor((values - centre) / scale)
        mean, _ = _posterior(self.settings, known, targets, wanted, uncertain_error=False)
        other, spread = _posterior(self.settings, known, targets, wanted, uncertain_error=True)
        band = _DEVIATIONS * spread + (other - mean).abs()
        return centre + scale * mean.numpy(), scale * band.numpy()


def fit(known: LimitInputs, values: Array) -> LimitFit:
    """Fit `values` (run, column). The columns share their settings, and each has its own scale."""
    fits = [_optimise(_start(known, order), known, values) for order in _CONVERGING_STARTS]
    best = min(fits, key=lambda found: found.loss)
    # Without the rest, which at an order near zero would pass for a first-order error.
    start = {**_start(known, _DIVERGING_START), "rest": torch.zeros_like(best.settings["rest"])}
    diverging = _optimise(start, known, values, fixed=("rest",), orders=_ANY_ORDERS)
    best = diverging if best.loss - diverging.loss > _EVIDENCE else best
    for step in range(known.steps.shape[1]):
        # With no size, the first order is what the band allows to hide in the noise.
        order, size = best.settings["order"].clone(), best.settings["size"].clone()
        order[step], size[step] = 1.0, 0.0
        without = {**best.settings, "order": order, "size": size}
        plain = _optimise(without, known, values, fixed=("order", "size", "rest"))
        best = best if plain.loss - best.loss > _EVIDENCE else plain
    return best


def refit(like: LimitFit, known: LimitInputs, values: Array) -> LimitFit:
    """Fit other values of the same runs, whose errors are of the same orders."""
    start = {**_start(known, 1.0), "order": like.settings["order"]}
    return _optimise(start, known, values, fixed=("order",))


def _start(known: LimitInputs, order: float) -> Settings:
    counts = (1, known.points.shape[1], known.steps.shape[1])
    settings = {
        name: torch.full((count,), start, dtype=torch.float64)
        for group, count in zip((_SHARED, _BY_PARAMETER, _BY_STEP), counts, strict=True)
        for name, (start, _, _) in group.items()
    }
    return {**settings, "order": torch.full((counts[2],), order, dtype=torch.float64)}


def _optimise(
    start: Settings,
    known: LimitInputs,
    values: Array,
    fixed: tuple[str, ...] = (),
    orders: tuple[float, float] = _CONVERGING_ORDERS,
) -> LimitFit:
    """L-BFGS over the order and the logarithms of the other settings."""
    targets = torch.tensor((values - values.mean(0)) / _scale(values))
    free = [name for name in start if name not in fixed]
    every_setting = _SHARED | _BY_PARAMETER | _BY_STEP
    ranges = {name: np.log([low, high]) for name, (_, low, high) in every_setting.items()}

    def unpacked(vector: Tensor) -> Settings:
        parts = zip(free, torch.split(vector, [len(start[name]) for name in free]), strict=True)
        changed = {name: part if name == "order" else part.exp() for name, part in parts}
        return {**start, **changed}

    def objective(numbers: Array) -> tuple[float, Array]:
        vector = torch.tensor(numbers, requires_grad=True)
        loss = _loss(unpacked(vector), known, targets) / len(targets)
        return loss.item(), torch.autograd.grad(loss, vector)[0].numpy()

    packed = [start[name] if name == "order" else start[name].log() for name in free]
    first = torch.cat(packed).numpy()
    bounds = [ranges.get(name, orders) for name in free for _ in start[name]]
    options = {"maxfun": 120, "ftol": 1e-6, "maxls": 8}
    found = minimize(objective, first, jac=True, bounds=bounds, options=options)
    return LimitFit(unpacked(torch.tensor(found.x)), float(found.fun) * len(targets))


def _scale(values: Array) -> Array:
    return np.asarray(np.maximum(values.std(0), np.finfo(float).tiny))


def _loss(settings: Settings, known: LimitInputs, targets: Tensor) -> Tensor:
    """The negative log likelihood, with each column's variance at its most likely value."""
    root = _cholesky(settings, known, uncertain_error=False)
    whitened = torch.linalg.solve_triangular(root, targets, upper=False)
    variances = whitened.square().mean(0).clamp(min=_NEARLY_ZERO)
    loss: Tensor = root.diagonal().log().sum() + len(targets) / 2 * variances.log().mean()
    return loss


def _posterior(
    settings: Settings,
    known: LimitInputs,
    targets: Tensor,
    wanted: LimitInputs,
    uncertain_error: bool,
) -> tuple[Tensor, Tensor]:
    root = _cholesky(settings, known, uncertain_error)
    across = _covariance(settings, known, wanted, uncertain_error)
    weights = torch.linalg.solve_triangular(root, across, upper=False)
    whitened = torch.linalg.solve_triangular(root, targets, upper=False)
    left = _covariance(settings, wanted, wanted, uncertain_error).diagonal() - weights.square().sum(
        0
    )
    # What the fit took for noise at every step may be detail of the limit that it missed.
    left = left.clamp(min=0) + settings["noise"] ** 2
    # Each run's error when it is left out, over what the process expects (Rasmussen, eq. 5.12).
    inverse = torch.cholesky_inverse(root)
    missed = (inverse @ targets).square() / inverse.diagonal()[:, None]
    variances = torch.maximum(whitened.square().mean(0), missed.mean(0))
    return weights.T @ whitened, (left[:, None] * variances).sqrt()


def _cholesky(settings: Settings, known: LimitInputs, uncertain_error: bool) -> Tensor:
    """Cholesky's factor of the runs' covariance."""
    rough = settings["roughness"] * torch.tensor(known.steps) ** settings["growth"]
    smooth = _covariance(settings, known, known, uncertain_error)
    rounding = len(smooth) * math.ulp(1.0) * smooth.diagonal()
    noise = settings["noise"] ** 2 + rough.square().sum(1) + rounding
    root: Tensor = torch.linalg.cholesky(smooth + noise.diag())
    return root


def _covariance(
    settings: Settings, these: LimitInputs, those: LimitInputs, uncertain_error: bool
) -> Tensor:
    """With `uncertain_error`, the fitted order and size of the error are not taken as certain."""
    x, y = (torch.tensor(runs.points) / settings["length"] for runs in (these, those))
    apart = torch.cdist(x, y, compute_mode="donot_use_mm_for_euclid_dist") ** 2  # to the last digit
    total = 1 + (-apart / 2).exp()
    coefficient = (-apart / 2 / settings["stretch"] ** 2).exp()
    for step, order in enumerate(settings["order"]):
        h, k = torch.tensor(these.steps[:, step, None]), torch.tensor(those.steps[None, :, step])
        powers = h**order * k**order
        near = (-(((h - k) / settings["rest_length"][step]) ** 2) / 2).exp()
        shape = 1 + settings["rest"][step] ** 2 * (h * k) * near
        if uncertain_error:  # the derivative of h^p in p is h^p log h
            log_h, log_k = h.clamp(min=_NEARLY_ZERO).log(), k.clamp(min=_NEARLY_ZERO).log()
            shape = shape + _ORDER_DEVIATION**2 * log_h * log_k
            total = total + powers
        total = total + settings["size"][step] ** 2 * powers * coefficient * shape
    return total
