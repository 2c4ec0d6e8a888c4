"""What takes the [gis] extra: shapefiles, GeoPackages, and other coordinate systems."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import pyogrio
import pyproj
import shapely

from teascout.core.errors import TeascoutError
from teascout.core.progress import logger

_STARTS = (b"\0\0\x27\x0a", b"SQLite format 3\0")


def layers(path: Path, content: bytes) -> Iterator[tuple[dict, shapely.Geometry, tuple[str]]]:
    """Each feature's fields, geometry and layer."""
    # GDAL goes by content, and some of its other formats name a server to read from.
    if not content.startswith(_STARTS):
        raise ValueError("it does not begin as its ending says")
    for layer, kind in pyogrio.list_layers(path.absolute()):
        if kind is None:  # a plain table, such as QGIS's styles
            continue
        about, _, drawn, columns = pyogrio.raw.read(path.absolute(), layer, force_2d=True)
        system = about["crs"]
        if not system or pyproj.CRS(system).name.lower().startswith("undefined"):
            logger.warning(f"{path.name} names no coordinate system, and is taken to be in WGS 84")
            system = "EPSG:4326"
        for wkb, *values in zip(drawn, *(column.tolist() for column in columns), strict=True):
            geometry = shapely.from_wkb(wkb, on_invalid="fix") or shapely.GeometryCollection()
            fields = dict(zip(about["fields"], values, strict=True))
            yield fields, in_wgs_84(geometry, system), (layer,)


def in_wgs_84(geometry: shapely.Geometry, system: str) -> shapely.Geometry:
    return shapely.transform(geometry, _transformer(system).transform, interleaved=False)


@lru_cache(maxsize=8)
def _transformer(system: str) -> pyproj.Transformer:
    # A "ballpark" would ignore an unknown datum, which moves a section by hundreds of metres.
    try:
        return pyproj.Transformer.from_crs(system, 4326, always_xy=True, allow_ballpark=False)
    except pyproj.exceptions.ProjError:
        raise TeascoutError(
            "its coordinate system has no known conversion; export it as WGS 84 (EPSG:4326)"
        ) from None
