"""A stored run under today's study.yaml, which may have been edited since the run.

What these functions give is for reading. The run's files keep what it was launched with.
"""

import logging
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from steer.study.record import Record, Run
from steer.study.spec import Spec

log = logging.getLogger("steer")


def record(spec: Spec, stored: Record) -> Record:
    """The record, with the default of each parameter that the run has no value for."""
    own = stored.own_parameters
    assumed = {name: value for name, value in spec.defaults.items() if name not in own}
    if not (assumed or stored.assumed):
        return stored
    return replace(stored, parameters=own | assumed, assumed=tuple(assumed))


def records(spec: Spec, stored: Iterable[Record]) -> list[Record]:
    return [record(spec, one) for one in stored]


def run(spec: Spec, stored: Run) -> Run:
    return replace(stored, record=record(spec, stored.record))


def warn_of_changed_defaults(spec: Spec, runs: Sequence[Record]) -> None:
    """Warns where runs from before a parameter are now taken to have had another value of it."""
    for name, default in spec.defaults.items():
        first = next((one.defaults[name] for one in runs if name in one.defaults), default)
        older = sum(name not in one.own_parameters for one in runs)
        if older and first != default:
            log.warning(
                f"the default of {name} was {first}, so {older} runs from before that parameter "
                f"have gone from {name}={first} to {name}={default}. If they had {first}, put that "
                "default back, and give new runs their value"
            )


def suits(spec: Spec, stored: Record) -> bool:
    """Whether the run has a value for each parameter, and rows of its own for each quantity."""
    point = record(spec, stored).parameters
    for name, parameter in spec.parameters.items():
        if not isinstance(point.get(name), float if parameter.range else str):
            return False
    has_rows = all(stored.stored_as(name, column) for name, column in spec.columns.items())
    return has_rows and not stored.shared
