"""From pixels to places: where a leaf is, and whether it is near enough to judge."""

import math
from dataclasses import replace

import numpy as np

from teascout.core.geo import GroundPoint, Pose, moved
from teascout.core.results import Flaw, Result
from teascout.inference.optics import Optics, recommended_px

# The error radius is a budget for a consumer drone, summed in quadrature.
GPS_ERROR_M = 3.0
YAW_ERROR_RAD = math.radians(5)
TILT_ERROR_RAD = math.radians(2)
# Metres plus a share of the height. Tea grows on slopes, so height above take-off is poor.
HEIGHT_ERRORS = {"rangefinder": (0.2, 0.05), "stated": (0.3, 0.2), "take-off": (3.0, 0.2)}

_MIN_DIP = math.sin(math.radians(10))  # a flatter ray could meet the ground anywhere
_MAX_BUSH_M = 1.5  # the canopy is about this much nearer than the ground of the take-off
_KEENEST = Optics(3840, 2160, 200)  # stands in for a lens that is not stated; zooms state theirs


def too_far(pose: Pose, width: int, height: int, min_leaf_px: int) -> str | None:
    """Why a picture cannot be judged from this far away; None if it can, or if nobody knows."""
    if not pose.height_m or pose.height_m <= 0:
        return None
    optics = Optics(width, height, pose.focal_35mm) if pose.focal_35mm else _KEENEST
    # A leaf's size goes with its depth along the axis, which is least at the picture's low edge.
    edges = np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * (optics.width_px, optics.height_px)
    dip = 1.0 if pose.pitch_deg is None else _rays(pose, optics, edges)[:, 2].max()
    from_take_off = pose.height_source == "take-off"
    above_m = pose.height_m - _MAX_BUSH_M * from_take_off
    distance_m = above_m / max(dip, _MIN_DIP)
    if distance_m <= optics.distance_m(min_leaf_px):
        return None
    basis = " above take-off" if from_take_off else ""
    found = f"a leaf spans {int(optics.leaf_px(distance_m))} px, under {min_leaf_px}"
    remedy = optics.remedy(distance_m, recommended_px(min_leaf_px))
    if not pose.focal_35mm:
        found = f"even a {optics.focal_35mm:g} mm lens gives a leaf under {min_leaf_px} px"
        remedy = "this one is not stated, and `teascout camera` gives the distance for it"
    remedy += "; if the canopy was nearer, state its distance" if from_take_off else ""
    return f"{Flaw.TOO_FAR}: from {pose.height_m:.1f} m{basis} {found}; {remedy}"


def place(result: Result, pose: Pose) -> Result:
    """The result with its pose, and each leaf on the ground where the pose is enough for that."""
    if not pose.place:
        return replace(result, pose=pose)
    centres = np.array([leaf.box for leaf in result.leaves]).reshape(-1, 2, 2).mean(axis=1)
    points = project(pose, result.width, result.height, centres)
    leaves = (replace(leaf, ground=at) for leaf, at in zip(result.leaves, points, strict=True))
    return replace(result, pose=pose, leaves=tuple(leaves))


def project(pose: Pose, width: int, height: int, pixels_xy: np.ndarray) -> list[GroundPoint | None]:
    """Where each pixel meets a level canopy. It takes place, height, lens, yaw and pitch."""
    height_m, aimed = pose.height_m or 0.0, None not in (pose.yaw_deg, pose.pitch_deg)
    if not (pose.place and height_m > 0 and pose.focal_35mm and aimed):
        return [None] * len(pixels_xy)
    fixed_m, share = HEIGHT_ERRORS[pose.height_source or "take-off"]
    points: list[GroundPoint | None] = []
    for north, east, down in _rays(pose, Optics(width, height, pose.focal_35mm), pixels_xy):
        dip = down / math.hypot(north, east, down)
        if dip < _MIN_DIP:
            points.append(None)
            continue
        east_m, north_m = float(height_m * east / down), float(height_m * north / down)
        reach_m = math.hypot(east_m, north_m)
        error_m = math.hypot(
            GPS_ERROR_M,
            reach_m * YAW_ERROR_RAD,
            height_m / dip**2 * TILT_ERROR_RAD,
            reach_m * (fixed_m / height_m + share),
        )
        latitude, longitude = moved(*pose.place, east_m, north_m)
        points.append(GroundPoint(round(latitude, 7), round(longitude, 7), round(error_m, 1)))
    return points


def _rays(pose: Pose, optics: Optics, pixels_xy: np.ndarray) -> np.ndarray:
    """North, east and down along each pixel's ray, for one unit of depth along the axis."""
    centred = (pixels_xy - (optics.width_px / 2, optics.height_px / 2)) / optics.focal_px
    rays = np.column_stack([np.ones(len(centred)), centred])  # forward, right, down
    for (a, b), degrees in (
        ((1, 2), pose.roll_deg),
        ((2, 0), pose.pitch_deg),
        ((0, 1), pose.yaw_deg),
    ):
        cos, sin = math.cos(math.radians(degrees or 0)), math.sin(math.radians(degrees or 0))
        rays[:, [a, b]] = rays[:, [a, b]] @ [[cos, sin], [-sin, cos]]
    return rays
