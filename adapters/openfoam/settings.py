"""What a case's settings say about its run: whether it is steady, its end and its averages."""

from pathlib import Path

from adapters.adapter import Average
from adapters.openfoam.dictionary import (
    Entries,
    control_dict,
    is_on,
    number,
    read_entries,
    subdictionary,
    word,
)

_STEADY_SCHEMES = ("steadyState", "localEuler")
_AVERAGING = ("fieldAverage", "valueAverage")
_STARTS = ("timeStart", "startTime", "restartTime")  # the second is the .org line's
_ENDS = ("timeEnd", "endTime")


def is_steady(case: Path) -> bool:
    """Whether the time scheme is a steady one, in every region if there are several."""
    system = case / "system"
    regions = _time_schemes(sorted(system.glob("*/fvSchemes")))
    schemes = _time_schemes([system / "fvSchemes"]) or regions
    return bool(schemes) and all(scheme in _STEADY_SCHEMES for scheme in schemes)


def end_time(case: Path) -> float | None:
    return number(read_entries(control_dict(case)), "endTime")


def averages(case: Path) -> tuple[Average, ...]:
    """The averaging function objects that are active at some time in the run."""
    control = read_entries(control_dict(case))
    functions = read_entries(case / "system" / "functions", [control]) | subdictionary(
        control, "functions"
    )
    run_end = number(control, "endTime")
    found = [
        _average(name, function, run_end)
        for name, function in functions.items()
        if isinstance(function, dict) and _is_averaging(function)
    ]
    if run_end is None:
        return tuple(found)
    return tuple(average for average in found if average.start is None or average.start <= run_end)


def _time_schemes(files: list[Path]) -> list[str]:
    schemes = [word(subdictionary(read_entries(file), "ddtSchemes"), "default") for file in files]
    return [scheme.removeprefix("bounded ") for scheme in schemes if scheme]


def _is_averaging(function: Entries) -> bool:
    is_off = word(function, "enabled").isalnum() and not is_on(function, "enabled")
    return word(function, "type") in _AVERAGING and not is_off


def _average(name: str, function: Entries, run_end: float | None) -> Average:
    """A start that only the solver can work out is taken to be the end of the run."""
    starts = [number(function, keyword) for keyword in _STARTS if keyword in function]
    waits_for_trigger = "triggerStart" in function and word(function, "controlMode") != "time"
    if None in starts or waits_for_trigger:
        return Average(name, run_end)
    ends = (number(function, keyword) for keyword in _ENDS)
    end = max((end for end in ends if end is not None), default=None)
    if end is not None and run_end is not None and end >= run_end:
        end = None
    return Average(name, max((start for start in starts if start is not None), default=None), end)
