"""How large a leaf is in a camera's picture, and what that allows."""

import math
from dataclasses import dataclass

LEAF_M = 0.07  # a typical leaf of the plucking table, base to tip
TRAINED_LEAF_PX = 83  # the smallest leaf in the starter's training photos of diseases
MARGIN = 1.5  # over the limit; then five in six of a canopy's leaves reach it, and not just half
MAX_BLUR_PX = 1.0

_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)


@dataclass(frozen=True)
class Optics:
    width_px: int
    height_px: int
    focal_35mm: float

    @property
    def focal_px(self) -> float:
        """A 35 mm equivalent compares diagonals, whatever the shape of the sensor."""
        diagonal_px = math.hypot(self.width_px, self.height_px)
        return self.focal_35mm * diagonal_px / _FULL_FRAME_DIAGONAL_MM

    def leaf_px(self, distance_m: float) -> float:
        return self.focal_px * LEAF_M / distance_m

    def distance_m(self, leaf_px: float) -> float:
        """From where a leaf spans `leaf_px`."""
        return self.focal_px * LEAF_M / leaf_px

    def footprint_m(self, distance_m: float) -> tuple[float, float]:
        pixel_m = distance_m / self.focal_px
        return self.width_px * pixel_m, self.height_px * pixel_m

    def longest_exposure_s(self, distance_m: float, speed_m_s: float) -> float:
        return MAX_BLUR_PX * distance_m / self.focal_px / speed_m_s

    def remedy(self, distance_m: float, wanted_px: float) -> str:
        """The distance, or else the lens, at which a leaf spans `wanted_px`."""
        near_m = self.distance_m(wanted_px)
        lens_mm = math.ceil(self.focal_35mm * distance_m / near_m)
        return f"come within {rounded_down(near_m):g} m or use a {lens_mm} mm equivalent lens"


def recommended_px(min_leaf_px: int) -> int:
    """The size of a typical leaf to aim for."""
    return max(TRAINED_LEAF_PX, math.ceil(MARGIN * min_leaf_px))


def rounded_down(value: float) -> float:
    """To two significant digits, so that advice errs on the near side."""
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return round(math.floor(value / step + 1e-9) * step, 10)
