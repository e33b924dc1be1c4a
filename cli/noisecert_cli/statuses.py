"""The statuses with which a command ends after an error."""

import os

from noisecert.errors import UnusableDeviceError

BAD_INPUT = 2
CANNOT_WORK = 78
"""Tells a supervisor that its program cannot work on this host as it is. It is `EX_CONFIG` of `sysexits.h`."""
SUPERVISED = "NOISECERT_SUPERVISED"
"""A supervisor sets this variable for the programs that it starts."""


def status_for(error: Exception) -> int:
    return CANNOT_WORK if isinstance(error, UnusableDeviceError) and SUPERVISED in os.environ else BAD_INPUT
