"""Places on the ground."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # reading the log needs this module, and should not wait for numpy
    import numpy as np

# WGS 84
_EQUATOR_RADIUS_M = 6_378_137.0
_ECCENTRICITY_SQUARED = 6.69437999014e-3


@dataclass(frozen=True)
class GroundPoint:
    latitude: float
    longitude: float
    error_m: float


@dataclass(frozen=True)
class Pose:
    """Where a camera was and how it pointed; whatever is unknown is None."""

    latitude: float
    longitude: float
    height_m: float | None = None  # above the canopy; never an altitude above sea level
    height_source: str | None = None  # "rangefinder", "stated" or "take-off"
    yaw_deg: float | None = None  # clockwise from north
    pitch_deg: float | None = None  # 0 is level, -90 straight down
    roll_deg: float | None = None
    focal_35mm: float | None = None

    def with_distance(self, height_m: float | None) -> "Pose":
        """With a stated height above the canopy, unless a rangefinder has measured it."""
        if height_m is None or self.height_source == "rangefinder":
            return self
        return replace(self, height_m=height_m, height_source="stated")


def metres_per_degree(latitude: float) -> tuple[float, float]:
    """Eastwards and northwards. Across an estate the Earth is flat to well within GPS error."""
    angle = math.radians(latitude)
    squeeze = 1 - _ECCENTRICITY_SQUARED * math.sin(angle) ** 2
    across_m = math.radians(_EQUATOR_RADIUS_M) / math.sqrt(squeeze)
    return across_m * math.cos(angle), across_m * (1 - _ECCENTRICITY_SQUARED) / squeeze


def moved(latitude: float, longitude: float, east_m: float, north_m: float) -> tuple[float, float]:
    per_east, per_north = metres_per_degree(latitude)
    return latitude + north_m / per_north, (longitude + east_m / per_east + 180) % 360 - 180


def offsets_m(lon_lat: "np.ndarray", latitude: float, longitude: float) -> "np.ndarray":
    """Rows of longitude, latitude as metres east and north of a nearby place."""
    degrees = (lon_lat - (longitude, latitude) + 180) % 360 - 180
    return degrees * metres_per_degree(latitude)
