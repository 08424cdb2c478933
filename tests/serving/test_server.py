"""A real `steer serve`, over real sockets."""

import os
import shutil
import signal
import time

import numpy as np
import pytest
import zmq

from steer import Study
from steer.packing import pack, unpack
from steer.series import Series
from steer.serving import keys, protocol
from steer.serving.client import AskingRun, Client
from steer.stopping.evaluate import evaluate
from steer.stopping.problem import RunSoFar
from tests.support import eventually, steer, toy_run
from tests.toy_solver import temperature

POINT = {"power": 75.0, "rate": 0.4}
TIMES = np.linspace(0, 10, 101)
ROWS = Series(TIMES, {"T": np.array([temperature(**POINT, t=t) for t in TIMES])})


@pytest.fixture
def address(tmp_path_factory):
    return f"ipc://{tmp_path_factory.mktemp('s')}/socket"


@pytest.fixture
def context():
    made = zmq.Context()
    made.linger = 0
    yield made
    made.destroy(linger=0)


def client_of(context, address, study, point=POINT):
    return Client(context, address, AskingRun(study, "000001", point, 10.0))


def serving(live, *words):
    server = live(("serve", *words))
    server.hear("--server ")
    return server, server.said().split()[-1]


def answer(client, rows, first):
    client.update(rows, first)
    client.ask(len(rows))
    return client.receive(90)


def test_restarted_server_is_refilled_and_a_late_answer_is_dropped(toy, context, live):
    server, address = serving(live, toy, "--bind", "tcp://127.0.0.1:*")
    client = client_of(context, address, toy)
    assert answer(client, ROWS[:31], 0).forecast.rest.times[0] == pytest.approx(3.1)
    server.process.kill()
    server.process.wait()

    serving(live, toy, "--bind", address)
    assert answer(client, ROWS[:41], 31).forecast.rest.times[0] == pytest.approx(4.1)

    client.ask(41)
    assert client.socket.poll(30_000)  # the answer has arrived unread
    assert answer(client, ROWS[:2], 1).forecast.checkpoint == 1  # the solver has started again


def test_frames_that_no_message_can_hold_are_refused_with_what_to_change(toy, address, context):
    client, images = client_of(context, address, toy), np.broadcast_to(0.0, (128, 256, 256, 4))
    client.update(ROWS, 0, frames=Series(np.arange(128.0), {"T": images}))
    client.ask(len(ROWS))
    assert "lower world.pixels" in client.receive().reason


def test_refused_question_is_repeated_until_the_server_serves_the_study(
    toy, tmp_path, address, context, live, monkeypatch
):
    monkeypatch.setattr("steer.serving.client.REPEAT_SECONDS", 0.2)
    server, _ = serving(live, shutil.copytree(toy, tmp_path / "other"), "--bind", address)
    client = client_of(context, address, toy)
    assert "does not serve" in answer(client, ROWS[:31], 0).reason
    server.process.terminate()
    server.process.wait()

    serving(live, toy, "--bind", address)

    eventually(lambda: isinstance(client.receive(1), protocol.Answered))


def test_run_that_starts_before_the_server_has_written_its_keys_finds_them(
    toy, context, live, monkeypatch
):
    monkeypatch.setattr("steer.serving.client.REPEAT_SECONDS", 1e6)
    _, address = serving(live, toy, "--bind", "tcp://127.0.0.1:*")
    (toy / keys.FOLDER).rename(toy / "later")
    client = client_of(context, address, toy)
    client.update(ROWS[:31], 0)
    client.ask(31)
    assert client.receive() is None

    (toy / "later").rename(toy / keys.FOLDER)

    assert isinstance(client.receive(90), protocol.Answered)


