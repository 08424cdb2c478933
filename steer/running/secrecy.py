"""Which parts of a solver's environment must stay out of what is passed around."""

import re
from collections.abc import Mapping

HIDDEN = "[hidden]"  # in place of a secret
SECRET_NAME = re.compile(
    r"licen[cs]e|(?<![a-z])(?:lic|pass|auth|pin)(?![a-z])|key(?![a-z])|token|secret|passw|passphrase"
    r"|credential|cookie",
    re.IGNORECASE,
)
_TOO_COMMON = re.compile(r".{0,3}|\d{1,5}|true|false")  # to be hidden wherever it occurs


def secrets_in(environment: Mapping[str, str], command: str) -> set[str]:
    """The values of the variables that are named like secrets, or that the command uses."""
    used = re.findall(r"\$\{?(\w+)", command)
    values = (
        value for name, value in environment.items() if name in used or SECRET_NAME.search(name)
    )
    parts = {part for value in values for part in (value, *value.splitlines())}
    return {part for part in parts if not _TOO_COMMON.fullmatch(part)}
