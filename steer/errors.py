"""The one error that users are meant to see."""


class SteerError(Exception):
    """Input that steer cannot use. The message names the file, the place and the mend."""
