"""Reading shell lines and scripts for the programs that they run."""

import random
import re
import subprocess

import pytest

from adapters import Adapter, Launch
from adapters.launch import calls
from adapters.launch.shell import scripts_unchanged


def read(folder, line):
    return calls(Launch(folder, ("bash", "-c", line)))


def solves(folder, line):
    """Each call of `solve`, as its folder and its other words."""
    found = [call for call in read(folder, line) if call.words[0] == "solve"]
    return [" ".join([str(call.folder.relative_to(folder)), *call.words[1:]]) for call in found]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("(cd a && solve) && solve", ["a", "."]),
        ("{ cd a; solve; }; solve", ["a", "a"]),
        ("cd a | cat; solve", ["."]),
        ("cd a && solve > log 2>&1 | cat; solve", ["a > log 2 >& 1", "a"]),
        ("cd a && solve & solve", ["a", "."]),
        ("pushd a > /dev/null; solve; popd; solve", ["a", "."]),
        ("cd a; cd -; solve; cd a/b; cd ..; solve", [".", "a"]),
        ('top=$PWD; cd a; cd "$top/b"; solve', ["b"]),
        ("cd $STEER_TEST_UNKNOWN; solve", ["."]),
        ('echo "one\nsolve"; solve "x\ny"', [". x\ny"]),
        ("cat > f <<-'E' && solve 1\n\tcd a\n\tsolve 2\n\tE\nsolve 3", [". 1", ". 3"]),
        ("bash <<E\ncd a\nsolve\nE\nsolve", ["a", "."]),
        ("if cd a; then solve; fi", ["a"]),
        ("if x; then cd a; solve; else cd b; solve; fi", ["a", "b"]),
        ("if x; then cd a; solve; exit; fi; solve", ["a", "."]),
        ("case $x in a|b) solve 1;; (*) solve 2;; esac", [". 1", ". 2"]),
        ('never() { solve 0; }; go() { cd $1; shift; "$@"; }; go a solve 1', ["a 1"]),
        ("x=$(cd a; solve); solve `solve 1`", ["a", ". 1", ". $(solve 1)"]),
        ("solve -n $(nproc --all) $((1 << 2)) a#b # c", [". -n $(nproc --all) $((1 << 2)) a#b"]),
        ("x='1 2'; x=3 true; solve '$x' ${x% *}", [". $x 1"]),
        ("< in solve > log -v", [". -v < in > log"]),
        ("for case in a b; do (cd $case; solve); done", ["a", "b"]),
        ("[[ a < b && -f solve ]] && time (cd a; ! solve); eval 'solve 1'", ["a", ". 1"]),
        ("export x=1; y=2; sh -c 'cd a; solve $x $y $1' sh 3; solve", ["a 1 $y 3", "."]),
    ],
)
def test_calls_have_the_folder_and_words_that_a_shell_gives_them(tmp_path, line, expected):
    assert solves(tmp_path, line) == expected


@pytest.mark.parametrize(
    "line",
    [
        "cd ${0%/*} || exit 1",
        'cd "$(dirname "$0")"',
        "cd `dirname $0`",
        'here="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"; cd "$here"',
        'cd "$(dirname "$(readlink -f "$0")")"',
    ],
)
def test_script_goes_to_its_own_folder(tmp_path, line):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/Allrun").write_text(f"#!/bin/sh\n{line}\nsolve\n")
    assert solves(tmp_path, "chmod +x a/Allrun; a/Allrun; solve") == ["a", "."]
    assert solves(tmp_path, "cd a; sh Allrun") == ["a"]


def test_sourced_file_changes_the_shell_that_reads_it(tmp_path):
    (tmp_path / "settings").write_text("cd a; n=4\ngo() { solve $n; }\n")
    assert solves(tmp_path, ". ./settings; go") == ["a 4"]


def test_output_of_a_block_is_that_of_its_calls(tmp_path):
    found = read(tmp_path, "(cd a; one; two > own 2> errors) >> all; three >&2")
    assert [call.output for call in found] == [tmp_path / "all", tmp_path / "a/own", None]


class Solve(Adapter):
    def solver_name(self, launch, words):
        return words[0] if re.fullmatch("solve.?", words[0]) else ""


