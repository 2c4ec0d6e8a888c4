"""The estate's sections: their outlines, and which one a picture is in."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import shapely

from teascout.core.geo import metres_per_degree
from teascout.core.progress import logger
from teascout.survey.section_names import division_in, known_as, name_in, natural_order, told_apart
from teascout.survey.shapes import SectionsError, read_shapes

EDGE_M = 5.0  # a position this near a section is in it: GPS errs, and paths run along edges
OUTSIDE, UNNAMED = "Outside the sections", "Unnamed camera"

_CLOSED_GAP = 0.05  # of a line's length; a walked or clicked boundary seldom meets itself exactly
_APART_M = 200.0  # a road or a stream may split a section, but not this widely
_NAMED_SHAPES = 10

Outlines = Mapping[str, shapely.MultiPolygon]  # by name, in longitude and latitude
_Parts = dict[tuple[str, ...], list[shapely.Geometry]]  # by folders, layer and division


def read_sections(path: Path, name_field: str | None = None) -> Outlines:
    """Shapes with one name are one section, unless their folders, layers or divisions differ."""
    parts: dict[str, _Parts] = defaultdict(lambda: defaultdict(list))
    passed_over, nameless, named_layers = [], {}, set()
    for fields, geometry, within in read_shapes(path):
        if fields.get("kind") == "patch" and "area_m2" in fields:  # of a report's export
            continue
        if not (np.abs(shapely.get_coordinates(geometry)) <= (180, 90)).all():
            fix = "export it as WGS 84 (EPSG:4326)"
            raise SectionsError(f"{path}: not in longitude and latitude; {fix}")
        name, polygons = name_in(fields, name_field), _polygons(geometry)
        if name and (areas := polygons or _polygons(_enclosed(geometry))):
            parts[name][(*within, *division_in(fields))].append(shapely.union_all(areas))
            named_layers.add(within)
        else:
            passed_over.append(name)
            if polygons:
                nameless[within] = fields
    for within, fields in nameless.items():
        if within in named_layers or not parts:  # else it is a layer of buildings, or the like
            given = ", ".join(key.casefold() for key in fields if fields[key] is not None)
            raise SectionsError(
                f"{path}: a shape has no {name_field or 'name'}; name it, or choose with"
                f" --name-field from its fields ({given or 'none'})"
            )
    if dropped := [name or "(no name)" for name in passed_over if name not in parts]:
        listed = ", ".join(list(dict.fromkeys(dropped))[:_NAMED_SHAPES])
        logger.warning(f"{path}: {len(dropped)} passed over, as no closed, named shape: {listed}")
    if not parts:
        raise SectionsError(f"{path} holds no polygon; draw each section as a closed shape")
    return _joined(path, parts)


def _joined(path: Path, parts: Mapping[str, _Parts]) -> Outlines:
    shapes: dict[str, list[shapely.Geometry]] = defaultdict(list)
    for name, groups in parts.items():
        for full_name, group in zip(told_apart(name, list(groups)), groups.values(), strict=True):
            shapes[full_name] += group
    for name, group in shapes.items():
        reach = _APART_M / 2 / metres_per_degree(0)[1]
        if len(group) > 1 and len(_polygons(shapely.GeometryCollection(group).buffer(reach))) > 1:
            logger.warning(
                f"{path}: shapes that lie far apart are all named {name}, and are one section;"
                " if they are not, rename them or give --name-field"
            )
    return {
        name: shapely.MultiPolygon(_polygons(shapely.union_all(shapes[name])))
        for name in sorted(shapes, key=natural_order)
    }


def locate(outlines: Outlines, lon_lat: np.ndarray) -> np.ndarray:
    """The index of each point's section, or -1. Where sections overlap, the smallest has it."""
    found = np.full(len(lon_lat), -1)
    shapes = list(outlines.values())
    for index in np.argsort([-outline.area for outline in shapes], kind="stable"):
        shapely.prepare(shapes[index])
        found[shapely.intersects_xy(shapes[index], *lon_lat.T)] = index
    outside = np.flatnonzero(found < 0)
    if shapes and outside.size:
        reach = EDGE_M / metres_per_degree(shapes[0].centroid.y)[1]
        points = shapely.points(lon_lat[outside])
        near, nearest = shapely.STRtree(shapes).query_nearest(points, reach, all_matches=False)
        found[outside[near]] = nearest
    return found


def assign(
    lon_lat: np.ndarray,
    camera_names: Sequence[str],
    camera: np.ndarray,
    outlines: Outlines,
    cameras: Mapping[str, str],
    stated: Sequence[str | None] | None = None,
) -> tuple[list[str], np.ndarray]:
    """The sections' names, and each frame's index into them.

    A frame is in the outline that holds it, else in the section stated for it, else in its
    camera's. `lon_lat` is NaN without GPS, `camera` indexes both `camera_names` and `stated`, and
    `cameras` is the estate's.
    """
    numbers = {name: number for number, name in enumerate(outlines)}
    stated = stated or [None] * len(camera_names)

    def index(name: str) -> int:
        return numbers.setdefault(known_as(name, numbers), len(numbers))

    def index_of(k: int, outside: bool) -> int:
        if name := stated[k]:
            return index(name)
        name = known_as(camera_names[k], cameras)
        return index(OUTSIDE if outside else cameras.get(name, name) or UNNAMED)

    for name in cameras.values():
        index(name)
    section = np.full(len(lon_lat), -1)
    placed = ~np.isnan(lon_lat).any(axis=1) & bool(outlines)
    section[placed] = locate(outlines, lon_lat[placed])
    for outside in (True, False):
        rest = (section < 0) & (placed == outside)
        used, inverse = np.unique(camera[rest], return_inverse=True)
        section[rest] = np.array([index_of(k, outside) for k in used], int)[inverse]
    return list(numbers), section


def _parts(geometry: shapely.Geometry, kind: str) -> list[shapely.Geometry]:
    parts = shapely.get_parts(shapely.get_parts(shapely.force_2d(geometry)))
    return [part for part in parts if part.geom_type == kind and not part.is_empty]


def _polygons(geometry: shapely.Geometry) -> list[shapely.Polygon]:
    """Mended, since an outline drawn by hand often crosses itself."""
    mended = (shapely.make_valid(part) for part in _parts(geometry, "Polygon"))
    return [polygon for part in mended for polygon in _parts(part, "Polygon")]


def _enclosed(geometry: shapely.Geometry) -> shapely.Geometry:
    """What its closed lines surround. One inside another is a hole."""
    area = shapely.MultiPolygon()
    lines = shapely.line_merge(shapely.MultiLineString(_parts(geometry, "LineString")))
    for points, line in (
        (shapely.get_coordinates(line), line) for line in shapely.get_parts(lines)
    ):
        if len(points) > 3 and np.hypot(*points[0] - points[-1]) <= _CLOSED_GAP * line.length:
            area ^= shapely.union_all(_polygons(shapely.Polygon(points)))
    return area
