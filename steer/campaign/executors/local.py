"""Workers as child processes, with a line of JSON for each message. As a program, one of them."""

import contextlib
import os
import select
import selectors
import socket
import subprocess
import sys
from collections.abc import Sequence

from steer.campaign import messages
from steer.campaign.messages import Briefing, Dismissed, FromWorker, Gone, Order, ToWorker

WORKER = sys.executable, "-P", "-m", "steer.campaign.executors.local"


class _Pipes:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self.incoming, self._outgoing, self._unread = incoming, outgoing, b""

    def write(self, message: messages.Message) -> None:
        data = messages.encode(message) + b"\n"
        with contextlib.suppress(BrokenPipeError):  # reading tells of that
            while data:
                data = data[os.write(self._outgoing, data) :]

    def read(self) -> list[bytes] | None:
        """None once the other end has closed."""
        data = os.read(self.incoming, 1 << 16)
        *lines, self._unread = (self._unread + data).split(b"\n")
        return [line for line in lines if line.startswith(b'{"type"')] if data else None


class LocalExecutor:
    def __init__(self, cores: int) -> None:
        self.hosts, self.remote = [socket.gethostname()] * cores, False
        self._workers: dict[int, tuple[subprocess.Popen[bytes], _Pipes]] = {}
        self._selector = selectors.DefaultSelector()

    def order(self, slots: tuple[int, ...], briefing: Briefing, order: Order) -> None:
        if slots[0] not in self._workers:
            self.hire(slots[0], WORKER, briefing)
        self.send(slots[0], order)

    def hire(self, slot: int, command: Sequence[str], briefing: Briefing) -> None:
        pipe = subprocess.PIPE
        # In a session of its own: Ctrl-C is for the scheduler, which then dismisses it.
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
        assert process.stdin and process.stdout
        self._workers[slot] = process, _Pipes(process.stdout.fileno(), process.stdin.fileno())
        self._selector.register(process.stdout, selectors.EVENT_READ, slot)
        self.send(slot, briefing)

    def send(self, slot: int, message: ToWorker) -> None:
        if slot in self._workers:
            self._workers[slot][1].write(message)

    def receive(self, seconds: float) -> list[tuple[int, FromWorker]]:
        heard: list[tuple[int, FromWorker]] = []
        for key, _ in self._selector.select(seconds):
            process, pipes = self._workers[key.data]
            # A worker's keeper holds the pipe too, so it closes only after the solver has ended.
            if (lines := pipes.read()) is None:
                self._selector.unregister(key.fileobj)
                del self._workers[key.data]
                process.communicate()
                heard.append((key.data, Gone()))
            heard += [(key.data, messages.from_worker.decode(line)) for line in lines or ()]
        return heard

    def close(self) -> None:
        for slot in self._workers:
            self.send(slot, Dismissed("the end of the campaign"))
        while self._workers:
            LocalExecutor.receive(self, 1.0)
        self._selector.close()


class _Line:
    def __init__(self) -> None:
        self._pipes = _Pipes(0, 1)
        self._waiting: list[bytes] = []

    def send(self, message: FromWorker) -> None:
        self._pipes.write(message)

    def receive(self, seconds: float) -> ToWorker | None:
        if not self._waiting and select.select([0], [], [], seconds)[0]:
            if (lines := self._pipes.read()) is None:
                return Dismissed("the scheduler's death")
            self._waiting = lines
        return messages.to_worker.decode(self._waiting.pop(0)) if self._waiting else None


if __name__ == "__main__":
    from steer.campaign.worker import Worker

    Worker(_Line()).work()
