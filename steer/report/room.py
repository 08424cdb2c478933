"""Shares the room in one file among the runs. Those that a reader looks for first come first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from steer.report import detail, frames
from steer.report.listing import outcome
from steer.study.record import Record, Run
from steer.study.spec import Spec
from steer.study.store import Store

FULL = 2_000_000  # bytes, for a run that was asked for by name
_FRAMES_SHARE = 0.7  # of the room, in a study of fields
_LEAST_FILM = 150_000  # bytes; fewer runs with frames serve better than many with too few
_LABEL = 40  # bytes that a run takes besides its name and what is packed
_ORDER = "wrong", "running", "audit", "stopped", "failed", "interrupted", "completed"


class Packed(Struct, omit_defaults=True):
    detail: str = ""  # empty if the run's file cannot be read
    films: str = ""


def whole(spec: Spec, run: Run | None) -> Packed:
    if run is None:
        return Packed()
    return Packed(detail.described(spec, run, FULL / 4), detail.filmed(run, FULL))


@dataclass
class _Room:
    left: float  # bytes

    def take(self, text: str, more: int = 0) -> str:
        """The text, if it fits. Once one has not, nothing is packed in vain."""
        self.left -= len(text) + more
        return text if self.left >= 0 else ""


def pack(
    spec: Spec,
    store: Store,
    records: Sequence[Record],
    first: Sequence[str],
    room: float,
    report: Callable[[float], None],
) -> dict[str, Packed]:
    """By run, in `room` bytes, unless those named `first` need more. Others may be left out."""
    found = {name: whole(spec, store.load(name)) for name in first}
    waiting = [record.run for record in _by_interest(records) if record.run not in found]
    room = max(room - sum(len(one.detail) + len(one.films) for one in found.values()), 0)
    share = _FRAMES_SHARE if _has_fields(store, records) else 0.0
    curves, films = _Room((1 - share) * room), _Room(share * room)
    for done, name in enumerate(waiting):
        report(done / len(waiting))
        if (run := store.load(name)) is None:
            found[name] = Packed()
            continue
        # The early ones get more, and the shares even out as the room runs short.
        parts = max((len(waiting) - done) * min(1.2, 0.1 + done / 100), 1)
        text = detail.described(spec, run, curves.left / parts)
        if not curves.take(text, _LABEL + len(name)):
            break
        found[name] = Packed(text)
        if films.left > 0 and frames.fields(run):
            allowed = min(max(films.left / (len(waiting) - done), _LEAST_FILM), FULL)
            found[name].films = films.take(detail.filmed(run, allowed))
    return found


def _by_interest(records: Sequence[Record]) -> list[Record]:
    """Wrong stops, and then the newest of each outcome in turn."""
    counts = dict.fromkeys(_ORDER, 0)
    places = {}
    for record in reversed(records):
        kind = outcome(record)
        counts[kind] += kind != "wrong"
        places[record.run] = counts[kind], _ORDER.index(kind)
    return sorted(records, key=lambda record: places[record.run])


def _has_fields(store: Store, records: Sequence[Record]) -> bool:
    runs = (store.load(record.run) for record in reversed(records) if record.fruitful)
    return next((bool(frames.fields(run)) for run in runs if run), True)
