import pytest

import surrogates
from surrogates.base import Budget, Surrogate, SurrogateSizes

LAYOUT = SurrogateSizes(
    parameters=2, times=25, groups=(1, 2), negligible=(1e-3, 1e-3), windows=(0, 0)
)


def test_subclass_is_told_what_it_must_implement():
    class Unfinished(Surrogate):
        pass

    with pytest.raises(TypeError, match=r"fit.*predict"):
        Unfinished(LAYOUT)


@pytest.mark.parametrize(
    ("name", "key"), [("seq2seq", "doubt.weight"), ("gaussian", "blind.common")]
)
def test_renamed_attribute_keeps_its_key_in_saved_models(name, key):
    assert key in surrogates.named(name)(LAYOUT).arrays()


def test_budget_out_of_time_ends_the_steps():
    assert len(list(Budget().steps(50))) == 50
    assert len(list(Budget(seconds=1e-9).steps(50))) < 50
