"""A solver's command, and the programs that it runs through shells and scripts."""

from adapters.launch.call import Call, Launch, in_turn
from adapters.launch.shell import SHELLS, calls, shell_line

__all__ = ["SHELLS", "Call", "Launch", "calls", "in_turn", "shell_line"]
