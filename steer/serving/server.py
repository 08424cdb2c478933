"""Keeps each live run's rows, and answers all waiting questions on a model together."""

import contextlib
import ctypes
import gc
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import torch
import zmq

from steer.errors import SteerError
from steer.forecasting.model import Model, needs_a_gpu
from steer.forecasting.model_store import ModelStore
from steer.packing import unpack
from steer.series import Growing
from steer.serving import protocol
from steer.serving.listener import Listener
from steer.serving.protocol import Answered, Ask, Bye, Lost, NewRows, Refused, Reply
from steer.stopping.problem import RunSoFar

FORGET_SECONDS = 900.0  # then a silent run is asked for its rows again, and an idle model reloaded
_TURN_SECONDS = 0.1
_BATCH = 256  # questions, whose replies are sent together
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3

log = logging.getLogger("steer")


@dataclass
class _Peer:
    """What the server holds of one live run."""

    rows: Growing = field(default_factory=Growing)
    cache: dict[Any, Any] = field(default_factory=dict)
    subject: object = None  # the model and the run that the cache is for
    heard: float = 0.0

    def take(self, message: NewRows) -> None:
        had, rows = self.rows.series, message.rows
        if message.first > len(had):
            return  # its next question is told that rows were lost
        if message.first < len(had):
            had = had[: message.first]
            self.rows, self.cache = Growing(), {}
            self.rows.add(had)
        shapes = [{n: v.shape[1:] for n, v in series.values.items()} for series in (had, rows)]
        if len(had) and len(rows) and (shapes[0] != shapes[1] or rows.times[0] <= had.times[-1]):
            raise ValueError("the rows do not continue those before")
        if rows.row_bytes * (len(had) + len(rows)) > protocol.MOST_RUN_BYTES:
            raise ValueError(f"a run's rows may take {protocol.MOST_RUN_BYTES >> 30} GiB at most")
        self.rows.add(rows)

    def run(self, ask: Ask, model: object) -> RunSoFar:
        subject = model, ask.point, ask.end
        if subject != self.subject:
            self.subject, self.cache = subject, {}
        rows = self.rows.series[: ask.count]
        return RunSoFar(ask.point, rows, ask.end, ask.mask, ask.frames, cache=self.cache)


@dataclass
class _Loaded:
    model: Model
    stamp: int
    used: float = 0.0


