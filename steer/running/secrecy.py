"""Which parts of a solver's environment must stay out of what is passed around."""

import re
from collections.abc import Mapping

HIDDEN = "[hidden]"  # in place of a secret
SECRET_NAME = re.compile(
    r"licen[cs]e|(?<![a-z])(?:lic|pass|auth|pin)(?![a-z])|key(?![a-z])|token|secret|passw|passphrase"
    r"|credential|cookie",
    re.IGNORECASE,
)


def secrets_in(environment: Mapping[str, str], command: str) -> set[str]:
    """Find the values of the variables that are named like secrets, or that the command uses."""
    used = re.findall(r"\$\{?(\w+)", command)
    values = (v for name, v in environment.items() if name in used or SECRET_NAME.search(name))
    parts = {part for value in values for part in (value, *value.splitlines())}
    return {part for part in parts if not re.fullmatch(r".{0,3}|\d{1,5}|true|false", part)}
