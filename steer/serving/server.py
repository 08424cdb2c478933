"""Keeps each live run's rows, and answers for the models of some studies."""

import functools
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
import torch
import zmq

from steer.errors import SteerError
from steer.learning import storage
from steer.learning.examples import example
from steer.learning.model import Model
from steer.learning.shelf import Shelf
from steer.packing import pack, unpack
from steer.series import Growing, Series
from steer.serving import protocol
from steer.serving.protocol import Ask, Bye, Checked, Foreseen, Lost, Refused

FORGET_SECONDS = 3600  # a client that was silent for longer is asked for its rows again
_MODELS_KEPT = 8
_MESSAGES_A_TURN = 10_000

log = logging.getLogger("steer")


@dataclass
class _Peer:
    rows: Growing = field(default_factory=Growing)
    heard: float = 0.0


class Server:
    def __init__(self, studies: Iterable[Path], address: str) -> None:
        torch.set_num_threads(1)  # the cores are the solvers'
        self._studies = {str(study.resolve()) for study in studies}
        self._peers: dict[bytes, _Peer] = {}
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.ROUTER)
        self._socket.maxmsgsize = protocol.MOST_BYTES
        try:
            self._socket.bind(address)
        except zmq.ZMQError as error:
            raise SteerError(f"cannot listen at {address}: {error.strerror}") from None
        self.model = functools.lru_cache(_MODELS_KEPT)(self._load)

    def serve(self, wanted: Callable[[], bool]) -> None:
        try:
            while wanted():
                if self._socket.poll(100):
                    self._turn()
        finally:
            self._context.destroy(linger=0)

    def _turn(self) -> None:
        """Take all that is waiting, and answer only each run's latest question."""
        questions: dict[bytes, Ask] = {}
        for _ in range(_MESSAGES_A_TURN):
            if not self._socket.poll(0):
                break
            identity, *frames = self._socket.recv_multipart()
            try:
                self._take(identity, unpack(frames[0], protocol.Request), questions)
            except (msgspec.DecodeError, ValueError, KeyError, IndexError) as error:
                self._peers.pop(identity, None)
                self._socket.send_multipart([identity, pack(Refused(0, f"bad message: {error}"))])
        for identity, question in questions.items():
            self._socket.send_multipart([identity, pack(self._reply(identity, question))])
        recent = time.monotonic() - FORGET_SECONDS
        self._peers = {key: peer for key, peer in self._peers.items() if peer.heard > recent}

    def _take(
        self, identity: bytes, request: protocol.Request, questions: dict[bytes, Ask]
    ) -> None:
        if isinstance(request, Bye):
            self._peers.pop(identity, None)
            questions.pop(identity, None)
            return
        peer = self._peers.setdefault(identity, _Peer())
        peer.heard = time.monotonic()
        if isinstance(request, Ask):
            questions[identity] = request
        elif request.first <= len(peer.rows.series):
            peer.rows.cut(request.first)
            peer.rows.add(request.rows)

    def _reply(self, identity: bytes, ask: Ask) -> protocol.Reply:
        rows = self._peers.get(identity, _Peer()).rows.series
        if ask.version != protocol.VERSION:
            return Refused(ask.serial, "the server is another version of steer; restart it")
        if len(rows) < ask.count:
            return Lost(ask.serial)
        try:
            return _answer(self.model(ask.study, ask.model), ask, rows[: ask.count])
        except SteerError as error:
            return Refused(ask.serial, str(error))
        except Exception as error:  # one run's trouble must not end the service for the others
            log.exception("cannot answer for %s", ask.study)
            return Refused(ask.serial, repr(error))

    def _load(self, study: str, name: str) -> Model:
        if study not in self._studies or not name.isdigit():
            raise SteerError(f"the server does not serve {study}; name it in `steer serve`")
        return storage.from_arrays(*Shelf(Path(study)).load(name))


def _answer(model: Model, ask: Ask, rows: Series) -> protocol.Reply:
    if not ask.check:
        return Foreseen(ask.serial, model.outlook(ask.point, rows, ask.end))
    whole = model.card.grid.to_end(rows.numbers(), ask.end, whole=not ask.broke)
    run = example(model.card, ask.point, whole, ask.end, np.inf if ask.broke else rows.times[-1])
    return Checked(ask.serial, model.checks([run], [ask.broke])[0])
