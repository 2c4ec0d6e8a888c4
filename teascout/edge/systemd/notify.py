"""Telling systemd how the daemon is doing (sd_notify). Outside a service this does nothing."""

import os
import socket
import time
from contextlib import suppress


class Notifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        # Often enough that a few lost or late messages do no harm.
        self._feed_every_s = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6 / 10
        self._next_feed_s = 0.0

    def status(self, text: str) -> None:
        """One line for `systemctl status`."""
        self._send("STATUS=" + " ".join(text.split()))

    def ready(self) -> None:
        """Call once the engines are built: the watchdog starts here."""
        self._send("READY=1")

    def progress(self) -> None:
        """Feeds the watchdog. Call at each turn of the loop that does the work."""
        if self._feed_every_s and time.monotonic() >= self._next_feed_s:
            self._next_feed_s = time.monotonic() + self._feed_every_s
            self._send("WATCHDOG=1")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def _send(self, message: str) -> None:
        if not self._address:
            return
        # A manager that is busy or restarting must neither block nor end the daemon.
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.settimeout(1)
            sender.sendto(message.encode(errors="replace"), self._address)
