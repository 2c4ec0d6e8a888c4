"""Asking the privileged helper to suspend the device, which the service has no right to do."""

import socket
from pathlib import Path

from teascout.core.errors import TeascoutError

SOCKET = Path("/run/teascout-suspend.sock")


def suspend(seconds: int, helper: Path = SOCKET) -> None:
    """Returns when the device is awake again."""
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(helper))
            connection.sendall(b"%d" % seconds)
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile(errors="replace") as reply:
                said = " ".join(reply.read().split())
    except OSError as error:
        raise TeascoutError(
            f"the suspend helper does not answer ({error.strerror}); it serves root and the user "
            "teascout once `teascout service install` has had a config with a suspend_command"
        ) from None
    if not said.endswith("awake"):
        raise TeascoutError(f"the device did not suspend: {said or 'the helper was stopped'}")
