import http.client
import json
import signal
import threading

import pytest
from playwright.sync_api import expect

from steer.errors import SteerError
from steer.report.live import Server
from steer.study.journal import Arrived
from steer.study.owner import Owner
from steer.study.record import Source
from steer.study.store import Store
from tests.report import studies
from tests.support import eventually, stored


@pytest.fixture
def serve():
    servers = []

    def start(study):
        servers.append(Server(study))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def get(port, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        answer = response.status, response.read().decode(), response.headers["ETag"]
    connection.close()
    return answer


def test_page_follows_a_study_and_keeps_the_readers_choices(tmp_path, serve, opened):
    study = stored(tmp_path / "study", studies.STUDY, [])
    server, store = serve(study), Store(study)
    page = opened(server.address)
    page.clock.install()
    page.reload()

    def refreshed(check):
        """The page's clock is wound on, in place of waiting for it."""
        eventually(lambda: page.clock.fast_forward(30_000) or check(), seconds=30)

    expect(page.locator("#summary")).to_contain_text("no runs yet")
    whole = studies.run_of(1, {"T": studies.warming(60)})
    going = studies.made_run(1, {}, [], {}, 10, status="running", owner=Owner.this_process())
    store.claim(["1"])
    journal = store.begin(going)
    journal.append(Arrived(whole.rows[:31], Source(), 3.0))
    refreshed(lambda: page.get_by_text("running, at 30%").count())

    page.get_by_role("button", name="Running 1").click()
    page.get_by_role("button", name="Uncertainty").click()
    journal.append(Arrived(whole.rows[31:61], Source(), 6.0))
    stored(study, studies.STUDY, [studies.stopped(2, {"T": studies.warming(70)})])
    refreshed(lambda: "6 s of core time" in page.locator("#run").inner_text())
    journal.close()

    expect(page.locator("#summary")).to_contain_text("2 runs")
    expect(page.locator("#run h3")).to_have_text("1")
    expect(page.locator("[aria-pressed=true]")).to_have_text(["Running 1", "Uncertainty"])
    assert page.locator(".whole .simulated").get_attribute("d").count("L") == 60

    (study / "study.yaml").write_text("time: [")
    refreshed(lambda: "Not refreshed" in page.locator("#clock").inner_text())
    expect(page.locator("#clock")).to_contain_text("study.yaml")
    expect(page.locator("#run h3")).to_have_text("1")


def test_server_gives_only_the_page_and_its_data_and_only_under_its_own_name(mixed, serve):
    server = serve(mixed)
    port = server.server_port

    assert server.socket.getsockname()[0] == "127.0.0.1"
    assert get(port, "/run?name=late")[0] == get(port, "/", Host="localhost:9000")[0] == 200
    for path in "/study.yaml", "/runs/late/run.h5", "/run?name=../mixed/runs/late", "/run":
        assert get(port, path)[0] == 404
    for host in "example.org", f"localhost.example.org:{port}", "":
        status, text, _ = get(port, "/content", Host=host)
        assert status == 403 and "late" not in text


def test_unchanged_study_is_not_sent_again(mixed, serve):
    port = serve(mixed).server_port
    known = {"If-None-Match": get(port, "/content")[2]}

    assert get(port, "/content", **known)[:2] == (304, "")
    (mixed / "models/core-seconds").write_text("7200")
    assert get(port, "/content", **known)[0] == 200


def test_port_that_is_taken_is_named(mixed, serve):
    with pytest.raises(SteerError, match="leave --port out"):
        Server(mixed, serve(mixed).server_port)


def test_command_gives_its_address_and_ends_on_ctrl_c(mixed, live, work):
    command = live(["report", mixed, "--live", "--json"])
    eventually(lambda: (work / "steer.out").read_text().endswith("}\n"))
    address = json.loads((work / "steer.out").read_text().splitlines()[-1])["report"]

    assert "7 runs" in get(int(address.strip("/").rpartition(":")[2]), "/")[1]
    command.process.send_signal(signal.SIGINT)
    assert command.result().code == 0 and not (mixed / "report.html").exists()
