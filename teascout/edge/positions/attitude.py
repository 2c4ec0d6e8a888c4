"""Rotations from north-east-down to a body whose x axis looks forward, as MAVLink has them."""

import math
from collections.abc import Sequence

import cv2
import numpy as np


def from_angles(yaw_rad: float, pitch_rad: float, roll_rad: float) -> np.ndarray:
    about_x, about_y, about_z = (
        cv2.Rodrigues(vector)[0] for vector in np.diag([roll_rad, pitch_rad, yaw_rad]).astype(float)
    )
    return about_z @ about_y @ about_x


def from_quaternion(wxyz: Sequence[float]) -> np.ndarray:
    axis = np.array(wxyz[1:], float)
    length = float(np.linalg.norm(axis))
    return cv2.Rodrigues(axis * 2 * math.atan2(length, wxyz[0]) / (length or 1))[0]


def to_degrees(rotation: np.ndarray) -> tuple[float, float, float]:
    """Yaw, pitch and roll."""
    level = math.hypot(rotation[0, 0], rotation[1, 0])
    if level < 1e-4:  # straight down, yaw and roll are one and the same turn
        yaw, roll = math.atan2(-rotation[0, 1], rotation[1, 1]), 0.0
    else:
        yaw = math.atan2(rotation[1, 0], rotation[0, 0])
        roll = math.atan2(rotation[2, 1], rotation[2, 2])
    pitch = math.atan2(-rotation[2, 0], level)
    return math.degrees(yaw) % 360, math.degrees(pitch), math.degrees(roll)
