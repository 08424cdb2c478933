"""A measure's error on a mesh, a frame at a time, is that of the same field as one array."""

import numpy as np
import pytest

from steer.stopping.measures import MEASURES, Hindsight

ON_MESH = [name for name, measure in MEASURES.items() if measure.suits_a_mesh]


@pytest.mark.parametrize("name", ON_MESH)
@pytest.mark.parametrize("seen", [1, 4, 7])
def test_cell_counts_as_often_as_its_volume_says(name, seen):
    random, volumes = np.random.default_rng(seen), np.array([1, 4, 2])
    times, truth = np.cumsum(random.uniform(1, 2, 8)), random.normal(size=(8, 3))
    misses = random.normal(size=(8 - seen, 3))
    measure = MEASURES[name](window=0.6, level=0.0)
    split = [np.repeat(values, volumes, axis=1) for values in (truth, truth[seen:] + misses)]
    hindsight = Hindsight(times, split[0], seen, times[seen:], split[1])
    direction = np.array([0.6, 0.0, -0.8])

    errors = [
        measure.mesh_error(times, seen, differences, volumes / volumes.sum())
        for differences in (misses[..., None], misses[..., None] * direction)
    ]

    assert errors[0] == pytest.approx(errors[1])
    with_the_answers = max(errors[0], measure.answer_error(hindsight))
    assert with_the_answers == pytest.approx(measure.error(hindsight))
