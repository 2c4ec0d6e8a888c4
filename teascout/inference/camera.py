"""Planning a survey: what a given camera can do."""

import math
import re
from pathlib import Path

from teascout.core.errors import TeascoutError
from teascout.inference.optics import LEAF_M, Optics, recommended_px, rounded_down
from teascout.media.captures import focal_35mm_of
from teascout.media.images import open_photo


def camera_optics(photo: Path | None, size: str | None, focal_35mm: float | None) -> Optics:
    """From a photo that the camera took; a size or lens that is given takes precedence."""
    if photo:
        with open_photo(photo) as image:
            size = size or f"{image.width}x{image.height}"
            focal_35mm = focal_35mm or focal_35mm_of(image)
    sides = re.fullmatch(
        r"\s*([1-9]\d{1,4})\s*[xX\N{MULTIPLICATION SIGN}]\s*([1-9]\d{1,4})\s*", size or ""
    )
    if not sides:
        raise TeascoutError("give a photo from the camera, or its size as in --size 4000x3000")
    if not (focal_35mm and focal_35mm > 0):
        raise TeascoutError("the lens is not known; give its 35 mm equivalent, as in --focal 24")
    return Optics(int(sides[1]), int(sides[2]), float(focal_35mm))


def advice(optics: Optics, min_leaf_px: int, speed_m_s: float, distance_m: float | None) -> str:
    """What `teascout camera` prints."""
    good_px = recommended_px(min_leaf_px)
    distances = {
        "recommended": rounded_down(optics.distance_m(good_px)),
        "limit": rounded_down(optics.distance_m(min_leaf_px)),
        **({"yours": distance_m} if distance_m else {}),
    }
    lines = [
        f"{optics.width_px} x {optics.height_px} px, {optics.focal_35mm:.0f} mm equivalent;"
        f" a {100 * LEAF_M:g} cm leaf; moving at {speed_m_s:g} m/s",
        "",
        f"{'':13}{'distance':10}{'leaf':9}{'footprint':18}shutter",
    ]
    for name, metres in distances.items():
        leaf = f"{optics.leaf_px(metres):.0f} px"
        footprint = "{:.2f} x {:.2f} m".format(*optics.footprint_m(metres))
        shutter = math.ceil(1 / optics.longest_exposure_s(metres, speed_m_s))
        lines.append(f"{name:13}{f'{metres:g} m':10}{leaf:9}{footprint:18}1/{shutter} s or faster")
    lines += [
        "",
        "At the limit, half of the leaves are too small; beyond it, pictures are not assessed.",
    ]
    if distance_m and distance_m > distances["recommended"]:
        lines.append(f"For leaves of {good_px} px, {optics.remedy(distance_m, good_px)}.")
    return "\n".join(lines)
