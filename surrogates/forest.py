"""Extremely randomised trees, kept as plain arrays so that loading one unpickles nothing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surrogates.base import Array

_FEATURE_SHARE = 0.4  # that each split chooses from
_LEVELS_AT_ONCE = 5  # between looks at which walks have reached a leaf


@dataclass(frozen=True)
class Forest:
    """A fitted forest, with the nodes of all its trees in one list. A leaf is its own child."""

    roots: NDArray[np.int32]  # tree
    children: NDArray[np.int32]  # node, side
    feature: NDArray[np.int32]  # node
    threshold: Array  # node
    value: NDArray[np.float32]  # node, output

    @classmethod
    def fit(cls, inputs: Array, outputs: Array, trees: int, leaf: int) -> "Forest":
        """Grow it on row, feature and row, output, with `leaf` rows or more in each leaf."""
        from sklearn.ensemble import ExtraTreesRegressor  # slow to import; serving needs none

        fitted = ExtraTreesRegressor(
            trees, min_samples_leaf=leaf, max_features=_FEATURE_SHARE, random_state=0
        ).fit(inputs, outputs)
        grown = [estimator.tree_ for estimator in fitted.estimators_]
        sizes = [tree.node_count for tree in grown]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.concatenate(
            [np.c_[tree.children_left, tree.children_right] for tree in grown]
        )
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
        flat_inputs = inputs.astype(
            np.float32
        ).ravel()  # the precision that the trees were grown in
        leaves = np.tile(self.roots, len(inputs))  # one walk for each row and tree
        walks, nodes = np.arange(len(leaves)), leaves.copy()  # of those that are still going
        row_starts = walks // len(self.roots) * inputs.shape[1]
        while len(nodes):
            for _ in range(_LEVELS_AT_ONCE):
                before = nodes
                compared = flat_inputs.take(row_starts + self.feature.take(nodes))
                goes_right = compared > self.threshold.take(nodes)
                nodes = self.children.take(2 * nodes + goes_right)
            leaves[walks] = nodes
            moved = nodes != before
            walks, nodes, row_starts = walks[moved], nodes[moved], row_starts[moved]
        values = self.value[leaves.reshape(len(inputs), -1).T].astype(np.float64)
        return values.mean(0), values.std(0)
