"""A process that cannot be seen from here is not dead for that."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from msgspec.structs import replace

from steer.series import NO_ROWS
from steer.study.owner import Lease, Owner
from steer.study.record import Run
from steer.study.store import Store
from tests.support import STEER, TOY_STUDY, made_run, stored

CONTAINER = "unshare", "--pid", "--fork", "--mount-proc"


def test_owner_in_another_container_is_judged_by_its_heartbeat(tmp_path):
    owner = replace(Owner.this_process(), born=-100, namespace=1)

    assert owner.alive(tmp_path)
    os.utime(tmp_path, (0, 0))
    assert not owner.alive(tmp_path)


def test_owner_that_was_stored_with_no_namespace_is_still_asked(tmp_path):
    me = Owner.this_process()
    text = msgspec.json.encode({"host": me.host, "pid": me.pid, "born": me.born})
    old = msgspec.json.decode(text, type=Owner)

    assert old.alive(tmp_path) and not replace(old, born=-100).alive(tmp_path)


def test_lease_has_one_owner_and_passes_on_at_once_when_it_dies(tmp_path):
    code = "import sys, pathlib; from steer.study.owner import Lease; "
    code += "print(Lease(pathlib.Path(sys.argv[1])).acquire(), flush=True); input()"
    path, pipe = tmp_path / "lease", subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", code, path], stdin=pipe, stdout=pipe) as holder:
        assert holder.stdout.readline() == b"True\n"
        assert not Lease(path).acquire()
        holder.kill()

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: Lease(path).acquire(), range(8))) == 1


def test_status_from_a_container_leaves_a_live_run_and_a_lease_alone(tmp_path):
    if subprocess.run(["env", *CONTAINER, "true"], capture_output=True).returncode:
        pytest.skip("a container needs the right to make one")
    store = Store(study := stored(tmp_path / "study", TOY_STUDY, []))
    point = {"power": 60, "rate": 0.4}
    record = made_run(1, point, [], {}, 10, status="running", owner=Owner.this_process()).record
    store.claim(["1"])
    journal, lease = store.begin(Run(record, NO_ROWS)), Lease(study / "models/.training")
    lease.acquire()

    said = subprocess.check_output([*CONTAINER, *STEER, "status", study], text=True)

    journal.close()
    lease.release()
    assert "1 running" in said and "A model is being trained" in said
    assert not (study / "runs/1/run.h5").exists()


BEATING = """\
import os, sys, time
from pathlib import Path
from steer.study import owner

owner.BEAT_SECONDS = 0.01
kept, ended, forked = (Path(name) for name in sys.argv[1:])
owner.heartbeat(kept)
owner.heartbeat(ended)()
parent = owner.Owner.this_process()
if not os.fork():
    owner.heartbeat(forked)
    while not forked.stat().st_mtime:
        time.sleep(0.01)
    os._exit(owner.Owner.this_process().pid == parent.pid)
while not kept.stat().st_mtime:
    time.sleep(0.01)
sys.exit(os.wait()[1] != 0)
"""


def test_heartbeat_lasts_until_it_is_ended_and_a_fork_has_its_own(tmp_path):
    paths = [tmp_path / name for name in ("kept", "ended", "forked")]
    for path in paths:
        path.touch()
        os.utime(path, (0, 0))

    subprocess.run([sys.executable, "-c", BEATING, *paths], check=True, timeout=60)

    assert [bool(path.stat().st_mtime) for path in paths] == [True, False, True]
