"""Arrays in, arrays out: the models that forecast the rest of a run.

Importing this package does not import torch, so that any process can check a surrogate's name.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from surrogates.base import Surrogate

# By their names in study.yaml. To add one, subclass surrogates.base.Surrogate and list it here.
SURROGATES = {
    "seq2seq": "surrogates.seq2seq.network:Seq2Seq",
    "transition": "surrogates.transition:Transition",
    "gaussian": "surrogates.gaussian.imputing:ImputingGP",
}


def named(name: str) -> "type[Surrogate]":
    """The class that is listed under this name. This imports it, and torch."""
    surrogate: type[Surrogate] = resolve_name(SURROGATES[name])
    return surrogate
