"""How many cores a command asks for, through its MPI launcher or its solver's own options."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from adapters.launch.call import Call, Launch
from adapters.launch.names import GROMACS, LAUNCHERS, NAMING_OPTIONS, RUNS_NOTHING
from adapters.launch.programs import find_program
from adapters.launch.shell import calls


@dataclass(frozen=True)
class CoreOptions:
    """These are the options by which one program is told its cores, as regular expressions.

    A count follows its option directly, after `=`, or as the next word.
    """

    program: str
    ranks: str = ""
    threads: str = ""  # of each rank
    total: str = ""  # of threads, which the program divides among its ranks
    groups: str = ""  # such as nodes
    ranks_per_group: str = ""


@dataclass(frozen=True)
class CoreRequest:
    """This is what a command asks for. None stands for whatever it does not state as a number."""

    ranks: int | None = None
    threads: int | None = None  # of each rank
    total: int | None = None  # of cores, which may be more than ranks times threads
    has_launcher: bool = False  # such as mpirun, whether or not that is told how many ranks

    @property
    def cores(self) -> int | None:
        threads = self.threads or 1
        if self.total or (self.ranks is None and threads == 1):
            return self.total
        return (self.ranks or 1) * threads


# The first that matches a launcher's name holds.
_LAUNCHER_OPTIONS = (
    CoreOptions(
        "srun",
        ranks="-n|--ntasks",
        threads="-c|--cpus-per-task",
        groups="-N|--nodes",
        ranks_per_group="--ntasks-per-node",
    ),
    CoreOptions("aprun", ranks="-n|--pes", threads="-d|--cpus-per-pe"),
    CoreOptions("jsrun", ranks="-p|--np", groups="-n|--nrs", ranks_per_group="-a|--tasks_per_rs"),
    CoreOptions(
        LAUNCHERS.pattern,
        ranks="--?np?|-c",
        threads=r"--?cpus-per-(proc|rank)|--?map-by[ =]\S*:(?i:pe)",
    ),
)
_WITHOUT_VALUE = re.compile(  # a launcher's options after which the program may come
    r"-[lOQquvW]|-K\d?|--?(exact|exclusive|label|overcommit|overlap|pty|quiet|unbuffered|verbose"
    r"|whole|kill-on-bad-exit|oversubscribe|allow-run-as-root|report-bindings|tag-output"
    r"|use-hwthread-cpus|prepend-rank|genvall)"
)
_WITH_A_NAME = re.compile(r"--((map|rank)-by|bind-to|launcher|bootstrap)")  # such as node or ssh
_VARIABLE_OF_OPTIONS = re.compile(r"\$\{?\w*(OPT|FLAG|ARG|PARAM).*", re.IGNORECASE)
_WITH_TWO_VALUES = re.compile(r"--?\w*mca|-g?env")
_NEXT_PROGRAM = ":"  # as in mpirun -n 2 fluid : -n 1 solid

# Those of solvers that have no adapter. The others are among their adapters' conventions.
_SOLVER_OPTIONS = (
    CoreOptions(GROMACS.pattern, ranks="-ntmpi", threads="-ntomp", total="-nt"),
    CoreOptions(r"starccm\+|mapdl|ansys\d+", ranks="-np"),
    CoreOptions("comsol", ranks="-nn", threads="-np"),
    CoreOptions("cfx5solve", ranks="-part(ition)?"),
    CoreOptions(r"abaqus|abq\d+\w*", total="-?cpus"),
)


def core_request(launch: Launch, solver_options: Sequence[CoreOptions] = ()) -> CoreRequest:
    """The most cores that any call asks for, with the ranks and threads of the largest launcher.

    The threads of a program before or after the launcher say nothing of its ranks' threads.
    """
    options = (*solver_options, *_SOLVER_OPTIONS)
    requests = [_request_of(call, options) for call in calls(launch)]
    main = max(
        requests,
        key=lambda one: (one.has_launcher, one.cores or 1, one.ranks or 1),
        default=CoreRequest(),
    )
    return replace(main, total=_largest(one.cores for one in requests))


def command_lines(call: Call) -> tuple[tuple[str, ...], ...]:
    """The words of the commands that a call is inside, and then its own unless they are text."""
    is_text = RUNS_NOTHING.fullmatch(call.words[0])
    return call.within if is_text else (*call.within, call.words)


def _request_of(call: Call, solver_options: Sequence[CoreOptions]) -> CoreRequest:
    threads = call.omp_threads
    found = [CoreRequest(threads=int(threads) if re.fullmatch("[0-9]{1,9}", threads) else None)]
    for words in command_lines(call):
        for place, word in enumerate(words):
            name, arguments = Path(word).name, words[place + 1 :]
            if LAUNCHERS.fullmatch(name):
                found.append(_of_launcher(name, arguments, call.folder))
            own = (options for options in solver_options if re.fullmatch(options.program, name))
            found += [_read(options, arguments) for options in own]
    return CoreRequest(
        ranks=_largest(one.ranks for one in found),
        threads=_largest(one.threads for one in found),
        total=_largest(one.total for one in found),
        has_launcher=any(one.has_launcher for one in found),
    )


def _largest(counts: Iterator[int | None]) -> int | None:
    return max(filter(None, counts), default=None)


def _of_launcher(name: str, arguments: Sequence[str], folder: Path) -> CoreRequest:
    options = next(one for one in _LAUNCHER_OPTIONS if re.fullmatch(one.program, name))
    parts = groupby(arguments, key=lambda word: word == _NEXT_PROGRAM)
    programs = [_read(options, before_program(list(words), folder)) for _, words in parts]
    return CoreRequest(
        ranks=sum(program.ranks or 0 for program in programs) or None,
        threads=max((program.threads or 0 for program in programs), default=0) or None,
        has_launcher=True,
    )


def before_program(arguments: Sequence[str], folder: Path) -> Sequence[str]:
    """A launcher's own arguments, since its program may have a `-n` too."""
    values_to_come = 0
    for place, word in enumerate(arguments):
        if word.startswith("-"):
            is_whole = "=" in word or _WITHOUT_VALUE.fullmatch(word) or re.match(r"-\w\d", word)
            values_to_come = 2 if _WITH_TWO_VALUES.fullmatch(word) else 0 if is_whole else 1
            continue
        if not values_to_come and _VARIABLE_OF_OPTIONS.fullmatch(word):
            continue
        option = arguments[place - 1]
        may_be_program = values_to_come == 1 and option.startswith("--")
        is_name = option in NAMING_OPTIONS or _WITH_A_NAME.fullmatch(option)
        if not values_to_come or (may_be_program and not is_name and find_program(word, folder)):
            return arguments[:place]
        values_to_come -= 1
    return arguments


def _read(options: CoreOptions, arguments: Sequence[str]) -> CoreRequest:
    line = " ".join(re.sub(r"\s", "_", word) for word in arguments)

    def count(option: str) -> int | None:
        given = rf"(?<!\S)(?:{option})[ =]?(?P<count>[0-9]{{1,9}})(?![^\s:])"
        found = [int(match["count"]) for match in re.finditer(given, line)] if option else []
        return found[-1] if found else None

    groups = count(options.groups)
    in_groups = groups and groups * (count(options.ranks_per_group) or 1)
    ranks = count(options.ranks) or in_groups or count(options.ranks_per_group)
    return CoreRequest(ranks, count(options.threads), count(options.total))
