"""What drones say in a photo's XMP: DJI, Autel, Parrot, Skydio, and those that follow Pix4D."""

import math
import re
from dataclasses import replace

from teascout.core.geo import Pose
from teascout.media.readings import degrees, number, pose_of

_MIN_RANGEFINDER_DIP_DEG = 10
_ANGLES = ("Yaw", "Pitch", "Roll")
# A property is an attribute or an element, and a list of values is taken by its first.
_PROPERTY = re.compile(
    r"""(?<![^<\s])([\w-]+):(\w+)(?:\s*=\s*["']|>(?:\s*<rdf:(?:Seq|li)>)*)\s*([^"'<\s][^"'<]*)"""
)
_INFRARED = re.compile(r"infrared|thermal|^ir|lwir|ndvi|^ms_", re.IGNORECASE)


class Xmp:
    """Read with patterns, since several drones write XML that is not well formed."""

    def __init__(self, packet: object) -> None:
        # Pillow gives None or a tuple for some formats, which no drone writes.
        self._text = packet.decode("latin-1") if isinstance(packet, bytes) else ""
        self._values = _properties(self._text)

    def pose(self, place: tuple[float, float] | None, focal_35mm: float | None) -> Pose:
        """`place` is the one in EXIF, which editors keep in step with a map."""
        height_m = self._number("drone:RelativeAltitude", "Camera:AboveGroundAltitude")
        pose = pose_of(*(place or self._place()), height_m, self._angles(), focal_35mm)
        # The laser measures along the camera's axis.
        range_m, dip_deg = self._number("drone:LRFTargetDistance") or 0, -(pose.pitch_deg or 0)
        measured = self._values.get("drone:LRFStatus") == "Normal" and range_m > 0
        if not measured or dip_deg < _MIN_RANGEFINDER_DIP_DEG:
            return pose
        height_m = round(range_m * math.sin(math.radians(dip_deg)), 2)
        return replace(pose, height_m=height_m, height_source="rangefinder")

    def is_infrared(self) -> bool:
        """Whether it is thermal or an index of bands. A single band is grey, which shows anyway."""
        sources = "drone:ImageSource", "drone:CameraSource", "Camera:BandName", "FLIR:BandName"
        return any(_INFRARED.search(self._values.get(name, "")) for name in sources)

    def _number(self, *names: str) -> float | None:
        numbers = (number(self._values.get(name)) for name in names)
        return next((each for each in numbers if each is not None), None)

    def _place(self) -> tuple[float | None, float | None]:
        if north := self._values.get("exif:GPSLatitude"):  # as in 26,45.5N
            east = self._values.get("exif:GPSLongitude", "")
            return (
                degrees(north[:-1].split(","), north[-1:], "NS"),
                degrees(east[:-1].split(","), east[-1:], "EW"),
            )
        return (
            self._number("drone:GpsLatitude", "drone:Latitude"),
            self._number("drone:GpsLongitude", "drone:GpsLongtitude", "drone:Longitude"),
        )

    def _angles(self) -> list[float | None]:
        # Skydio has these three names in several structures, for the airframe too.
        skydio = _properties(self._text.partition(":CameraOrientationNED")[2])
        for values, form in (
            (self._values, "drone:Gimbal{}Degree"),
            (self._values, "drone:Camera{}Degree"),
            (skydio, "drone:{}"),
        ):
            if form.format("Pitch") in values:
                return [number(values.get(form.format(angle))) for angle in _ANGLES]
        return _from_pix4d(*(self._number(f"Camera:{angle}") for angle in _ANGLES))


def _properties(text: str) -> dict[str, str]:
    """The first value of each. `drone-dji`, `drone-parrot` and the like all become `drone`."""
    return {
        f"{prefix.partition('-')[0]}:{name}": value.strip()
        for prefix, name, value in reversed(_PROPERTY.findall(text))
    }


def _from_pix4d(yaw: float | None, pitch: float | None, roll: float | None) -> list[float | None]:
    """Its angles are those of an airframe under which the camera looks straight down."""
    if pitch is None or not (yaw or pitch or roll):
        return [None] * 3
    if not roll or yaw is None:
        return [yaw, pitch - 90, roll]
    p, r = math.radians(pitch), math.radians(roll)
    turn = math.atan2(-math.sin(r), math.cos(r) * math.sin(p))
    dip = math.asin(math.cos(r) * math.cos(p))
    lean = math.atan2(math.sin(r) * math.cos(p), math.sin(p))
    return [round(math.degrees(angle), 2) for angle in (math.radians(yaw) + turn, -dip, lean)]
