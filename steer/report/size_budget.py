"""Shares the bytes of one page among the runs. Those that a reader looks for come first."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from steer.report import detail
from steer.report.overview import outcome
from steer.report.thinning import field_names
from steer.study import today
from steer.study.frames import fields_of
from steer.study.record import Record, Run
from steer.study.spec import Spec
from steer.study.store import Store

# Bytes for a run that was asked for by name.
_FULL_CURVES, _FULL_FRAMES = 500_000, 2_000_000
_OVERLAID_CURVE = 8_000  # bytes
_FRAMES_SHARE = 0.7  # of the budget, in a study of fields
_LEAST_FRAMES = 150_000  # bytes; fewer runs with frames serve better than many with too few
_OVERHEAD = 40  # bytes that a run takes besides its name and what is packed
# A run gets an even share of what is left, divided by a number that rises from run to run.
_FIRST_DIVISOR, _LAST_DIVISOR, _DIVISOR_STEP = 0.1, 1.2, 0.01
_FIRST_IN_A_TURN = "running", "audit", "stopped"


class PackedRun(Struct, omit_defaults=True):
    """One run's detail and frames, each compressed into text."""

    detail: str = ""  # empty if the run's file cannot be read
    frames: str = ""


@dataclass
class _Budget:
    left: float  # bytes; it stays below zero once something has not fitted

    def spend(self, size: int) -> bool:
        """Whether that many bytes were left."""
        self.left -= size
        return self.left >= 0


def pack_curves(spec: Spec, store: Store, name: str) -> PackedRun:
    """Without frames, and with as many points as an overlay of many runs can show."""
    run = store.load(name)
    if run is None:
        return PackedRun()
    run = today.run(spec, run, with_former=True)
    return PackedRun(
        detail.packed_detail(store.study, spec, run, _OVERLAID_CURVE * len(run.record.columns))
    )


def pack_in_full(spec: Spec, store: Store, name: str) -> PackedRun:
    run = store.load(name)
    if run is None:
        return PackedRun()
    run = today.run(spec, run, with_former=True)
    return PackedRun(
        detail.packed_detail(store.study, spec, run, _FULL_CURVES),
        detail.packed_frames(store.study, run, _FULL_FRAMES),
    )


def pack(
    spec: Spec,
    store: Store,
    records: Sequence[Record],
    first: Sequence[str],
    budget: float,
    report: Callable[[float], None],
) -> dict[str, PackedRun]:
    """By run, in `budget` bytes, unless those named `first` need more. Others may be left out."""
    packed = {name: pack_in_full(spec, store, name) for name in first}
    waiting = [record.run for record in _by_interest(records) if record.run not in packed]
    budget = max(budget - sum(len(one.detail) + len(one.frames) for one in packed.values()), 0)
    frames_share = _FRAMES_SHARE if _has_fields(store, records) else 0.0
    for_curves, for_frames = _Budget((1 - frames_share) * budget), _Budget(frames_share * budget)
    for done, name in enumerate(waiting):
        report(done / len(waiting))
        run = store.load(name)
        if run is None:
            packed[name] = PackedRun()
            continue
        run = today.run(spec, run, with_former=True)
        runs_left = len(waiting) - done
        divisor = min(_FIRST_DIVISOR + done * _DIVISOR_STEP, _LAST_DIVISOR)
        text = detail.packed_detail(
            store.study, spec, run, for_curves.left / max(runs_left * divisor, 1)
        )
        if not for_curves.spend(len(text) + len(name) + _OVERHEAD):
            break
        packed[name] = PackedRun(text)
        if for_frames.left > 0 and _has_frames(run):
            allowed = min(max(for_frames.left / runs_left, _LEAST_FRAMES), _FULL_FRAMES)
            frames = detail.packed_frames(store.study, run, allowed)
            if for_frames.spend(len(frames)):
                packed[name].frames = frames
    return packed


def _by_interest(records: Sequence[Record]) -> list[Record]:
    """Wrong stops, and then the newest of each outcome in turn."""
    turns: Counter[str] = Counter()
    places = {}
    for record in reversed(records):
        kind = outcome(record)
        if kind != "wrong":
            turns[kind] += 1
        places[record.run] = turns[kind], kind not in _FIRST_IN_A_TURN
    return sorted(records, key=lambda record: places[record.run])


def _has_fields(store: Store, records: Sequence[Record]) -> bool:
    """By the newest run with a result. Without one, it may have."""
    for record in reversed(records):
        run = store.load(record.run) if record.has_result else None
        if run:
            return _has_frames(run)
    return True


def _has_frames(run: Run) -> bool:
    return bool(field_names(run) or fields_of(run.record))
