from dataclasses import replace

import pytest

from surrogates.base import Budget, Surrogate, SurrogateSizes

LAYOUT = SurrogateSizes(
    folds=1, parameters=2, times=25, groups=(1, 2), negligible=(1e-3, 1e-3), windows=(0, 0)
)


def test_subclass_is_told_what_it_must_implement():
    class Unfinished(Surrogate):
        pass

    with pytest.raises(TypeError, match=r"fit.*forecast"):
        Unfinished(LAYOUT)


def test_budget_ends_the_steps_at_its_effort_or_when_out_of_time():
    assert len(list(Budget().steps(50))) == 50
    assert len(list(Budget(effort=0.3).steps(50))) == 15
    assert len(list(Budget(seconds=1e-9).steps(50))) < 50


@pytest.mark.parametrize("groups", [(1,), (1, 5, 1), (1,) * 50, (1, 7) * 20, (9,) * 6])
def test_each_curve_has_as_many_neighbours_as_the_others_and_is_among_its_own(groups):
    layout = replace(LAYOUT, groups=groups)
    for own, neighbours in zip(layout.slices, layout.neighbours(3, 12), strict=True):
        assert len(neighbours) == min(12, len(layout.leading(3)))
        assert set(range(layout.channels)[own][:3]) <= set(neighbours) <= set(layout.leading(3))
