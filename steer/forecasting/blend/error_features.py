"""What tells how far off a forecast will be, before the truth is known.

All is in a codec's channels, for runs at one checkpoint. Tensors begin with the axes fold, run.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from surrogates.base import Runs, SurrogateSizes

_TINY = 1e-12
_LEAST_SPREAD = 0.3  # of the largest, at any time
_NEGLIGIBLE = -7  # the log of a size in tolerances
_LAST_STEP = 0  # its place among a curve's features


class Evidence(NamedTuple):
    """The runs so far, and what the surrogates make of them."""

    prefix: Runs
    mean: Tensor  # surrogate, channel, later time
    spread: Tensor  # the same
    earlier: Tensor  # like the mean, but from an earlier checkpoint, and so with more times
    parameters_only: Tensor  # channel, time: a forecast that had no row
    lost: Tensor  # curve: what the codec cannot hold of the last row


def of_curves(evidence: Evidence, layout: SurrogateSizes) -> tuple[Tensor, Tensor]:
    """The features (curve, feature), and where in time errors are likely (curve, time).

    Each feature is the log of a size. The likely errors are at most 1.
    """
    (_, prefix), mean, spread, earlier, parameters_only, lost = evidence
    left, since = mean.shape[-1], earlier.shape[-1] - mean.shape[-1]

    def sizes(values: Tensor) -> Tensor:
        """From ..., channel, time to ..., curve, time."""
        if layout.channels == len(layout.groups):
            return values.abs()
        curves = values.square().split_with_sizes(layout.groups, -2)
        return torch.stack([curve.sum(-2) for curve in curves], -2).sqrt_()

    def largest(values: Tensor) -> Tensor:
        """Over time, as one feature or one for each surrogate."""
        found = sizes(values if values.shape[-1] else pad(values, (0, 1))).amax(-1)
        return found if found.ndim == mean.ndim - 1 else found[:, :, None]

    def scatter(apart: Tensor) -> Tensor:
        """From the surrogates' distances to their mean."""
        return sizes(apart.float()).mean(2)

    recent, last_row = prefix[..., -(layout.times // 10 + 2) :], evidence.prefix.last_row
    late = max(left // 4, 1)
    middle, late_means = mean.mean(2), mean[..., -late:].mean(-1, keepdim=True)
    late_middle, own_spread = late_means.mean(2), sizes(spread)
    disagreement = scatter(mean - middle[:, :, None])
    found = [
        largest(recent[..., -2:].diff()),  # the last step
        disagreement.amax(-1)[:, :, None],  # the surrogates disagree
        scatter(late_means - late_middle[:, :, None]).mT,
        own_spread.amax(-1),  # each expects an error itself
        own_spread.mean(-1),
        largest(mean - last_row[:, :, None]),  # much is still to change
        largest(middle.diff()),  # and abruptly
        # The earlier forecast missed the rows since, and it was revised.
        largest(earlier[..., :since] - prefix[:, :, None, :, prefix.shape[-1] - since :]),
        largest(earlier[..., since:] - mean),
        largest(parameters_only[..., -late:].mean(-1, keepdim=True) - late_middle),  # it is unusual
        largest(recent - last_row),  # the run is moving
        largest(recent.diff(2)),  # or noisy
        lost[:, :, None],
    ]
    features = torch.cat(found, 2).mT.float().add_(_TINY).log_()
    return features, _spread_shape(own_spread.mean(2) + disagreement)


def _spread_shape(size: Tensor) -> Tensor:
    """An error may come two times earlier or later than it is expected."""
    padded = pad(size, (2, 2))
    pairs = torch.maximum(padded[..., 1:], padded[..., :-1])
    size = torch.maximum(pairs[..., :-3], pairs[..., 3:]).maximum(size).add_(_TINY)
    return size.mul_((1 - _LEAST_SPREAD) / size.amax(-1, keepdim=True)).add_(_LEAST_SPREAD)


def combined(own: Tensor, tolerances: Tensor, context: Tensor) -> Tensor:
    """For each curve: its own features, the worst of all curves', and its context.

    What is hard to foresee in one curve soon shows in the others. Each has the axes fold, run,
    curve, and all but the tolerances one more for the feature.
    """
    # Trees split at random within a feature's range, which must not be spent on what is negligible.
    relative = (own - tolerances.log().float()[..., None]).clamp_min_(_NEGLIGIBLE)
    worst = relative.amax(2, keepdim=True).expand_as(relative)
    return torch.cat([relative, worst, own[..., _LAST_STEP, None], context.float()], -1)