def test_tcp_lets_in_only_a_studys_own_key_and_only_to_that_study(toy, tmp_path, context, live):
    other = shutil.copytree(toy, tmp_path / "other")
    _, address = serving(live, toy, other, "--bind", "tcp://127.0.0.1:*")
    modes = [path.stat().st_mode & 0o077 for path in (toy / ".keys", *toy.glob(".keys/[rs]*"))]
    assert modes == [0, 0, 0]
    question = pack(protocol.Ask(protocol.VERSION, 1, str(toy), "000001", POINT, 10.0, 0))
    (own, server), (others, _) = keys.for_run(toy), keys.for_run(other)
    sockets = {}
    for secret in (None, zmq.curve_keypair()[1], others, own):
        sockets[secret] = socket = context.socket(zmq.DEALER)
        if secret:
            socket.curve_secretkey, socket.curve_serverkey = secret, server
            socket.curve_publickey = zmq.curve_public(secret)
        socket.connect(address)
        socket.send(pack(protocol.NewRows(0, ROWS[:0])))
        socket.send(question)

    assert isinstance(unpack(sockets.pop(own).recv(), protocol.Reply), protocol.Answered)
    assert "does not serve" in unpack(sockets.pop(others).recv(), protocol.Reply).reason
    assert not any(socket.poll(300) for socket in sockets.values())


def test_runs_in_one_batch_get_their_own_answers_and_bad_ones_harm_none(toy, work, context, live):
    server, address = serving(live, toy)
    assert "another server" in steer("serve", toy, "--bind", address, code=2).err
    points = [{"power": 55.0 + 4 * number, "rate": 0.4} for number in range(10)]
    rows = [
        Series(TIMES, {"T": np.array([temperature(**point, t=t) for t in TIMES])})[: 5 + 9 * number]
        for number, point in enumerate(points)
    ]
    clients = [client_of(context, address, toy, point) for point in [*points, {"power": 1.0}]]
    clients.append(client_of(context, address, work))
    raw = context.socket(zmq.DEALER)
    raw.connect(address)
    for client in clients:
        answer(client, ROWS[:1], 0)

    server.process.send_signal(signal.SIGSTOP)  # so that all the questions wait together
    for client, own in zip(clients, [*rows, ROWS, ROWS], strict=True):
        client.update(own, 0)
        client.ask(len(own))
    backwards = {"type": "Rows", "first": 0, "rows": Series(TIMES[::-1], {})}
    for frames in ([b"not a message"], [b"", b""], [pack(backwards)]):
        raw.send_multipart(frames)
    time.sleep(0.2)
    server.process.send_signal(signal.SIGCONT)

    assert all("bad message" in unpack(raw.recv(), protocol.Reply).reason for _ in range(3))
    *answers, incomplete, unknown = (client.receive(60) for client in clients)
    assert "rate" in incomplete.reason and "does not serve" in unknown.reason
    study = Study.open(toy)
    for point, own, reply in zip(points, rows, answers, strict=True):
        alone = study.forecast(point, own.times, own.values)
        rule, run = study.history().rule(study.model()), RunSoFar(point, own, 10.0)
        assert evaluate(rule, run, reply.forecast).sentence == alone.reason
        assert reply.forecast.rest.values["T"][-1] == pytest.approx(alone.mean["T"][-1])


def test_frozen_server_holds_no_solver_up_and_stops_the_run_once_it_thaws(toy, work, live):
    (elsewhere := work.with_name("elsewhere")).mkdir()
    server = live(("serve", toy, "--bind", "tcp://127.0.0.1:*"), elsewhere)
    server.hear("--server ")
    os.kill(server.process.pid, signal.SIGSTOP)
    run = live(toy_run(toy, "--server", server.said().split()[-1]), TOY_PACE="0.2")
    eventually(lambda: (work / "out.csv").exists() and "\n2.5," in (work / "out.csv").read_text())

    os.kill(server.process.pid, signal.SIGCONT)

    result = run.result().json
    assert (result["status"], result["model"]) == ("stopped", "000001")


def test_device_that_is_not_there_is_refused(toy):
    assert "choose from auto, cpu" in steer("serve", toy, "--device", "cuda:99", code=2).err


def test_run_whose_server_is_not_there_goes_to_its_end(toy, work, address):
    result = steer(*toy_run(toy, "--server", address), cwd=work, TOY_PACE="0.01")

    assert (result.json["status"], result.json["simulated_until"]) == ("completed", 10)
