"""The shapes in a map file, in WGS 84: GeoJSON, KML, KMZ, a shapefile or a GeoPackage."""

import io
import json
import posixpath
import re
import zlib
from collections.abc import Collection, Iterator
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

import shapely
from shapely.geometry import shape

from teascout.core.errors import TeascoutError
from teascout.core.text import read_bytes

MAX_BYTES = 50_000_000

_FORMATS = "GeoJSON, KML, KMZ, a shapefile or a GeoPackage"
_SHAPEFILE = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_WGS_84 = re.compile(r"(.*\W)?(CRS:?84h?|4326|4979)", re.IGNORECASE)
_NOTHING = shapely.GeometryCollection()


class SectionsError(TeascoutError):
    """The file of sections cannot be used."""


class Shape(NamedTuple):
    fields: dict[str, Any]
    geometry: shapely.Geometry
    within: tuple[str, ...] = ()  # its layer and folders, from the outside in


def read_shapes(path: Path) -> list[Shape]:
    if path.suffix.lower() in _SHAPEFILE[1:]:
        raise SectionsError(f"{path} is one part of a shapefile; name the .shp file beside it")
    content = read_bytes(path, MAX_BYTES, SectionsError)
    try:
        return list(_shapes(path, content))
    except TeascoutError as error:
        raise SectionsError(f"{path}: {error}") from None
    except (
        *(ValueError, LookupError, TypeError, AttributeError, RuntimeError),
        *(ElementTree.ParseError, BadZipFile, zlib.error, EOFError, shapely.errors.ShapelyError),
    ) as error:
        raise SectionsError(f"{path} cannot be read as {_FORMATS} ({error})") from error


def _shapes(path: Path, content: bytes) -> Iterator[Shape]:
    match path.suffix.lower():
        case ".kmz" | ".zip":
            yield from _zipped(content)
        case ".kml":
            yield from _kml(ElementTree.fromstring(content), (), ())
        case ".shp" | ".gpkg":
            yield from map(Shape._make, _gis(f"a {path.suffix} file").layers(path, content))
        case _:
            yield from _geojson(json.loads(content), None)


def _gis(needing: str) -> ModuleType:
    try:
        return import_module("teascout.survey.gis")
    except ModuleNotFoundError:
        raise SectionsError(
            f'{needing} needs the [gis] extra: pip install ".[gis]" in teascout\'s folder. Or'
            " export it as WGS 84 (EPSG:4326) GeoJSON: in QGIS, Export > Save Features As"
        ) from None


def _zipped(content: bytes) -> Iterator[Shape]:
    """Every map in the archive: a KMZ's first file may only link to its layers."""
    with ZipFile(io.BytesIO(content)) as archive, TemporaryDirectory() as folder:
        members = [
            member
            for member in archive.infolist()
            if member.filename.lower().endswith((".kml", ".geojson", ".gpkg", *_SHAPEFILE))
            and not Path(member.filename).name.startswith("._")  # which macOS adds
        ]
        if sum(member.file_size for member in members) > MAX_BYTES:
            raise SectionsError(f"unpacked, it is over the limit of {MAX_BYTES // 10**6} MB")
        files = {member.filename: Path(archive.extract(member, folder)) for member in members}
        for name, file in files.items():
            if file.suffix.lower() == ".kml":
                beside = {
                    posixpath.relpath(other, posixpath.dirname(name) or ".") for other in files
                }
                found = _kml(ElementTree.parse(file).getroot(), (), beside)
            elif file.suffix.lower() not in _SHAPEFILE[1:]:
                found = _shapes(file, file.read_bytes())
            else:
                continue
            within = (*Path(name).parent.parts, file.stem)
            yield from (each._replace(within=within + each.within) for each in found)


def _geojson(node: dict[str, Any], crs: dict[str, Any] | None) -> Iterator[Shape]:
    """RFC 7946 allows only WGS 84, but GDAL and QGIS still write the older `crs`."""
    crs = node.get("crs") or crs
    if "features" in node:
        for feature in node["features"]:
            yield from _geojson(feature, crs)
        return
    geometry = _NOTHING
    if drawn := node["geometry"]:
        geometry, crs = shape(drawn), drawn.get("crs") or crs
    if crs:
        named = crs["properties"]
        system = str(named.get("name") or named.get("href") or f"EPSG:{named['code']}")
        if not _WGS_84.fullmatch(system):
            geometry = _gis(f"its coordinate system, {system},").in_wgs_84(geometry, system)
    yield Shape({"id": node.get("id")} | (node.get("properties") or {}), geometry)


def _kml(
    parent: ElementTree.Element, within: tuple[str, ...], beside: Collection[str]
) -> Iterator[Shape]:
    """Links are never followed. One to a file that is not `beside` this is an empty shape."""
    for element in parent:
        name = element.findtext("{*}name") or ""
        match element.tag.rpartition("}")[2]:
            case "Placemark":
                data = [*element.iterfind(".//{*}SimpleData"), *element.iterfind(".//{*}Data")]
                fields = {f.get("name", ""): f.findtext("{*}value") or f.text for f in data}
                geometry = shapely.GeometryCollection(list(_kml_geometries(element)))
                yield Shape(fields | ({"name": name} if name.strip() else {}), geometry, within)
            case "NetworkLink":
                if unquote(element.findtext(".//{*}href") or "").strip() not in beside:
                    yield Shape({"name": f"{name} (a link to another file)"}, _NOTHING)
            case "Document" | "Folder":
                yield from _kml(element, (*within, name), beside)


def _kml_geometries(parent: ElementTree.Element) -> Iterator[shapely.Geometry]:
    def points(element: ElementTree.Element) -> list[list[float]]:
        listed = re.sub(r"\s*,\s*", ",", element.text or "").split()
        return [[float(number) for number in point.split(",")[:2]] for point in listed]

    for element in parent:
        line = []
        match element.tag.rpartition("}")[2]:
            case "Polygon":
                (outer,) = map(points, element.iterfind("{*}outerBoundaryIs//{*}coordinates"))
                holes = list(map(points, element.iterfind("{*}innerBoundaryIs//{*}coordinates")))
                yield shapely.Polygon(outer, holes)
            case "LinearRing":
                (line,) = map(points, element.iterfind("{*}coordinates"))
                line += line[:1]
            case "LineString":
                (line,) = map(points, element.iterfind("{*}coordinates"))
            case "Track":  # what a GPS recorded
                coords = ((each.text or "").split() for each in element.iterfind("{*}coord"))
                line = [[float(number) for number in coord[:2]] for coord in coords if coord]
            case "MultiGeometry" | "MultiTrack":
                yield from _kml_geometries(element)
        if len(line) > 1:
            yield shapely.LineString(line)
