"""Keeps each live run's rows, and answers all waiting questions on a model together."""

import ctypes
import gc
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import torch
import zmq
from threadpoolctl import threadpool_limits

from steer.errors import SteerError
from steer.forecasting import storage
from steer.forecasting.examples import Memo, Question
from steer.forecasting.model import Model
from steer.forecasting.model_store import ModelStore
from steer.packing import unpack
from steer.series import Growing
from steer.serving import protocol
from steer.serving.listener import Listener
from steer.serving.protocol import Ask, Bye, Checked, Foreseen, Lost, Refused, Reply, Rows

FORGET_SECONDS = 900.0  # then a silent run is asked for its rows again, and an idle model reloaded
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3

log = logging.getLogger("steer")


@dataclass
class _Peer:
    rows: Growing = field(default_factory=Growing)
    memo: Memo = field(default_factory=dict)
    subject: object = None  # what the memo is of
    heard: float = 0.0

    def take(self, message: Rows) -> None:
        had, rows = self.rows.series, message.rows
        if message.first > len(had):
            return  # its next question is told that rows were lost
        if message.first < len(had):
            self.rows, self.memo = Growing(), {}
            self.rows.add(had := had[: message.first])
        shapes = [{n: v.shape[1:] for n, v in series.values.items()} for series in (had, rows)]
        if len(had) and len(rows) and (shapes[0] != shapes[1] or rows.times[0] <= had.times[-1]):
            raise ValueError("the rows do not continue those before")
        if rows.row_bytes * (len(had) + len(rows)) > protocol.MOST_RUN_BYTES:
            raise ValueError(f"a run's rows may take {protocol.MOST_RUN_BYTES >> 30} GiB at most")
        self.rows.add(rows)

    def question(self, ask: Ask, edition: object) -> Question:
        if self.subject != (subject := (edition, ask.point, ask.end)):
            self.subject, self.memo = subject, {}
        rows = self.rows.series[: ask.count]
        return Question(ask.point, rows, ask.end, ask.mask, self.memo, ask.earliest)


@dataclass
class _Loaded:
    model: Model
    stamp: int
    used: float = 0.0


class Server:
    def __init__(self, listener: Listener, device: torch.device) -> None:
        torch.set_num_threads(1)  # the cores are the solvers'
        threadpool_limits(1)
        # Else glibc unmaps each batch's arrays, and page faults are a third of the work.
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        gc.freeze()  # a full collection would go through all of torch, while runs wait
        self._listener, self._device = listener, device
        self._peers: dict[bytes, _Peer] = {}
        self._models: dict[tuple[str, str], _Loaded] = {}
        self._swept = time.monotonic()
        # A check goes through every checkpoint of a run, and must not keep the live ones waiting.
        self._checker = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,))
        self._checks: dict[bytes, Future[Reply]] = {}

    def serve(self, wanted: Callable[[], bool]) -> None:
        try:
            while wanted():
                self._turn()
        finally:
            self._checker.shutdown(cancel_futures=True)

    def model(self, study: str, name: str) -> _Loaded:
        models = ModelStore(Path(study))
        stamp, loaded = models.stamp(name), self._models.get((study, name))
        if loaded is None or loaded.stamp != stamp:
            loaded = _Loaded(storage.from_arrays(*models.load(name), self._device), stamp)
        self._models[study, name], loaded.used = loaded, time.monotonic()
        return loaded

    def _turn(self) -> None:
        """Take all that is waiting, and answer only each run's latest question."""
        asks: dict[bytes, Ask] = {}
        for sender, key, frames in self._listener.waiting(0.02 if self._checks else 0.1):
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
        for sender in [sender for sender, check in self._checks.items() if check.done()]:
            self._listener.send(sender, self._checks.pop(sender).result())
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
        if isinstance(request, Rows):
            peer.take(request)
        elif objection := self._objection(key, request):
            self._listener.send(sender, Refused(request.serial, objection))
        else:
            asks[sender] = request

    def _objection(self, key: str, ask: Ask) -> str:
        if ask.version != protocol.VERSION:
            return "the server is another version of steer; restart it"
        if not (self._listener.opens(key, ask.study) and ask.model.isdigit()):
            return f"the server does not serve {ask.study}; name it in `steer serve`"
        return ""

    def _answer(self, names: tuple[str, str], asks: dict[bytes, Ask]) -> None:
        try:
            loaded = self.model(*names)
        except Exception as error:  # one study's trouble must not end the service for the others
            for sender, ask in asks.items():
                self._listener.send(sender, _refusal(ask, error))
            return
        live = {}
        for sender, ask in asks.items():
            question = self._peers[sender].question(ask, (names, loaded.stamp, id(loaded)))
            if not ask.check:
                live[sender] = ask, question
            elif sender not in self._checks:
                self._checks[sender] = self._checker.submit(_checked, loaded.model, ask, question)
        # On a CPU, larger batches fall out of the cache and are slower for each run.
        senders, size = list(live), 64 if self._device.type == "cpu" else 1024
        for some in (senders[start : start + size] for start in range(0, len(senders), size)):
            replies = _foreseen(loaded.model, [live[sender] for sender in some])
            for sender, reply in zip(some, replies, strict=True):
                self._listener.send(sender, reply)

    def _forget(self) -> None:
        if (now := time.monotonic()) - self._swept > FORGET_SECONDS / 10:
            self._swept, recent = now, now - FORGET_SECONDS
            self._peers = {key: peer for key, peer in self._peers.items() if peer.heard > recent}
            self._models = {key: one for key, one in self._models.items() if one.used > recent}


def _decoded(frames: Sequence[zmq.Frame]) -> protocol.Request:
    if len(frames) != 1 or len(frames[0]) > protocol.MOST_BYTES:
        raise ValueError(f"a message is one frame of at most {protocol.MOST_BYTES >> 20} MiB")
    request: protocol.Request = unpack(frames[0].bytes, protocol.Request)
    return request


def _foreseen(model: Model, batch: Sequence[tuple[Ask, Question]]) -> list[Reply]:
    """A batch that fails is halved until the run at fault is alone."""
    try:
        outlooks = model.outlooks([question for _, question in batch])
        return [Foreseen(ask.serial, one) for (ask, _), one in zip(batch, outlooks, strict=True)]
    except Exception as error:
        if half := len(batch) // 2:
            return _foreseen(model, batch[:half]) + _foreseen(model, batch[half:])
        return [_refusal(batch[0][0], error)]


def _checked(model: Model, ask: Ask, question: Question) -> Reply:
    try:
        if (check := model.check(question, ask.broke)).stop_at is None:
            return Checked(ask.serial, check)
        then = replace(question, rows=question.rows[question.rows.times <= check.stop_at], memo={})
        return Checked(ask.serial, check, model.outlooks([then])[0])
    except Exception as error:
        return _refusal(ask, error)


def _refusal(ask: Ask, error: Exception) -> Refused:
    if isinstance(error, SteerError):
        return Refused(ask.serial, str(error))
    log.warning("cannot answer for %s: %r", ask.study, error)
    return Refused(ask.serial, repr(error))
