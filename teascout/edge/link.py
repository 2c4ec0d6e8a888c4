"""How the web page reaches a running daemon: for a camera's latest picture, and to offer the time.

The socket is in Linux's abstract namespace, so it works on a full or read-only disk, wears no card
and leaves no file behind. Each side checks who the other is. A request is a line of JSON; a reply
is a line of JSON, then a picture's raw pixels. The camera loop never touches the socket.
"""

import json
import os
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from teascout.core.errors import TeascoutError

_WATCHED_S = 5.0  # after the last request for a camera's picture
_PATIENCE_S = 2.0  # of the daemon with a caller, which waits longer for its own turn
_MAX_REQUEST_BYTES = 10_000


class NoDaemon(TeascoutError):
    """No daemon answers for this data directory."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A judged picture, as it is shown to someone who aims the camera."""

    image_bgr: np.ndarray
    leaves: list[dict[str, Any]]  # a `box`; also what `Leaf.record` says, once the leaf is named
    reason: str | None  # why it could not be judged
    min_leaf_px: int
    logged: bool = True  # not between bursts
    made_s: float = field(default_factory=time.monotonic)


class Link:
    """The daemon's end. Its thread sleeps until someone calls."""

    def __init__(
        self,
        data_dir: Path,
        view_of: Callable[[str], Snapshot | None],
        offer_time: Callable[[float], None],
    ) -> None:
        self._data_dir, self._view_of, self._offer_time = data_dir, view_of, offer_time
        self._watched_s: dict[str, float] = {}
        self._turned_s: float | None = None
        self._listener: socket.socket | None = None

    def open(self) -> None:
        if sys.platform != "linux":
            return
        listener = socket.create_server(_address(self._data_dir), family=socket.AF_UNIX)
        self._listener = listener
        self._thread = threading.Thread(
            target=self._answer_all, args=[listener], name="link", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        if self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)  # which wakes `accept`
            self._thread.join(_PATIENCE_S)
            self._listener.close()

    def turned(self) -> None:
        """The camera loop has made another turn."""
        self._turned_s = time.monotonic()

    def is_watched(self, camera: str) -> bool:
        return time.monotonic() < self._watched_s.get(camera, 0)

    def _answer_all(self, listener: socket.socket) -> None:
        while True:
            try:
                caller, _ = listener.accept()
            except OSError:
                return
            # A caller that stalls, hangs up or talks nonsense harms only itself.
            with caller, suppress(OSError, ValueError, LookupError, TypeError):
                caller.settimeout(_PATIENCE_S)
                if _is_trusted(caller, self._data_dir):
                    self._answer(caller)

    def _answer(self, caller: socket.socket) -> None:
        with caller.makefile("rb") as stream:
            request = json.loads(stream.readline(_MAX_REQUEST_BYTES))
        if "pulse" in request:
            turned_s = self._turned_s
            return _send(caller, {"quiet_s": time.monotonic() - turned_s if turned_s else 0})
        if "time_s" in request:
            self._offer_time(float(request["time_s"]))
            return _send(caller, {})
        view = self._view_of(request["camera"])
        self._watched_s[request["camera"]] = time.monotonic() + _WATCHED_S
        if view is None or view.made_s == request["held_s"]:
            return _send(caller, {})
        facts = dict(vars(view))
        pixels = np.ascontiguousarray(facts.pop("image_bgr"))
        _send(caller, facts | {"shape": pixels.shape})
        caller.sendall(pixels.data)


def fetch_view(data_dir: Path, camera: str, held_s: float | None = None) -> Snapshot | None:
    """The camera's latest view; None if it has none, or only the one with `made_s` of `held_s`."""
    facts, pixels = _ask(data_dir, {"camera": camera, "held_s": held_s})
    return None if pixels is None else Snapshot(pixels, **facts)


def quiet_s(data_dir: Path) -> float:
    """Since the camera loop's last turn."""
    return _ask(data_dir, {"pulse": True})[0]["quiet_s"]


def offer_time(data_dir: Path, time_s: float) -> None:
    _ask(data_dir, {"time_s": time_s})


def _ask(data_dir: Path, request: dict[str, Any]) -> tuple[dict[str, Any], np.ndarray | None]:
    if sys.platform != "linux":
        raise NoDaemon("the page can reach a daemon only on Linux")
    try:
        with socket.socket(socket.AF_UNIX) as daemon, daemon.makefile("rb") as stream:
            daemon.settimeout(3 * _PATIENCE_S)
            daemon.connect(_address(data_dir))
            if not _is_trusted(daemon, data_dir):
                raise PermissionError
            _send(daemon, request)
            facts = json.loads(stream.readline())
            if (shape := facts.pop("shape", None)) is None:
                return facts, None
            return facts, np.frombuffer(stream.read(np.prod(shape)), np.uint8).reshape(shape)
    except (OSError, ValueError):
        raise NoDaemon(
            "no daemon answers; start `teascout run` on this data directory, as the same user"
        ) from None


def _send(peer: socket.socket, message: dict[str, Any]) -> None:
    peer.sendall(json.dumps(message).encode() + b"\n")


def _address(data_dir: Path) -> str:
    """The same by whatever path the folder is named."""
    folder = data_dir.stat()
    return f"\0teascout-{folder.st_dev}-{folder.st_ino}"


def _is_trusted(peer: socket.socket, data_dir: Path) -> bool:
    credentials = struct.Struct("iII")  # process, user, group
    _, user, _ = credentials.unpack(
        peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    )
    return user in (0, os.geteuid(), data_dir.stat().st_uid)
