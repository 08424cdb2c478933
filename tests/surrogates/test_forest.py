import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from surrogates.forest import Forest


def test_forest_as_arrays_predicts_what_scikit_learn_does():
    inputs, new = np.random.default_rng(0).normal(size=(2, 300, 5))
    outputs = np.sin(inputs[:, :2])
    reference = ExtraTreesRegressor(8, min_samples_leaf=3, max_features=0.4, random_state=0)

    mean, _ = Forest.fit(inputs, outputs, trees=8, leaf=3).predict(new)

    np.testing.assert_allclose(mean, reference.fit(inputs, outputs).predict(new), atol=1e-6)
