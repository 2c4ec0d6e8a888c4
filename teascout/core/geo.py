"""Places on the ground."""

from dataclasses import dataclass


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
