"""Layers with separate weights for each fold. Their inputs and outputs are fold, row, feature."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class Linear(nn.Module):
    """torch's linear layer, with its first weights, for each fold."""

    def __init__(self, folds: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = gain / math.sqrt(inputs)
        self.weight = nn.Parameter(torch.empty(folds, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(folds, 1, outputs).uniform_(-bound, bound))

    def forward(self, rows: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, rows, self.weight)


class Sequences:
    """Where the steps of sequences of several lengths lie, when they are rows end to end.

    A recurrent layer takes them in another order: every sequence's first step, then every second
    step, and so on, the longest sequence first. It then does no work on padding.
    """

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        counts = np.array(lengths)
        starts, longest_first = np.cumsum(counts) - counts, np.argsort(-counts, kind="stable")
        goes_on = np.arange(counts.max())[:, None] < counts[longest_first]  # step, sequence
        step, rank = np.nonzero(goes_on)
        by_step = starts[longest_first][rank] + step
        sequence = np.repeat(np.arange(len(counts)), counts)
        own_step = np.arange(len(sequence)) - starts[sequence]
        of_rows = torch.tensor(np.array([sequence, own_step, by_step, by_step.argsort()]))
        # For each row: its sequence and its step; the recurrent layer's order, and the way back.
        self.sequence, self.step, self.by_step, self.back = of_rows.to(device)
        # For each sequence.
        of_sequences = torch.tensor(np.array([longest_first, starts + counts - 1])).to(device)
        self.longest_first, self.last = of_sequences
        self.going_on: list[int] = goes_on.sum(1).tolist()  # for each step, how many have it


def picked(rows: Tensor, index: Tensor) -> Tensor:
    """The same rows of every fold."""
    return rows.index_select(1, index)


class GRU(nn.Module):
    """torch's GRU, for each fold. Its inputs are as wide as its state."""

    def __init__(self, folds: int, width: int, layers: int) -> None:
        super().__init__()
        bound, matrices = 1 / math.sqrt(width), 2 * layers  # for a layer's input, then its state
        weight, bias = (torch.empty(folds, matrices, rows, 3 * width) for rows in (width, 1))
        self.weight = nn.Parameter(weight.uniform_(-bound, bound))
        self.bias = nn.Parameter(bias.uniform_(-bound, bound))
        self.gains: Tensor
        gains = torch.tensor([1.0, 1.0, 2.0]).repeat_interleave(width)  # reset, update, new
        self.register_buffer("gains", gains, persistent=False)

    def forward(self, rows: Tensor, sequences: Sequences, first: Tensor | None = None) -> Tensor:
        """The last layer's state after each row. `first`: fold, sequence, each layer's state.

        A CPU takes eight times as long for tanh as for the sigmoid. So the layers work on
        (1 + state) / 2, with weights that are changed to match: tanh x = 2 sigmoid(2x) - 1.
        """
        weights = self.weight * self.gains
        biases = (self.bias * self.gains - weights.sum(2, keepdim=True)).unbind(1)
        doubled, (folds, _, width) = (2 * weights).unbind(1), rows.shape
        if first is None:
            first = rows.new_zeros(folds, len(sequences.last), len(doubled) // 2 * width)
        firsts = ((1 + picked(first, sequences.longest_first)) / 2).chunk(len(doubled) // 2, -1)
        states = (1 + picked(rows, sequences.by_step)) / 2
        for layer, state in enumerate(firsts):
            given = torch.baddbmm(biases[2 * layer], states, doubled[2 * layer])
            own = doubled[2 * layer + 1].to(given.dtype), biases[2 * layer + 1].to(given.dtype)
            states = _Steps.apply(given, *own, state.to(given.dtype), sequences.going_on)  # type: ignore[no-untyped-call]
        return 2 * picked(states, sequences.back) - 1


class _Steps(torch.autograd.Function):
    """One layer's steps. Its gradient is written out, since most of it needs no loop."""

    @staticmethod
    def forward(
        context: Any, given: Tensor, weight: Tensor, bias: Tensor, state: Tensor, counts: list[int]
    ) -> Tensor:
        width, steps = weight.shape[1], []
        parts = [2 * width, width]
        to_parts = given.split_with_sizes(parts, -1)
        for_gates, for_new = (part.split_with_sizes(counts, 1) for part in to_parts)
        for count, to_gates, to_new in zip(counts, for_gates, for_new, strict=True):
            before = state if count == state.shape[1] else state[:, :count]
            of_gates, of_new = torch.baddbmm(bias, before, weight).split_with_sizes(parts, -1)
            reset, update = (to_gates + of_gates).sigmoid_().chunk(2, -1)
            new = torch.addcmul(to_new, reset, of_new).sigmoid_()
            state = torch.lerp(new, before, update)
            steps.append((state, before, of_new, reset, update, new))
        states, *others = zip(*steps, strict=True)
        context.weight, context.counts, context.steps = weight, counts, others
        return torch.cat(states, 1)

    @staticmethod
    def backward(context: Any, of_states: Tensor) -> tuple[Tensor | None, ...]:
        before, of_new, reset, update, new = (torch.cat(part, 1) for part in context.steps)
        transposed, counts = context.weight.mT.contiguous(), context.counts
        slope = torch.ops.aten.sigmoid_backward  # (gradient, y): gradient * y * (1 - y)
        by_new = slope(1 - update, new)
        by_products = [slope(by_new * of_new, reset), slope(before - new, update), by_new * reset]
        # These gain what reaches each state through the later steps.
        of_states = of_states.clone(memory_format=torch.contiguous_format)
        by_step = (
            whole.split_with_sizes(counts, 1)
            for whole in (of_states, of_states[:, :, None], torch.stack(by_products, 2), update)
        )
        carried, found = None, []
        for of_state, for_each, factors, kept in reversed(list(zip(*by_step, strict=True))):
            if carried is not None:
                of_state[:, : carried.shape[1]].add_(carried)
            found.append((factors * for_each).flatten(2))
            carried = (of_state * kept).baddbmm_(found[-1], transposed)
        of_products = torch.cat(found[::-1], 1)
        of_weight, of_bias = before.mT @ of_products, of_products.sum(1, keepdim=True)
        of_given = of_products
        torch.mul(of_states, by_new, out=of_given[..., -new.shape[2] :])
        return of_given, of_weight, of_bias, carried, None
