"""libEnsemble's side of scheduling.py: prints its runs a second, and its seconds to a kill."""

import sys
import time

import numpy as np
from libensemble.executors import Executor
from libensemble.libE import libE
from libensemble.message_numbers import EVAL_GEN_TAG, FINISHED_PERSISTENT_GEN_TAG
from libensemble.tools.persistent_support import PersistentSupport


def simulate(rows, persistent, specs, info):
    """The path on which a run can be cancelled: it polls both the solver and the manager."""
    began = time.time()
    task = info["executor"].submit(app_name="sleep", app_args=str(rows["x"][0]))
    status = info["executor"].polling_loop(task, poll_manager=True)
    out = np.zeros(1, specs["out"])
    out["began"], out["ended"] = began, time.time()
    return out, persistent, status


def generate(rows, persistent, specs, info):
    """Ask for trivial runs, and then for long ones that are cancelled one by one."""
    manager = PersistentSupport(info, EVAL_GEN_TAG)
    runs, kills = specs["user"]["counts"]
    manager.send(np.zeros(runs, specs["out"]))
    done = []
    while len(done) < runs:
        done += list(manager.recv()[2])
    rate = runs / (max(row["ended"] for row in done) - min(row["began"] for row in done))
    delays = []
    for number in range(runs, runs + kills):
        manager.send(np.full(1, 60.0, specs["out"]))
        time.sleep(0.5 + 0.1 * number / kills)
        decided = time.time()
        manager.request_cancel_sim_ids([number])
        delays.append(manager.recv()[2]["ended"][0] - decided)
    print(rate, np.median(delays), flush=True)
    return None, persistent, FINISHED_PERSISTENT_GEN_TAG


if __name__ == "__main__":
    from libensemble.alloc_funcs.start_only_persistent import only_persistent_gens

    Executor().register_app("/bin/sleep", "sleep")
    user = {"counts": list(map(int, sys.argv[1:]))}
    libE(
        {"sim_f": simulate, "in": ["x"], "out": [("began", float), ("ended", float)]},
        {"gen_f": generate, "out": [("x", float)], "persis_in": ["began", "ended"], "user": user},
        {"wallclock_max": 120},
        alloc_specs={
            "alloc_f": only_persistent_gens,
            "user": {"async_return": True, "active_recv_gen": True},
        },
        libE_specs={
            "comms": "local",
            "nworkers": 2,
            "gen_on_manager": True,
            "kill_canceled_sims": True,
        },
    )
