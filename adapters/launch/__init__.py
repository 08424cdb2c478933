"""A solver's command, and the programs that it runs through shells and scripts."""

from adapters.launch.call import Call, Launch, Program, in_turn
from adapters.launch.shell import calls, shell_line

__all__ = ["Call", "Launch", "Program", "calls", "in_turn", "shell_line"]
