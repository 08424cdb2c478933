import numpy as np
import torch
from sklearn.ensemble import ExtraTreesRegressor

from surrogates.forest import Forests


def test_joined_forests_each_predict_what_scikit_learn_does(device):
    inputs, new = np.random.default_rng(0).normal(size=(2, 2, 3000, 5))  # forest, row, feature
    outputs = np.sin(inputs[..., :2] * [[[1]], [[3]]])
    each = [Forests.fit(inputs[n], outputs[n], trees=8, leaf=1, seed=n) for n in range(2)]
    forests = Forests(*(part.to(device) for part in Forests.joined(each)))

    found = forests.predict(torch.tensor(new, device=device)).mean(1).cpu()

    for n in range(2):
        reference = ExtraTreesRegressor(8, max_features=0.4, random_state=n)
        expected = reference.fit(inputs[n], outputs[n]).predict(new[n])
        assert max(tree.get_depth() for tree in reference.estimators_) > 20
        np.testing.assert_allclose(found[n], expected, atol=1e-6)
