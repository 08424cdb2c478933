"""Finding the processes below the reaper, and noticing that one has ended."""

import os
import subprocess

import psutil

from steer.running.process import tree
from tests.support import eventually


def test_descendants_are_those_that_psutil_finds_as_they_come_and_go():
    shell = psutil.Popen(["sh", "-c", "read a; sh -c 'cat; true'; read a"], stdin=subprocess.PIPE)
    below = tree.Descendants(shell.pid)
    try:
        assert below.living() == []
        shell.stdin.write(b"\n")
        shell.stdin.flush()
        eventually(lambda: len(tree.descendants(shell)) == 2)
        assert set(below.living()) == set(tree.descendants(shell))
    finally:
        shell.communicate()
    assert below.living() == []


def test_followed_process_has_ended_even_before_its_parent_collects_it():
    process = psutil.Popen(["cat"], stdin=subprocess.PIPE)
    followed = tree.Followed(process)
    assert followed.alive()

    process.stdin.close()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert not followed.alive()

    process.wait()
    assert not followed.alive()
    assert not tree.Followed(process).alive()


def test_process_that_was_seen_before_it_started_the_solver_is_the_solver_afterwards():
    """So is each rank: it begins as a copy of mpirun, which must not get its signal."""
    process = psutil.Popen(["sh", "-c", "read a; exec wc"], stdin=subprocess.PIPE)
    try:
        assert tree.workers([process]) == []
        process.stdin.write(b"\n")
        process.stdin.flush()
        eventually(lambda: process.name() == "wc")

        assert tree.workers([process]) == [process]
    finally:
        process.kill()
        process.communicate()
