"""On one machine: workers are child processes. Run as a program, this module is one of them."""

import os
import selectors
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from steer.campaign import machine, messages
from steer.campaign.executors import CLOSE_WAIT_SECONDS, END_OF_CAMPAIGN, Executor
from steer.campaign.messages import (
    FromWorker,
    Quit,
    RunOrder,
    ToWorker,
    WorkerExited,
    WorkerSetup,
)
from steer.campaign.run_template import RunTemplate
from steer.running.process.json_lines import JsonLines

WORKER_COMMAND = sys.executable, "-P", "-m", "steer.campaign.executors.local"


class _WorkerProcess(NamedTuple):
    process: subprocess.Popen[bytes]
    pipes: JsonLines  # to its standard input, and from its standard output


class LocalExecutor(Executor):
    """This executor starts a slot's worker when it is first needed, and keeps it for later runs."""

    def __init__(self, cores: int | None) -> None:
        super().__init__(cores)
        self._workers: dict[int, _WorkerProcess] = {}  # by slot
        self._selector = selectors.DefaultSelector()
        self._environment = dict(os.environ)  # of the workers; the manager's may lose its GPUs

    @staticmethod
    def applies(environment: Mapping[str, str]) -> bool:
        return True

    def start(self, setup: WorkerSetup, template: RunTemplate) -> None:
        self._setup = setup
        here = socket.gethostname()
        self.hosts = [here] * (self.cores or len(os.sched_getaffinity(0)))
        self.runs_have_gpus = template.gives_gpus
        self._refuse_stray_steps(template)
        if template.needs_equipment:
            self.equipment = {here: machine.equipment()}

    def launch(self, order: RunOrder) -> None:
        slot = order.allocation.slots[0]
        if slot not in self._workers:
            self.start_worker(slot, WORKER_COMMAND)
        self.send(slot, order)

    def start_worker(self, slot: int, command: Sequence[str]) -> None:
        """Start a command that is, or leads to, a worker on its standard input and output."""
        pipe = subprocess.PIPE
        # A campaign's manager gets Ctrl-C, and tells its workers to quit. Under `study.run` the
        # worker must get it too, since Python gives it to none but the main thread.
        apart = self._setup.in_campaign
        process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, start_new_session=apart, env=self._environment
        )
        assert process.stdin and process.stdout
        pipes = JsonLines(
            process.stdout.fileno(),
            process.stdin.fileno(),
            messages.encode,
            messages.decode_from_worker,
            messages.PREFIX,
        )
        self._workers[slot] = _WorkerProcess(process, pipes)
        self._selector.register(process.stdout, selectors.EVENT_READ, slot)
        self.send(slot, self._setup)

    def send(self, slot: int, message: ToWorker) -> None:
        if slot in self._workers:
            self._workers[slot].pipes.send(message)

    def receive(self, seconds: float) -> list[tuple[int, FromWorker]]:
        received: list[tuple[int, FromWorker]] = []
        for key, _ in self._selector.select(seconds):
            slot = key.data
            from_worker = self._workers[slot].pipes.receive()
            # A worker's reaper holds the pipe too, so it closes only after the solver has ended.
            if from_worker is None:
                self._selector.unregister(key.fileobj)
                self._workers.pop(slot).process.communicate()
                from_worker = [WorkerExited()]
            received += [(slot, message) for message in from_worker]
        return received

    def close(self) -> None:
        for slot in self._workers:
            self.send(slot, Quit(END_OF_CAMPAIGN))
        while self._workers:
            LocalExecutor.receive(self, CLOSE_WAIT_SECONDS)  # a subclass's may send more
        self._selector.close()


class _PipeConnection:
    """This is a worker's connection to the manager, over its standard input and output."""

    def __init__(self) -> None:
        self._pipes = JsonLines(
            sys.stdin.fileno(),
            sys.stdout.fileno(),
            messages.encode,
            messages.decode_to_worker,
            messages.PREFIX,
        )
        self._waiting: deque[ToWorker] = deque()

    def send(self, message: FromWorker) -> None:
        self._pipes.send(message)

    def receive(self, seconds: float) -> ToWorker | None:
        if not self._waiting and self._pipes.ready(seconds):
            received = self._pipes.receive()
            if received is None:
                return Quit("the death of the campaign's manager")
            self._waiting += received
        return self._waiting.popleft() if self._waiting else None


if __name__ == "__main__":
    from steer.campaign.worker import Worker

    Worker(_PipeConnection()).work()
