"""Real gpsd, fed by gpsfake."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import datetime, timedelta, timezone
from functools import reduce
from operator import xor
from pathlib import Path

import pytest

from teascout.edge.positions import open_positions
from tests.edge.sources.helpers import until
from tests.edge.sources.rtsp_server import free_port

pytestmark = pytest.mark.skipif(
    not shutil.which("gpsfake"), reason="needs gpsfake: run .ci/system-packages"
)
NOON = datetime(2026, 6, 1, 12, tzinfo=timezone.utc)
KERICHO = "0022.0000,S,03517.0000,E"


def nmea(locks):
    """A receiver at rest. As many do, it repeats its last position while it has no fix."""
    for second, locked in enumerate(locks):
        at = NOON + timedelta(seconds=second)
        for body in (
            f"GPGGA,{at:%H%M%S}.00,{KERICHO},{int(locked)},{8 * locked:02},1.0,2000.0,M,-16.0,M,,",
            f"GPRMC,{at:%H%M%S}.00,{'A' if locked else 'V'},{KERICHO},0.0,0.0,{at:%d%m%y},,",
        ):
            yield f"${body}*{reduce(xor, body.encode()):02X}\r\n"


@contextmanager
def gpsfake(port, locks):
    # As root, gpsd would offer the made-up time to this machine's clock service.
    user = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        (Path(folder) / "log").write_text("".join(nmea(locks)))
        command = ["gpsfake", "-q", "-t", "-c", "0.02", "-P", str(port), "log"]
        environment = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "TMPDIR": folder}
        environment["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={folder}/no-bus"
        with subprocess.Popen(
            command, cwd=folder, env=environment, start_new_session=True, **user
        ) as process:
            try:
                yield
            finally:
                os.killpg(process.pid, signal.SIGTERM)


def test_position_and_time_come_with_a_fix_and_go_with_it():
    port = free_port()
    with closing(open_positions(f"gpsd:127.0.0.1:{port}")) as gps:
        until(lambda: "refused" in gps.describe())
        assert gps.pose_at(time.monotonic()) is None and gps.utc_now_s() is None

        with gpsfake(port, [True] * 3000):
            pose = until(lambda: gps.pose_at(time.monotonic()))
            assert (pose.latitude, pose.longitude) == pytest.approx((-22 / 60, 35 + 17 / 60))
            assert pose.height_m is None  # 2000 m above the sea says nothing of the canopy
            assert 0 <= until(gps.utc_now_s) - NOON.timestamp() < 3100
        until(lambda: gps.pose_at(time.monotonic()) is None)

        with gpsfake(port, ([True] * 20 + [False] * 20) * 75):
            until(lambda: gps.describe() == "gpsd: fix")
            until(lambda: gps.describe() == "gpsd: no fix")
