"""A network that steps from one state to the next: the seq2seq paper's baseline.

Its shape and first weights come from a decision tree, after Humbird, Peterson and McClarren, "Deep
neural network initialization with decision trees" (DJINN).
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from surrogates.base import Array, Budget, Lengths, Surrogate, SurrogateSizes

DEPTH = 5  # of the tree; the network has a hidden layer for each level of splits below the root
STEPS = 3000
BATCH = 512
RATE = 0.005
_TREE_PAIRS = 5000  # of a row and the next, to grow the tree on
_BOUND = 10.0  # states are of order one; an unstable iteration must not overflow


class Transition(Surrogate):
    """A network that gives each row of a run from the row before it and the parameters."""

    opening: Tensor  # parameter and 1, channel: the first state, by least squares
    step_error: Tensor  # channel: the mean error of one step

    def __init__(self, layout: SurrogateSizes) -> None:
        super().__init__(layout)
        self.weights = nn.ParameterList(torch.empty(0) for _ in range(DEPTH))
        self.biases = nn.ParameterList(torch.empty(0) for _ in range(DEPTH))
        self.register_buffer("opening", torch.empty(0))
        self.register_buffer("step_error", torch.empty(0))

    def fit(self, points: Array, values: Array, budget: Budget, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.opening = self.tensor(np.linalg.lstsq(_with_ones(points), values[:, 0])[0])
        run, time = np.nonzero(np.isfinite(values[:, 1:, 0]))
        before = self.tensor(np.c_[points[run], values[run, time]])  # pair, input
        after = self.tensor(values[run, time + 1])  # pair, channel
        some = torch.tensor(random.permutation(len(run))[:_TREE_PAIRS])
        self._initialise(before[some].cpu(), after[some].cpu(), random)
        optimiser = torch.optim.Adam(self.parameters(), RATE, fused=True)
        for done in budget.steps(STEPS):
            pairs = torch.tensor(random.integers(len(run), size=BATCH))
            optimiser.zero_grad()
            loss = (self(before[pairs]) - after[pairs]).square().mean()
            loss.backward()
            optimiser.param_groups[0]["lr"] = RATE * (1 - done) ** 2
            optimiser.step()
        self.step_error = (self(before[some]) - after[some]).detach().abs().mean(0)

    def predict(self, points: Array, prefix: Array, lengths: Lengths) -> tuple[Array, Array]:
        fixed, states = self.tensor(points), self.tensor(prefix)
        ahead = np.arange(self.layout.times) - lengths[:, None] + 1  # run, time: steps to take
        unknown = self.tensor(ahead[..., None]) > 0
        first = self.tensor(_with_ones(points)) @ self.opening
        states[:, 0] = torch.where(unknown[:, 0], first, states[:, 0])
        for time in range(max(lengths.min(), 1), self.layout.times):
            stepped = self(torch.cat([fixed, states[:, time - 1]], 1)).clamp(-_BOUND, _BOUND)
            states[:, time] = torch.where(unknown[:, time], stepped, states[:, time])
        growth = np.sqrt(ahead.clip(0))[..., None]  # as if the steps' errors were independent
        return states.cpu().double().numpy(), growth * self.step_error.cpu().numpy()

    def forward(self, state: Tensor) -> Tensor:
        state = state + 1  # inputs pass through ReLU units unchanged only while positive
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            state = nn.functional.linear(state.relu() if layer else state, weight, bias)
        return state

    def _initialise(self, before: Tensor, after: Tensor, random: np.random.Generator) -> None:
        from sklearn.tree import DecisionTreeRegressor  # slow to import, and serving needs none

        tree = DecisionTreeRegressor(max_depth=DEPTH, random_state=int(random.integers(2**31)))
        matrices = _from_tree(tree.fit(before, after).tree_, after.shape[1], random)
        for weight, bias, matrix in zip(self.weights, self.biases, matrices, strict=True):
            weight.data, bias.data = self.tensor(matrix), self.tensor(np.zeros(len(matrix)))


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


def _with_ones(points: Array) -> Array:
    return np.column_stack([points, np.ones(len(points))])