@pytest.mark.parametrize(
    ("line", "stages"),
    [
        ("for f in a b; do cp $f x; done; solve1; solve2", ("solve1", "solve2")),
        ("if x; then solve -parallel; else solve; fi", ("solve",)),
        ("if x; then solve; fi; if y; then :; else solve; fi", ("solve", "solve")),
        ("case $x in a) solve; solve;; b) solve;; esac", ("solve", "solve")),
        ("case $x in a) solve;& b) solve;; esac", ("solve", "solve")),
        ("for ((i = 0; i < 2; i++)); do solve; done", None),
        ("until solve; do :; done", None),
        ("go() { solve; }; while read x; do go; done < list", None),
        ("ls | xargs -n 1 sh -c solve", None),
    ],
)
def test_stages_are_the_most_solvers_that_can_run_in_turn(tmp_path, line, stages):
    assert Solve().stages(Launch(tmp_path, ("bash", "-c", line))) == stages


WORDS = ["a", "'b  c'", '"d\n$v"', "$v", '"$v"x', "e\\ f", "''", "${v%q}", "g#h", "'$v;'", "\\\ni"]
SHAPES = [
    "{0}\n{1}",
    "{0}; {1} # it's a comment\n:",
    "({0}\n); {1}",
    "{{ {0}\n}} && {{ {1}\n}}",
    "{{ {0}\n}} | cat; {1}",
    "{{ {0}\n}} & wait; {1}",
    "if {0}\nthen {1}\nfi",
    "for v in 1 '2 3'; do {0}\ndone; {1}",
    "case x in x) {0}\n;; esac; {1}",
    "f{2}() {{ {0}\n}}; {1}; f{2}",
    ": $( {0}\n); {1}",
    ": <<'E'; {{ :; }}\ncd a; solve \"\nE\n{0}; {1}",
    "pushd a; {0}; popd; {1}",
]


def random_script(chance, depth):
    if depth:
        parts = [random_script(chance, depth - 1) for _ in range(2)]
        return chance.choice(SHAPES).format(*parts, depth)
    solve = " ".join(["solve", *chance.sample(WORDS, 2)])
    return chance.choice([solve, solve, solve, "cd a", "v='r  sq'"])


def test_random_scripts_are_read_as_bash_runs_them(tmp_path, needs):
    needs("bash")
    (tmp_path / "/".join("a" * 100)).mkdir(parents=True)
    chance = random.Random(0)
    lines = [f"v=p; {random_script(chance, 3)}" for _ in range(100)]
    solve = """solve() { printf '%s|' "$PWD" "$@" >&3; printf '\\0' >&3; }; exec 3>&1 > /dev/null"""
    script = "\n".join([solve, *(f"({line}\n); printf @ >&3" for line in lines)])
    ran = subprocess.run(["bash"], input=script, cwd=tmp_path, text=True, capture_output=True)
    assert not ran.stderr
    for line, printed in zip(lines, ran.stdout.split("@")[:-1], strict=True):
        found = [call for call in read(tmp_path, line) if call.words[0] == "solve"]
        expected = "".join("|".join([str(c.folder), *c.words[1:], "\0"]) for c in found)
        assert printed == expected, line


def test_broken_and_endless_scripts_are_read_without_an_error(tmp_path):
    chance = random.Random(0)
    for _ in range(500):
        letters = list(random_script(chance, 2))
        for _ in range(4):
            letters[chance.randrange(len(letters))] = chance.choice(["", *"(){}<>|&;$`'\"\\\n~"])
        assert all(call.words for call in read(tmp_path, "".join(letters)))
    for line in ("(" * 2000, "f() { f; f; f; f; }; f", "cd " + "x" * 5000 + "; solve"):
        read(tmp_path, line)


def test_script_is_read_again_unless_it_is_known_to_be_unchanged(tmp_path):
    script, launch = tmp_path / "job.sh", Launch(tmp_path, ("sh", "job.sh"))
    script.write_text("first")

    with scripts_unchanged():
        before = calls(launch)
        script.write_text("second")
        assert calls(launch) == before

    assert [found[-1].words for found in (before, calls(launch))] == [("first",), ("second",)]
