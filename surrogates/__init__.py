"""Arrays in, arrays out: the models that forecast the rest of a run.

Importing this package does not import torch, so that any process can check a surrogate's name.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from surrogates.base import Surrogate

# By their names in study.yaml.
SURROGATES = {
    "seq2seq": "surrogates.seq2seq:Seq2Seq",
    "transition": "surrogates.transition:Transition",
    "gaussian": "surrogates.imputing_gp:ImputingGP",
}


def named(name: str) -> "type[Surrogate]":
    surrogate: type[Surrogate] = resolve_name(SURROGATES[name])
    return surrogate
