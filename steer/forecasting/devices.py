"""The device that the user named. Importing this imports torch."""

import torch

from steer.errors import SteerError
from surrogates.device import pick


def named(name: str) -> torch.device:
    try:
        return pick(name)
    except ValueError as error:
        raise SteerError(f"--device: {error}") from None
