"""A real `steer serve`, over real sockets."""

import time

import numpy as np
import pytest
import zmq

from steer.packing import unpack
from steer.series import Series
from steer.serving import protocol
from steer.serving.client import Client
from tests.support import steer, toy_run
from tests.toy_solver import temperature

POINT = {"power": 75.0, "rate": 0.4}
TIMES = np.linspace(0, 10, 101)
ROWS = Series(TIMES, {"T": np.array([temperature(**POINT, t=t) for t in TIMES])})


@pytest.fixture
def address(tmp_path_factory):
    return f"ipc://{tmp_path_factory.mktemp('s')}/socket"


@pytest.fixture
def client(toy, address):
    connected = Client(address, str(toy), "000001", POINT, 10.0)
    yield connected
    connected.close()


def answer(client, rows, first):
    client.update(rows, first)
    client.ask()
    return client.receive(90)


def test_restarted_server_is_refilled_and_a_late_answer_is_dropped(toy, address, client, live):
    server = live(("serve", toy, "--bind", address))
    assert answer(client, ROWS[:31], 0).outlook.decision.stop
    server.process.kill()
    server.process.wait()

    live(("serve", toy, "--bind", address)).hear("serving")
    assert answer(client, ROWS[:41], 31).outlook.rest.times[0] == pytest.approx(4.1)

    client.ask()
    time.sleep(1)  # for the answer, a stop, to arrive unread
    assert not answer(client, ROWS[:2], 1).outlook.decision.stop  # the solver has started again


def test_bad_message_or_unknown_study_harms_no_other_run(toy, work, address, live):
    live(("serve", toy, "--bind", address)).hear("serving")
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.connect(address)
        socket.send(b"not a message")
        assert socket.poll(30_000)
        assert "bad message" in unpack(socket.recv(), protocol.Reply).reason
    stranger = Client(address, str(work), "000001", POINT, 10.0)
    assert "does not serve" in answer(stranger, ROWS[:31], 0).reason
    stranger.close()

    result = steer(*toy_run(toy, "--server", address), cwd=work, TOY_PACE="0.3")

    assert result.json["status"] == "stopped"


def test_run_whose_server_is_not_there_goes_to_its_end(toy, work, address):
    result = steer(*toy_run(toy, "--server", address), cwd=work, TOY_PACE="0.01")

    assert (result.json["status"], result.json["simulated_until"]) == ("completed", 10)
