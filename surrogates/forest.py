"""Extremely randomised trees, kept as plain tensors so that loading one unpickles nothing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from surrogates.base import Array

_FEATURE_SHARE = 0.4  # that each split chooses from
_FIRST_LEVELS, _LEVELS_AT_ONCE = 12, 4  # between looks at which walks have reached a leaf


class Forests(NamedTuple):
    """Fitted forests of one size, with the nodes of all their trees in one list.

    A node's children lie side by side. A leaf is its own first child, and no value goes right.
    """

    roots: Tensor  # forest, tree
    first_child: Tensor  # node
    feature: Tensor  # node
    threshold: Tensor  # node
    value: Tensor  # node, output

    @classmethod
    def fit(cls, inputs: Array, outputs: Array, trees: int, leaf: int, seed: int) -> "Forests":
        """One forest, from row, feature and row, output, with `leaf` rows or more in each leaf."""
        from sklearn.ensemble import ExtraTreesRegressor  # slow to import; serving needs none

        fitted = ExtraTreesRegressor(
            trees, min_samples_leaf=leaf, max_features=_FEATURE_SHARE, random_state=seed
        ).fit(np.asfortranarray(inputs, np.float32), outputs)
        each = []
        for tree in (estimator.tree_ for estimator in fitted.estimators_):
            splits = np.flatnonzero(tree.children_left >= 0)
            order = np.r_[0, np.c_[tree.children_left, tree.children_right][splits].ravel()]
            place, is_leaf = order.argsort(), tree.children_left[order] < 0
            first_child = place[np.where(is_leaf, order, tree.children_left[order])]
            each.append(
                cls(
                    torch.zeros(1, 1, dtype=torch.int32),
                    torch.tensor(first_child, dtype=torch.int32),
                    torch.tensor(tree.feature[order].clip(0), dtype=torch.int32),
                    torch.tensor(np.where(is_leaf, np.inf, tree.threshold[order])).float(),
                    torch.tensor(tree.value[order, :, 0]).float(),
                )
            )
        joined = cls.joined(each)
        return joined._replace(roots=joined.roots.T)

    @classmethod
    def joined(cls, parts: Sequence["Forests"]) -> "Forests":
        starts = np.cumsum([0, *(len(part.feature) for part in parts[:-1])]).tolist()
        moved = (
            part._replace(roots=part.roots + start, first_child=part.first_child + start)
            for part, start in zip(parts, starts, strict=True)
        )
        return cls(*map(torch.cat, zip(*moved, strict=True)))

    def predict(self, inputs: Tensor) -> Tensor:
        """From forest, row, feature to each tree's outputs: forest, tree, row, output."""
        forests, rows, features = inputs.shape
        shape, flat_inputs = (*self.roots.shape, rows), inputs.float().flatten()
        # There is one walk for each forest, tree and row.
        nodes = self.roots[..., None].expand(shape).flatten()
        starts = torch.arange(0, inputs.numel(), features, dtype=nodes.dtype, device=nodes.device)
        starts = starts.view(forests, 1, rows).expand(shape).flatten()
        leaves, walks = torch.empty_like(nodes), torch.arange(len(nodes), device=nodes.device)
        levels = _FIRST_LEVELS
        while len(nodes):
            for _ in range(levels):
                compared = flat_inputs.index_select(0, self.feature.index_select(0, nodes) + starts)
                goes_right = compared > self.threshold.index_select(0, nodes)
                nodes = self.first_child.index_select(0, nodes).add_(goes_right)
            leaves.index_copy_(0, walks, nodes)
            going = (self.first_child.index_select(0, nodes) != nodes).nonzero()[:, 0]
            walks, nodes, starts = (part.index_select(0, going) for part in (walks, nodes, starts))
            levels = _LEVELS_AT_ONCE
        return self.value.index_select(0, leaves).view(*shape, -1)
