import http.client
import json
import signal

import pytest

from steer.errors import SteerError
from steer.report.live import Server
from tests.support import eventually


def get(port, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        answer = response.status, response.read().decode(), response.headers["ETag"]
    connection.close()
    return answer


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
