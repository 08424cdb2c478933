"""Trains the network: its blend to be near the truth, and its chances to be true to its errors."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from prior_training.examples import Batch, Setting, after
from surrogates.optimisers import muon_step
from surrogates.prior import network
from surrogates.prior.curves import BEHAVIOURS, FEWEST_SEEN
from surrogates.prior.features import LARGEST, describe

WIDTH = 256
_SHARED = 64  # numbers that a curve tells the run's other curves
_QUESTIONS = 7  # on each family
_STRETCHES = 14  # of the rest of a run; the hardest node of each is kept, and the last node
_OWN_RUNS = 2, 2, 2, 3, 3, 3, 4, 5, 6, 7, 8, 10, 10, 12, 15, 20, 20
_CURVES_A_STEP = 2048
_FURTHEST = 4 * LARGEST  # units; a truth beyond the candidates' reach must stay beyond it
_SIZES = torch.tensor([0.1, 0.3, 0.6, 1.0, 1.7, 4.0, 15.0, 100.0])  # of errors, in units
_SIZE_WEIGHTS = torch.tensor([0.05, 0.1, 0.2, 0.35, 0.15, 0.08, 0.05, 0.02])
_ERROR_WEIGHTS = torch.tensor([3.0, 0.6, 1.5, 2.5])  # in the order of network.ERRORS

# By each curve's source, since a batch has one: features; and candidates followed by the truth, its
# highest and lowest row and the share of the rest, at the kept nodes and then for the average.
Examples = dict[tuple[int, ...], list[tuple[np.ndarray, np.ndarray]]]


def examples(seed: int, batches: int) -> Examples:
    rng, found = np.random.default_rng([0, seed]), Examples()
    for _ in range(batches):
        if rng.random() < 0.27:
            behaviour, own_runs = (
                rng.choice(BEHAVIOURS, p=[0.1, 0.27, 0.35, 0.28]),
                rng.random() < 0.2,
            )
        else:
            behaviour, own_runs = (
                rng.choice(BEHAVIOURS, p=[0.88, 0.04, 0.05, 0.03]),
                rng.choice(_OWN_RUNS),
            )
        batch = Batch.drawn(rng, Setting.drawn(rng, str(behaviour), int(own_runs)))
        for part in range(_QUESTIONS):
            share = 0.015 + 0.945 * ((part + rng.random()) / _QUESTIONS) ** 1.15
            seen = int(np.clip(round(share * batch.nodes), FEWEST_SEEN, batch.nodes - 1))
            found.setdefault(tuple(batch.setting.source), []).append(_example(rng, batch, seen))
    return found


def _example(rng: np.random.Generator, batch: Batch, seen: int) -> tuple[np.ndarray, np.ndarray]:
    question, truth = after(*batch.whole_runs(rng, jitter=0.35), seen)
    features, candidates = describe(question)
    rest, steps = truth.rest, batch.nodes - seen
    shares = np.broadcast_to(np.arange(1, steps + 1) / steps, rest.values.shape)
    rows = rest.values, rest.values + rest.above, rest.values - rest.below, shares
    table = np.concatenate([candidates, np.stack(rows, -2).clip(-_FURTHEST, _FURTHEST)], -2)

    misses = np.log1p(np.abs(candidates - rest.values[..., None, :])).mean(-2)
    hardness = np.expm1(misses) + np.maximum(rest.above, rest.below)
    length = math.ceil(steps / _STRETCHES)
    stretches = np.linspace(0, steps - length, _STRETCHES).astype(int)[:, None] + np.arange(length)
    hardest = stretches[:, 0] + hardness[..., stretches].argmax(-1)
    kept = np.take_along_axis(table, hardest[..., None, :], -1)
    last = table[..., -1:].copy()
    last[..., -4, 0] = truth.last_row.clip(-_FURTHEST, _FURTHEST)
    average = table @ question.window_weights[..., None]
    return features.astype("f2"), np.concatenate([kept, last, average], -1).astype("f2")


def trained(found: Examples, steps: int, report: Callable[[str], None]) -> dict[str, np.ndarray]:
    """The weights. It empties `found`, to save memory."""
    torch.manual_seed(0)
    groups = {}
    for source in list(found):
        parts = zip(*found.pop(source), strict=True)
        groups[source] = [torch.from_numpy(np.concatenate(part)) for part in parts]
    curves = sum(len(source) * len(features) for source, (features, _) in groups.items())
    sample = torch.cat([features[::20].flatten(0, 1) for features, _ in groups.values()]).float()
    weights = _untrained(sample, candidates=next(iter(groups.values()))[1].shape[-2] - 4)
    inner = [w for name, w in weights.items() if name.endswith((".in", ".out", "first"))]
    others = [w for w in weights.values() if w.requires_grad and all(w is not m for m in inner)]
    momenta = [torch.zeros_like(weight) for weight in inner]
    adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    report(f"training on {curves} curves")
    recent = torch.zeros(2)
    for step in range(steps):
        pace = min((step + 1) / 100, 1, (1 - step / steps) / 0.7)
        losses = torch.zeros(2)
        for source, (features, table) in groups.items():
            chosen = torch.randint(
                len(features), (math.ceil(_CURVES_A_STEP * len(features) / curves),)
            )
            output = network.apply(weights, features[chosen].float(), list(source), torch)
            losses = losses + _losses(output, table[chosen].float()) / _CURVES_A_STEP
        losses.sum().backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_([*inner, *others], 2.0)
        for weight, momentum in zip(inner, momenta, strict=True):
            muon_step(weight, momentum, 0.02 * pace, decay=5e-4 * pace)
            weight.grad = None
        adam.param_groups[0]["lr"] = 2e-3 * pace
        adam.step()
        adam.zero_grad()
        recent = recent.lerp(losses.detach(), 0.01)
        if (step + 1) % (steps // 10) == 0:
            report(f"step {step + 1} of {steps}: blend {recent[0]:.3f}, chances {recent[1]:.3f}")
    return {name: weight.detach().numpy() for name, weight in weights.items()}


def _untrained(features: Tensor, candidates: int) -> dict[str, Tensor]:
    layers = {
        "first": (features.shape[1], WIDTH),
        "tell": (WIDTH, _SHARED),
        "hear all": (2 * _SHARED, WIDTH),
        "hear source": (_SHARED, WIDTH),
        "last": (WIDTH, network.output_size(candidates)),
    }
    for block in range(network.BLOCKS):
        layers |= {f"{block}.in": (WIDTH, WIDTH), f"{block}.out": (WIDTH, WIDTH)}
    weights = {"centre": features.mean(0), "scale": 1 / (features.std(0) + 0.15)}
    for name, (inputs, outputs) in layers.items():
        size = (0.1 if name == "last" else 0.6) / math.sqrt(inputs)
        weights[name] = (size * torch.randn(inputs, outputs)).requires_grad_()
        weights[f"{name}.bias"] = torch.zeros(outputs, requires_grad=True)
    return weights


def _losses(output: network.Output, table: Tensor) -> Tensor:
    """Of the blend and of the chances, summed over the curves."""
    candidates, (truth, highest, lowest, shares) = table[..., :-4, :], table[..., -4:, :].unbind(-2)
    curve = output.curve(candidates[..., :-1], shares[..., :-1])
    misses = (curve - truth[..., :-1]).abs()
    at_rows = torch.maximum(highest[..., :-1] - curve, curve - lowest[..., :-1])
    of_average = (output.average(candidates[..., -1]) - truth[..., -1]).abs()
    mean = torch.maximum(misses, 0.4 * at_rows).mean(-1)
    largest, last = at_rows.amax(-1), misses[..., -1]
    blend = (
        (0.5 + largest + mean).log() + 0.25 * (0.4 + last).log() + 0.6 * (0.3 + of_average).log()
    )

    errors = torch.stack([largest, torch.maximum(mean, last), last, of_average], -1).detach()
    chances = output.chance_beyond(_SIZES).clamp(1e-6, 1 - 1e-6)
    surprise = -torch.where(errors[..., None] > _SIZES, chances, 1 - chances).log()
    return torch.stack([blend.sum(), (surprise @ _SIZE_WEIGHTS @ _ERROR_WEIGHTS).sum()])
