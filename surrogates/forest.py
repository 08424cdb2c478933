"""Extremely randomised trees, kept as plain arrays so that loading one unpickles nothing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surrogates.base import Array

_STRIDE = 5  # levels, between looks at which walks have reached a leaf


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees in one list. A leaf is its own child."""

    roots: NDArray[np.int32]
    children: NDArray[np.int32]  # node, side
    feature: NDArray[np.int32]
    threshold: Array
    value: NDArray[np.float32]  # node, output

    @classmethod
    def fit(cls, inputs: Array, outputs: Array, trees: int, leaf: int) -> "Forest":
        from sklearn.ensemble import ExtraTreesRegressor  # slow to import; serving needs none

        fitted = ExtraTreesRegressor(
            trees, min_samples_leaf=leaf, max_features=0.4, random_state=0
        ).fit(inputs, outputs)
        grown = [estimator.tree_ for estimator in fitted.estimators_]
        sizes = [tree.node_count for tree in grown]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.concatenate([np.c_[t.children_left, t.children_right] for t in grown])
        own = np.arange(len(children))[:, None]
        children = np.where(children < 0, own, children + np.repeat(roots, sizes)[:, None])
        return cls(
            roots.astype(np.int32),
            children.astype(np.int32),
            np.concatenate([tree.feature for tree in grown]).clip(0).astype(np.int32),
            np.concatenate([tree.threshold for tree in grown]),
            np.concatenate([tree.value[..., 0] for tree in grown]).astype(np.float32),
        )

    def predict(self, inputs: Array) -> tuple[Array, Array]:
        """From row, feature to the trees' mean and deviation, each row, output."""
        single = inputs.astype(np.float32).ravel()  # as the trees were grown
        leaves = np.tile(self.roots, len(inputs))
        walking, nodes = np.arange(len(leaves)), leaves.copy()
        row = walking // len(self.roots) * inputs.shape[1]
        while len(nodes):
            for _ in range(_STRIDE):
                right = single.take(row + self.feature.take(nodes)) > self.threshold.take(nodes)
                nodes, before = self.children.take(2 * nodes + right), nodes
            leaves[walking], moved = nodes, nodes != before
            walking, nodes, row = walking[moved], nodes[moved], row[moved]
        values = self.value[leaves.reshape(len(inputs), -1).T].astype(np.float64)
        return values.mean(0), values.std(0)
