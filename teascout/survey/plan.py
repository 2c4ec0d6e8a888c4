"""Where a survey should stop: at random, but spread over each section."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import shapely

from teascout.core.errors import TeascoutError
from teascout.core.geo import offsets_m
from teascout.core.progress import logger
from teascout.log.schema import Fields
from teascout.survey.formats import WRITERS, saving_text
from teascout.survey.section_names import known_as
from teascout.survey.sections import EDGE_M, Outlines, locate
from teascout.survey.stops import STOP_RADIUS_M

SPACING_M = STOP_RADIUS_M + EDGE_M  # so that two stops stay two, for all of GPS's error
FORMATS = ("gpx", "kml", "geojson", "csv")

_CANDIDATES = 50  # for each stop
_COLUMNS = {"title": str, "section": str, "stop": int, "latitude": float, "longitude": float}
_MARKS = {  # what a plan has near its start, and a person's own file has not
    "gpx": b"<desc>note: teascout plan",
    "kml": b'<SimpleData name="note">teascout plan',
    "geojson": b'"note":"teascout plan',
    "csv": b",teascout plan",
}


def plan(
    outlines: Outlines, count: int, seed: int, only: Sequence[str] = ()
) -> dict[str, np.ndarray]:
    """Each section's stops in walking order, as longitude and latitude. A small one gets fewer."""
    wanted = [known_as(name, outlines) for name in only]
    if unknown := [name for name in wanted if name not in outlines]:
        raise TeascoutError(f"no section is named {unknown[0]!r}; use one of {', '.join(outlines)}")
    stops = {
        name: _stops(outlines, index, count, np.random.default_rng([seed, index]))
        for index, name in enumerate(outlines)
        if name in wanted or not wanted
    }
    if small := [f"{name} ({len(found)})" for name, found in stops.items() if len(found) < count]:
        logger.warning(f"too small for {count} stops {SPACING_M:g} m apart: {', '.join(small)}")
    return stops


def check_path(path: Path) -> str:
    """Its format. Only an earlier plan may be replaced."""
    if (name := path.suffix.lower()[1:]) not in FORMATS:
        raise TeascoutError(f"{path} must end in one of .{', .'.join(FORMATS)}")
    if path.is_file():
        with path.open("rb") as file:
            if _MARKS[name] not in file.read(4096):
                raise TeascoutError(f"{path} exists and is not a plan; choose another --out")
    return name


def write_plan(stops: dict[str, np.ndarray], seed: int, path: Path) -> None:
    rows: Iterator[Fields] = (
        {
            "geometry": {"type": "Point", "coordinates": [longitude, latitude]},
            "title": f"{name}-{number:02}",
            "section": name,
            "stop": number,
            "latitude": latitude,
            "longitude": longitude,
            "note": f"teascout plan --seed {seed}",
        }
        for name, found in stops.items()
        for number, (longitude, latitude) in enumerate(found.round(7).tolist(), 1)
    )
    writer = WRITERS[check_path(path)]
    with saving_text(path) as out:
        writer(rows, _COLUMNS | {"note": str}, out)


def _stops(outlines: Outlines, index: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """One in each of `count` parts of equal area, which keeps a survey's shares unbiased."""
    outline = list(outlines.values())[index]
    lon_lat = _anywhere_in(outline, _CANDIDATES * count, rng)
    lon_lat = lon_lat[locate(outlines, lon_lat) == index]  # a smaller section has any overlap
    origin = outline.centroid.y, outline.centroid.x
    # Away from the edge, where GPS could put a stop in the next section.
    inner = shapely.transform(outline, lambda points: offsets_m(points, *origin)).buffer(-EDGE_M)
    if (inside := shapely.contains_xy(inner, offsets_m(lon_lat, *origin))).any():
        lon_lat = lon_lat[inside]
    xy_m = offsets_m(lon_lat, *origin)
    free, chosen = np.ones(len(xy_m), bool), list[int]()
    # A part that its neighbours' stops have crowded out leaves its stop to wherever there is room.
    everywhere = np.arange(len(xy_m))
    for part in (*_equal_parts(xy_m, everywhere, count), *[everywhere] * count):
        if len(chosen) < count and free[part].any():
            chosen.append(rng.choice(part[free[part]]))
            free &= np.hypot(*(xy_m - xy_m[chosen[-1]]).T) >= SPACING_M
    return lon_lat[chosen][_walk(xy_m[chosen])]


def _anywhere_in(outline: shapely.MultiPolygon, count: int, rng: np.random.Generator) -> np.ndarray:
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(outline))
    corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]
    areas = shapely.area(triangles)
    chosen = rng.choice(corners, count, p=areas / areas.sum())
    return np.einsum("ij,ijk->ik", rng.dirichlet((1, 1, 1), count), chosen)


def _equal_parts(xy_m: np.ndarray, members: np.ndarray, count: int) -> list[np.ndarray]:
    """By cutting across the longer side, again and again."""
    if count == 1 or len(members) < 2:
        return [members]
    along = members[np.argsort(xy_m[members, xy_m[members].std(axis=0).argmax()])]
    half = count // 2
    first, second = np.split(along, [len(along) * half // count])
    return _equal_parts(xy_m, first, half) + _equal_parts(xy_m, second, count - half)


def _walk(xy_m: np.ndarray) -> list[int]:
    """From the stop furthest out, always on to the nearest."""
    left, order = list(range(len(xy_m))), list[int]()
    while left:
        away = np.hypot(*(xy_m[left] - xy_m[order[-1]]).T) if order else -np.hypot(*xy_m.T)
        order.append(left.pop(int(away.argmin())))
    return order
