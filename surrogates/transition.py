"""A network that steps from one state to the next: the seq2seq paper's baseline.

Its shape and first weights come from a decision tree, after Humbird, Peterson and McClarren, "Deep
neural network initialization with decision trees" (DJINN).
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from surrogates.base import Array, Budget, Continuation, Runs, Surrogate, SurrogateSizes
from surrogates.optimisers import Adam
from surrogates.stacked import Linear

DEPTH = 5  # of the tree; the network has a hidden layer for each level of splits below the root
STEPS = 3000
BATCH = 512
RATE = 0.005
_TREE_PAIRS = 5000  # of a row and the next, to grow the tree on
_BOUND = 10.0  # states are of order one; an unstable iteration must not overflow


class Transition(Surrogate):
    """A network that gives each row of a run from the row before it and the parameters.

    Its layers have room for a full tree. The units that a fold's tree has no split for stay zero.
    """

    opening: Tensor  # fold, parameter and 1, channel: the first state, by least squares
    step_error: Tensor  # fold, channel: the mean error of one step

    def __init__(self, layout: SurrogateSizes) -> None:
        super().__init__(layout)
        folds, channels = layout.folds, layout.channels
        widths = [layout.parameters + channels + 2**level - 2 for level in range(1, DEPTH + 1)]
        pairs = itertools.pairwise([*widths, channels])
        self.layers = nn.ModuleList(Linear(folds, *pair, gain=0) for pair in pairs)
        self.register_buffer("opening", torch.zeros(folds, layout.parameters + 1, channels))
        self.register_buffer("step_error", torch.zeros(folds, channels))

    def fit(self, runs: Runs, learns: Tensor, budget: Budget, seed: int) -> None:
        random = np.random.default_rng(seed)
        points, rows = runs.points.float(), runs.values.float().mT  # fold, run, time, channel
        has_next = rows[0, :, 1:, 0].isfinite()
        # For each fold, the run and the time of every row that has a next one.
        steps = [(has_next & members[:, None]).nonzero() for members in learns]
        fold = torch.arange(len(learns), device=self.device)[:, None]

        def drawn(count: int) -> tuple[Tensor, Tensor]:
            """Rows with their points, and the rows after them."""
            some = [own[torch.tensor(random.integers(len(own), size=count))] for own in steps]
            run, time = torch.stack(some).unbind(-1)
            return torch.cat([points[run], rows[fold, run, time]], -1), rows[fold, run, time + 1]

        before, after = drawn(_TREE_PAIRS)
        for number, members in enumerate(learns & rows[0, :, 0, 0].isfinite()):
            first_rows = _with_ones(points[members]).cpu(), rows[number, members, 0].cpu()
            self.opening[number] = torch.linalg.lstsq(*first_rows, driver="gelsd").solution
            if not next(self.parameters())[number].any():
                self._initialise(number, before[number].cpu(), after[number].cpu(), random)
        optimiser = Adam(self.parameters())
        for done in budget.steps(STEPS):
            given, wanted = drawn(BATCH)
            self.zero_grad()
            (self(given) - wanted).square().mean((1, 2)).sum().backward()
            optimiser.step(RATE * (1 - done) ** 2)
        self.step_error.copy_((self(before) - after).detach().abs().mean(1))

    def forecast(self, prefixes: Sequence[Runs]) -> list[Continuation]:
        return [self._continued(prefix) for prefix in prefixes]

    def _continued(self, prefix: Runs) -> Continuation:
        points, left = prefix.points.float(), self.layout.times - prefix.length
        if prefix.length:
            rows = [prefix.values[..., -1].float()]
        else:
            rows = [_with_ones(points) @ self.opening]
        for _ in range(self.layout.times - max(prefix.length, 1)):
            state = torch.cat([points.expand(self.layout.folds, -1, -1), rows[-1]], -1)
            rows.append(self(state).clamp(-_BOUND, _BOUND))
        mean = torch.stack(rows[-left:], -1)
        # As if the steps' errors were independent.
        growth = torch.arange(1, left + 1, device=self.device).sqrt()
        spread = self.step_error[:, None, :, None] * growth
        return Continuation(mean.double(), spread.expand_as(mean))

    def forward(self, state: Tensor) -> Tensor:
        state = state + 1  # inputs pass through ReLU units unchanged only while positive
        for number, layer in enumerate(self.layers):
            state = layer(state.relu() if number else state)
        return state

    def _initialise(
        self, fold: int, before: Tensor, after: Tensor, random: np.random.Generator
    ) -> None:
        from sklearn.tree import DecisionTreeRegressor  # slow to import, and serving needs none

        tree = DecisionTreeRegressor(max_depth=DEPTH, random_state=int(random.integers(2**31)))
        matrices = _from_tree(tree.fit(before, after).tree_, after.shape[1], random)
        for layer, matrix in zip(self.layers, matrices, strict=True):
            outputs, inputs = matrix.shape
            layer.get_parameter("weight").data[fold, :inputs, :outputs] = torch.tensor(matrix.T)


def _from_tree(tree: Any, outputs: int, random: np.random.Generator) -> list[Array]:
    """The network's first weights, from the tree.

    Each layer copies the one before, and adds a unit for each split at its level. The new unit is
    wired to its parent split's unit and to the input that it splits on.
    """
    width, matrices = tree.n_features, []
    units = {0: max(int(tree.feature[0]), 0)}  # by node, for the splits of one level
    for _ in range(DEPTH - 1):
        splits = [
            (child, unit)
            for node, unit in units.items()
            for child in (tree.children_left[node], tree.children_right[node])
            if child >= 0 and tree.feature[child] >= 0
        ]
        matrix = np.eye(width + len(splits), width)
        for new, (child, parent) in enumerate(splits, width):
            matrix[new, [parent, tree.feature[child]]] = _xavier(matrix.shape, 2, random)
        units = {child: new for new, (child, _) in enumerate(splits, width)}
        matrices.append(matrix)
        width = len(matrix)
    return [*matrices, _xavier((outputs, width), (outputs, width), random)]


def _xavier(shape: tuple[int, ...], size: Any, random: np.random.Generator) -> Array:
    """Random weights of the size that Xavier initialisation gives a matrix of this shape."""
    return np.asarray(random.normal(0, np.sqrt(3 / sum(shape)), size))


def _with_ones(points: Tensor) -> Tensor:
    return nn.functional.pad(points, (0, 1), value=1)
