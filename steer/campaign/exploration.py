"""Has a sampler choose an exploration's points in a thread, so that the manager never waits."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from steer.campaign.plan import Finished
from steer.campaign.samplers import Sampler
from steer.series import NO_ROWS, Point
from steer.study import today
from steer.study.record import Record, Run
from steer.study.store import Store


class Exploration:
    """One choice is made at a time: `begin` starts it, and `collect` gives it once it is made."""

    def __init__(self, store: Store, make_sampler: Callable[[], Sampler]) -> None:
        self._store = store
        self._make_sampler = make_sampler
        self._sampler = make_sampler()
        self.chooses_ahead = self._sampler.chooses_ahead
        self._learnt: dict[str, Record] = {}
        prepare = _keep_torch_to_one_core if self._sampler.uses_torch else None
        self._thread = ThreadPoolExecutor(1, initializer=prepare)
        self._choice: Future[list[Point]] | None = None

    @property
    def choosing(self) -> bool:
        return self._choice is not None

    def begin(
        self, finished: Callable[[], Finished], in_flight: Sequence[Point], count: int
    ) -> None:
        """`finished` lists the runs to learn from, and is called in the thread."""
        self._choice = self._thread.submit(lambda: self._choose(finished(), in_flight, count))

    def collect(self) -> list[Point] | None:
        """The chosen points, or None if no choice is ready. No points means that none are left."""
        if not (self._choice and self._choice.done()):
            return None
        choice, self._choice = self._choice, None
        return choice.result()

    def close(self) -> None:
        self._thread.shutdown()

    def _choose(self, finished: Finished, in_flight: Sequence[Point], count: int) -> list[Point]:
        names = {record.run for record in finished.runs}
        unlisted = (one for one in self._learnt.values() if one.run not in names)
        if finished.are_all and any(not one.campaign for one in unlisted):
            self._sampler, self._learnt = self._make_sampler(), {}  # they were of another case
        sampler = self._sampler
        for record in finished.runs:
            if record.run in self._learnt:
                continue
            run = self._store.load(record.run) if sampler.needs_rows else Run(record, NO_ROWS)
            if run:
                sampler.learn(today.run(sampler.spec, run))
                self._learnt[record.run] = record
        return sampler.choose(in_flight, count)


def _keep_torch_to_one_core() -> None:
    import torch

    torch.set_num_threads(1)
