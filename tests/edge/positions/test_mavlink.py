"""pymavlink plays the autopilot, on loopback and on a pseudo-terminal."""

import math
import os
import socket
import time
import tty
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from pymavlink.dialects.v20 import common as mav
from pymavlink.quaternion import QuaternionBase

from teascout.edge.positions import open_positions
from tests.edge.sources.helpers import until
from tests.edge.sources.rtsp_server import free_port

UTC_S = 1_790_000_000


class Autopilot:
    """Hovers 12 m above home, 1812 m above the sea, facing east."""

    def __init__(self, write, system=7):
        self.codec = mav.MAVLink(SimpleNamespace(write=write), system, 1)
        self.fix_type, self.latitude, self.pitch_deg = 3, 6.97, 0
        self.range_cm = self.gimbal = None

    def report(self):
        send, where = self.codec, (round(self.latitude * 1e7), 807_800_000)
        send.heartbeat_send(mav.MAV_TYPE_QUADROTOR, mav.MAV_AUTOPILOT_ARDUPILOTMEGA, 0, 0, 0)
        send.gps_raw_int_send(0, self.fix_type, *where, 1_812_000, 100, 100, 0, 0, 12)
        send.system_time_send(UTC_S * 10**6, 0)
        send.attitude_send(0, 0, math.radians(self.pitch_deg), math.pi / 2, 0, 0, 0)
        send.distance_sensor_send(0, 20, 800, 99, 0, 1, mav.MAV_SENSOR_ROTATION_NONE, 0)
        if self.range_cm:
            down = mav.MAV_SENSOR_ROTATION_PITCH_270
            send.distance_sensor_send(0, 20, 800, self.range_cm, 0, 0, down, 0)
        if self.gimbal:
            flags, *roll_pitch_yaw = self.gimbal
            q = QuaternionBase([math.radians(angle) for angle in roll_pitch_yaw]).q
            send.gimbal_device_attitude_status_send(0, 0, 0, flags, list(q), 0, 0, 0, 0)
        send.global_position_int_send(0, *where, 1_812_000, 12_000, 0, 0, 0, 9000)

    def pose(self, positions, where=lambda pose: True):
        def look():
            self.report()
            return (pose := positions.pose_at(time.monotonic())) and where(pose) and pose

        return until(look)


@contextmanager
def flight(options=""):
    address = "127.0.0.1", free_port(socket.SOCK_DGRAM)
    with (
        socket.socket(type=socket.SOCK_DGRAM) as radio,
        closing(open_positions(f"mavlink:udpin:127.0.0.1:{address[1]}{options}")) as positions,
    ):
        radio.bind(("127.0.0.1", 0))
        radio.settimeout(60)
        yield Autopilot(lambda data: radio.sendto(data, address)), positions, radio


def test_height_is_the_rangefinder_s_else_above_take_off_and_never_above_the_sea():
    with flight() as (autopilot, positions, _):
        pose = autopilot.pose(positions)
        assert (pose.latitude, pose.longitude) == pytest.approx((6.97, 80.78))
        assert (pose.height_m, pose.height_source, pose.pitch_deg) == (12, "take-off", None)
        assert positions.utc_now_s() == pytest.approx(UTC_S, abs=10)

        autopilot.range_cm, autopilot.pitch_deg = 200, 20
        pose = autopilot.pose(positions, lambda pose: pose.height_m < 2)
        assert (pose.height_m, pose.height_source) == (pytest.approx(1.879, 1e-3), "rangefinder")

        autopilot.range_cm = 801  # out of range
        assert autopilot.pose(positions, lambda pose: pose.height_m > 2).height_source == "take-off"


def test_no_fix_means_no_position_and_no_time():
    with flight() as (autopilot, positions, _):
        autopilot.fix_type = 1
        until(lambda: autopilot.report() or positions._track._entries)
        assert positions.pose_at(time.monotonic()) is None and positions.utc_now_s() is None
        autopilot.fix_type = 3
        autopilot.pose(positions)
        autopilot.fix_type = 0
        until(lambda: autopilot.report() or positions.describe() == "mavlink: no fix")


@pytest.mark.parametrize(
    ("options", "gimbal", "yaw_pitch"),
    [
        ("", (mav.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME, 0, -60, 10), (100, -60)),
        ("", (mav.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME, 0, -60, 10), (10, -60)),
        ("", (mav.GIMBAL_DEVICE_FLAGS_YAW_LOCK, 0, -90, -30), (330, -90)),
        ("", (0, 0, -90, 0), (90, -90)),
        (", pitch=-90", None, (90, -85)),  # the airframe's nose is up by 5 degrees
    ],
)
def test_the_camera_s_attitude(options, gimbal, yaw_pitch):
    with flight(options) as (autopilot, positions, _):
        autopilot.gimbal, autopilot.pitch_deg = gimbal, 5
        pose = autopilot.pose(positions, lambda pose: pose.yaw_deg is not None)
    assert (pose.yaw_deg, pose.pitch_deg, pose.roll_deg) == pytest.approx((*yaw_pitch, 0), abs=0.01)


def test_the_autopilot_is_asked_for_its_reports_and_other_vehicles_are_ignored():
    with flight() as (autopilot, positions, radio):
        autopilot.pose(positions)
        request = mav.MAVLink(None).parse_buffer(radio.recv(4096))[0]
        assert (request.target_system, request.command) == (7, mav.MAV_CMD_SET_MESSAGE_INTERVAL)
        stranger = Autopilot(autopilot.codec.file.write, system=8)
        stranger.latitude = 50
        assert until(lambda: stranger.report() or not positions.pose_at(time.monotonic()))


def test_a_serial_port_with_noise_on_it():
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    with closing(open_positions(f"mavlink:{os.ttyname(theirs)},921600")) as positions:
        autopilot = Autopilot(lambda data: os.write(ours, b"\x00noise" + data))
        assert autopilot.pose(positions).latitude == pytest.approx(6.97)
    os.close(ours)
    os.close(theirs)


def test_tcp():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        spec = f"mavlink:tcp:127.0.0.1:{server.getsockname()[1]}"
        with closing(open_positions(spec)) as positions, server.accept()[0] as link:
            assert Autopilot(link.sendall).pose(positions).latitude == pytest.approx(6.97)