class ForecastServer:
    """Answers runs' questions with forecasts. Each run decides on its forecasts itself."""

    def __init__(self, listener: Listener, device: torch.device | None = None) -> None:
        """With no device, each model gets the one that it needs."""
        # Else glibc unmaps each batch's arrays, and page faults are a third of the work.
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        gc.freeze()  # a full collection would go through all of torch, while runs wait
        self._listener, self._device = listener, device
        self._peers: dict[bytes, _Peer] = {}
        self._models: dict[tuple[str, str], _Loaded] = {}
        self._swept = time.monotonic()

    def serve(self, wanted: Callable[[], bool]) -> None:
        while wanted():
            self._turn()

    def prepare(self, study: str, name: str) -> None:
        """Load a model before it is asked for.

        One that needs a GPU waits for its first question: the solver has taken its own by then.
        """
        with contextlib.suppress(SteerError):  # the client hears of it when it asks
            if not needs_a_gpu(ModelStore(Path(study)).metadata(name)):
                self._model(study, name)

    def _model(self, study: str, name: str) -> _Loaded:
        models = ModelStore(Path(study))
        stamp, loaded = models.stamp(name), self._models.get((study, name))
        if loaded is None or loaded.stamp != stamp:
            loaded = _Loaded(Model.restore(*models.load(name), self._device), stamp)
        self._models[study, name], loaded.used = loaded, time.monotonic()
        return loaded

    def _turn(self) -> None:
        """Take all that is waiting, and answer only each run's latest question."""
        asks: dict[bytes, Ask] = {}
        for sender, key, frames in self._listener.waiting(_TURN_SECONDS):
            try:
                self._take(sender, key, _decoded(frames), asks)
            except (msgspec.DecodeError, ValueError, RecursionError, MemoryError) as error:
                self._peers.pop(sender, None)
                self._listener.send(sender, Refused(0, f"bad message: {error}"))
        by_model: dict[tuple[str, str], dict[bytes, Ask]] = defaultdict(dict)
        for sender, ask in asks.items():
            if sender not in self._peers or len(self._peers[sender].rows.series) < ask.count:
                self._listener.send(sender, Lost(ask.serial))
            else:
                by_model[ask.study, ask.model][sender] = ask
        for names, batch in by_model.items():
            self._answer(names, batch)
        self._forget()

    def _take(
        self, sender: bytes, key: str, request: protocol.Request, asks: dict[bytes, Ask]
    ) -> None:
        if isinstance(request, Bye):
            self._peers.pop(sender, None)
            asks.pop(sender, None)
            return
        peer = self._peers.get(sender) or self._peers.setdefault(sender, _Peer())
        peer.heard = time.monotonic()
        if isinstance(request, NewRows):
            peer.take(request)
        elif refusal := self._why_refused(key, request):
            self._listener.send(sender, Refused(request.serial, refusal))
        else:
            asks[sender] = request

    def _why_refused(self, key: str, ask: Ask) -> str:
        if ask.version != protocol.VERSION:
            return "the server is another version of steer; restart it"
        if not (self._listener.opens(key, ask.study) and ask.model.isdigit()):
            return f"the server does not serve {ask.study}; name it in `steer serve`"
        return ""

    def _answer(self, names: tuple[str, str], asks: dict[bytes, Ask]) -> None:
        try:
            loaded = self._model(*names)
        except Exception as error:  # one study's fault must not end the service for the others
            for sender, ask in asks.items():
                self._listener.send(sender, _refusal(ask, error))
            return
        model = names, loaded.stamp, id(loaded)
        runs = {sender: self._peers[sender].run(ask, model) for sender, ask in asks.items()}
        # Each checkpoint in a batch has a cost of its own, so runs of one age go together.
        start = loaded.model.problem.grid.start
        senders = sorted(runs, key=lambda sender: _share_done(runs[sender], start))
        for first in range(0, len(senders), _BATCH):
            some = senders[first : first + _BATCH]
            batch = [(asks[one], runs[one]) for one in some]
            for sender, reply in zip(some, _replies(loaded.model, batch), strict=True):
                self._listener.send(sender, reply)

    def _forget(self) -> None:
        now = time.monotonic()
        if now - self._swept > FORGET_SECONDS / 10:
            self._swept, recent = now, now - FORGET_SECONDS
            self._peers = {key: peer for key, peer in self._peers.items() if peer.heard > recent}
            self._models = {key: one for key, one in self._models.items() if one.used > recent}


def _decoded(frames: Sequence[zmq.Frame]) -> protocol.Request:
    if len(frames) != 1 or len(frames[0]) > protocol.MOST_BYTES:
        raise ValueError(f"a message is one frame of at most {protocol.MOST_BYTES >> 20} MiB")
    request: protocol.Request = unpack(frames[0].bytes, protocol.Request)
    return request


def _share_done(run: RunSoFar, start: float) -> float:
    has_begun = len(run.rows) and run.end > start
    return float(run.rows.times[-1] - start) / (run.end - start) if has_begun else 0.0


def _replies(model: Model, batch: Sequence[tuple[Ask, RunSoFar]]) -> list[Reply]:
    """A batch that fails is halved until the run at fault is alone."""
    try:
        forecasts = model.forecast([run for _, run in batch])
    except Exception as error:
        if len(batch) == 1:
            return [_refusal(batch[0][0], error)]
        half = len(batch) // 2
        return _replies(model, batch[:half]) + _replies(model, batch[half:])
    return [Answered(ask.serial, one) for (ask, _), one in zip(batch, forecasts, strict=True)]


def _refusal(ask: Ask, error: Exception) -> Refused:
    if isinstance(error, SteerError):
        return Refused(ask.serial, str(error))
    log.warning("cannot answer for %s: %r", ask.study, error)
    return Refused(ask.serial, repr(error))
