"""Working more slowly when the unit is hot."""

import re
from contextlib import suppress
from pathlib import Path

THERMAL = Path("/sys/class/thermal")
_CHIP_ZONE = re.compile("cpu|gpu|soc|tj|pkg", re.IGNORECASE)  # others may hold a fixed 100 °C
_COOLED_BY_C = 5.0
_MAX_REST_S = 30.0


def temperature_c(thermal: Path = THERMAL) -> float | None:
    """Of the hottest part of the chip; None where no sensor can be read."""
    readings = []
    for zone in thermal.glob("thermal_zone*"):
        # A zone that is powered down answers EAGAIN, which Python's reader gives as None.
        with suppress(OSError, ValueError, TypeError):
            if _CHIP_ZONE.search((zone / "type").read_text()):
                readings.append(int((zone / "temp").read_bytes()) / 1000)
    return max(readings, default=None)


class Heat:
    def __init__(self, hot_c: float, thermal: Path = THERMAL) -> None:
        self._hot_c, self._thermal = hot_c, thermal
        self.celsius: float | None = None
        self.hot = False

    def poll(self) -> str | None:
        """Read the sensors; if there is news, return it in words."""
        self.celsius = temperature_c(self._thermal)
        limit_c = self._hot_c - _COOLED_BY_C * self.hot
        was_hot, self.hot = self.hot, self.celsius is not None and self.celsius >= limit_c
        if self.hot == was_hot:
            return None
        return f"hot at {self.celsius:.0f} °C; slowing down" if self.hot else "cool again"

    def rest_s(self, worked_s: float) -> float:
        """As long as the work took, at the limit, and as long again for each degree above it."""
        if not self.hot or self.celsius is None:
            return 0.0
        return min(worked_s * max(1.0, 1 + self.celsius - self._hot_c), _MAX_REST_S)
