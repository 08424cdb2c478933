"""The names of the programs that stand around a solver: shells, launchers, filters and the like.

Each pattern is to match the whole of a program's name, without its folder.
"""

import re

# Shells
SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh"})  # those whose language steer reads
ANY_SHELL = re.compile("|".join([*sorted(SHELLS), "t?csh", "fish", "busybox"]))
SHELL_FIRST_LINE = re.compile(r"#!.*sh\b")  # begins a shell script
SOURCING = (".", "source")
KEYWORDS = re.compile(r"[{!]|if|then|else|elif|while|until|do")  # a command may follow these
SHELL_CHORES = re.compile(  # these have no bearing on a solver's results
    r"[.:\[}]|\[\[|fi|for|done|case|esac|set|unset|source|trap|cd|export"
    r"|exit|wait|echo|printf|test|true|false|module|ulimit|rm|mkdir|touch|date|ls|kill"
)

# Programs that start the program named after them
_MPI_COMMANDS = r"mpi(run|exec)(\.\w+)?|[op]rterun|srun|aprun|jsrun|ibrun"
_MPI_DAEMONS = r"[op]rted|prte|hydra_\w+"
_ATTACHED_PREFIXES = r"env|exec|time|timeout|nice|ionice|nohup|stdbuf|taskset|numactl"
LAUNCHERS = re.compile(f"{_MPI_COMMANDS}|{_MPI_DAEMONS}")
PREFIXES = re.compile(f"{_ATTACHED_PREFIXES}|setsid")
STARTERS = re.compile(f"{_MPI_COMMANDS}|{PREFIXES.pattern}")  # those that a user would type
ATTACHED_STARTERS = re.compile(f"{_MPI_COMMANDS}|{_ATTACHED_PREFIXES}")  # they wait for it too
NAMING_OPTIONS = frozenset(  # a launcher's, before the name of a job, a queue, a file or a folder
    "-J --job-name -p --partition -A --account -o --output -e --error -D --chdir -wdir".split()  # noqa: SIM905
)
CONTAINERS = re.compile(r"apptainer|singularity|.*\.sif")
INTERPRETERS = re.compile(r"python[\d.]*|julia|Rscript|octave|perl")
REPEATING = ("xargs", "parallel", "find")  # these may start it many times

# Solvers that have no adapter
GROMACS = re.compile(r"mdrun(_\w+)?")  # also as the word after gmx

# Programs that are no solver
EDITORS = re.compile(r"cat|sed|[gm]?awk")  # filters that can also make a solver's input
FILTERS = re.compile(
    rf"{EDITORS.pattern}|tee|[ef]?grep|tail|head|cut|tr|ts|gzip|xz|zstd|sleep|xargs|make|flock"
    r"|script"
)
COPIERS = ("cp", "ln", "mv", "rsync")
LOADS_SOFTWARE = ("conda", "mamba", "spack", "ml", *SOURCING)  # as in `spack load NAME`
RUNS_NOTHING = re.compile(  # to these, a solver's or a script's name is only text or a file
    r"echo|printf|which|type|command|module|test|\[|rm|mkdir|cp|mv|ln|ls|touch|chmod|cat|tee"
    r"|head|tail|[ef]?grep|sed|awk|diff|tar|rsync|ldd|dirname|basename|readlink|realpath"
)
WRITES_NO_SCRIPT = re.compile(  # these cannot change a script that they are not given by name
    r"set|unset|export|ulimit|umask|module|ml|source|\.|conda|spack|echo|printf|date|pwd|hostname"
    r"|mkdir|rm|true|tee|test|\["
)
