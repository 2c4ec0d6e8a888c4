"""The estate's sections, from GeoJSON, KML or KMZ."""

import io
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

import numpy as np
import shapely
from shapely.geometry import shape

from teascout.core.errors import TeascoutError
from teascout.core.geo import metres_per_degree
from teascout.core.text import folded, read_bytes, tidy

MAX_BYTES = 50_000_000
EDGE_M = 5.0  # a position this near a section is in it: GPS errs, and paths run along edges
OUTSIDE, UNNAMED = "Outside the sections", "Unnamed camera"

_NAME_FIELDS = ("section", "name", "block", "field", "id")

Outlines = Mapping[str, shapely.MultiPolygon]  # by name, in longitude and latitude


class SectionsError(TeascoutError):
    """The file of sections cannot be used."""


def read_sections(path: Path, name_field: str | None = None) -> Outlines:
    """Shapes with the same name are one section. Points and open lines are passed over."""
    parts: dict[str, list[shapely.Polygon]] = defaultdict(list)
    content = read_bytes(path, MAX_BYTES, SectionsError)
    try:
        for properties, geometry in _features(content, path.suffix.lower()):
            if polygons := _polygons(geometry):
                parts[_name(properties, name_field)] += polygons
    except SectionsError as error:
        raise SectionsError(f"{path}: {error}") from None
    except (
        *(ValueError, LookupError, TypeError, AttributeError, RuntimeError),
        *(ElementTree.ParseError, BadZipFile, zlib.error, EOFError, shapely.errors.ShapelyError),
    ) as error:
        raise SectionsError(f"{path} is not valid GeoJSON, KML or KMZ ({error})") from error
    if not parts:
        raise SectionsError(f"{path} holds no polygon; draw each section as a closed shape")
    return {
        name: shapely.MultiPolygon(_polygons(shapely.union_all(parts[name])))
        for name in sorted(parts, key=natural_order)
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


def known_as(name: str, known: Collection[str]) -> str:
    """The known name that differs from it only in capitals or spaces, else the name itself."""
    name = tidy(name)
    if name in known:
        return name
    alike = [other for other in known if _key(other) == _key(name)]
    return alike[0] if len(alike) == 1 else name


@lru_cache(maxsize=10_000)
def _key(name: str) -> str:
    """A space between digits counts, so that `1 1` is not `11`."""
    return re.sub(r"(?<!\d) | (?!\d)", "", folded(tidy(name.replace("_", " "))))


def natural_order(name: str) -> list[tuple[int, str]]:
    """A key that puts 9 before 10."""
    return [(len(digits), digits + text) for digits, text in re.findall(r"(\d*)(\D*)", name)]


def _features(content: bytes, suffix: str) -> Iterator[tuple[dict[str, Any], shapely.Geometry]]:
    if suffix == ".kmz":
        with ZipFile(io.BytesIO(content)) as archive:
            inside = [name for name in archive.namelist() if name.lower().endswith(".kml")]
            with archive.open(inside[0]) as member:
                content = member.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise SectionsError(f"unpacked, it is over the limit of {MAX_BYTES // 10**6} MB")
    return _kml_features(content) if suffix in (".kml", ".kmz") else _geojson_features(content)


def _geojson_features(content: bytes) -> Iterator[tuple[dict[str, Any], shapely.Geometry]]:
    document = json.loads(content)
    for feature in document.get("features", [document]):
        if feature["geometry"]:
            properties = {"id": feature.get("id")} | (feature.get("properties") or {})
            yield properties, shape(feature["geometry"])


def _kml_features(content: bytes) -> Iterator[tuple[dict[str, Any], shapely.Geometry]]:
    def ring(element: ElementTree.Element) -> list[list[float]]:
        points = re.sub(r"\s*,\s*", ",", element.text or "").split()
        return [[float(number) for number in point.split(",")[:2]] for point in points]

    for mark in ElementTree.fromstring(content).iterfind(".//{*}Placemark"):
        fields = [*mark.iterfind(".//{*}SimpleData"), *mark.iterfind(".//{*}Data")]
        properties = {f.get("name", ""): f.findtext("{*}value") or f.text for f in fields}
        if name := mark.findtext("{*}name"):
            properties["name"] = name
        for polygon in mark.iterfind(".//{*}Polygon"):
            (outer,) = map(ring, polygon.iterfind("{*}outerBoundaryIs//{*}coordinates"))
            holes = list(map(ring, polygon.iterfind("{*}innerBoundaryIs//{*}coordinates")))
            yield properties, shapely.Polygon(outer, holes)


def _polygons(geometry: shapely.Geometry) -> list[shapely.Polygon]:
    """Mended, since an outline drawn by hand often crosses itself."""
    if not (np.abs(shapely.get_coordinates(geometry)) <= (180, 90)).all():
        raise SectionsError("not in longitude and latitude; export it as WGS 84 (EPSG:4326)")
    mended = shapely.make_valid(shapely.force_2d(geometry))
    parts = shapely.get_parts(shapely.get_parts(mended))
    return [part for part in parts if part.geom_type == "Polygon" and not part.is_empty]


def _name(properties: dict[str, Any], name_field: str | None) -> str:
    given = {
        key.strip().casefold(): value for key, value in properties.items() if value is not None
    }
    for field in [name_field.casefold()] if name_field else _NAME_FIELDS:
        value = given.get(field, "")
        if name := tidy(f"{value:.15g}" if isinstance(value, float) else str(value)):
            return name
    raise SectionsError(
        f"a shape has no {name_field or 'name'}; name it, or choose with --name-field"
        f" from its fields ({', '.join(given) or 'none'})"
    )
