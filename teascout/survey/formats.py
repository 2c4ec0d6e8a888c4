"""Writing rows as a table, JSON lines, CSV, GeoJSON, KML, GPX or Parquet, in flat memory.

A row may hold a GeoJSON "geometry"; else its position columns place it.
"""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import lru_cache
from html import escape
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import to_json  # several times as fast as the json module

from teascout.core.errors import TeascoutError
from teascout.core.files import replacing
from teascout.core.progress import logger
from teascout.core.text import printable
from teascout.log.schema import Fields

Columns = Mapping[str, type]

_PARQUET_GROUP_ROWS = 20_000

_FORMULA_STARTS = "=+-@\t\r\n"


@contextmanager
def saving_text(path: Path) -> Iterator[TextIO]:
    """A file for any of these writers, which appears whole or not at all."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as out:
        yield out


@lru_cache(maxsize=1)  # the leaves of a frame share its time
def time_text(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds")


def wall_clock(time: datetime) -> str:
    return time_text(time)[:19].replace("T", " ")


@lru_cache(maxsize=1)
def _spreadsheet_time(time: datetime) -> tuple[str, float]:
    """A spreadsheet takes a time with an offset for plain text, so the hours go beside it."""
    return wall_clock(time), (time.utcoffset() or timedelta()).total_seconds() / 3600


def verdict_cells(row: Fields) -> tuple[str, str]:
    """A leaf's label and confidence in a table."""
    if row.get("reason"):
        return f"{row['label']}: {row['reason']}", ""
    return row["label"], f"{row['confidence']:.2f}"


def write_table(lines: Iterable[Iterable[str]], widths: Mapping[str, int], out: TextIO) -> None:
    """Columns of fixed width, so that each line can be shown as soon as it is known."""
    pattern = "  ".join(f"{{:{width or ''}}}" for width in widths.values())
    out.write(pattern.format(*widths) + "\n")
    for cells in lines:
        out.write(printable(pattern.format(*cells)) + "\n")


def write_jsonl(records: Iterable[Fields], out: TextIO) -> None:
    for record in records:
        out.write(to_json(record).decode() + "\n")


def write_csv(rows: Iterable[Fields], columns: Columns, out: TextIO) -> None:
    # Excel needs the mark to read a file as UTF-8; a program at the end of a pipe trips on it.
    if out.seekable() and not out.isatty() and out.tell() == 0:
        out.write("\ufeff")
    texts = [index for index, kind in enumerate(columns.values()) if kind is str]
    times = {name: index for index, name in enumerate(columns) if columns[name] is datetime}
    writer = csv.writer(out)
    writer.writerow([*columns, *(f"{name}_utc_offset_h" for name in times)])
    for row in rows:
        cells = [*map(row.get, columns)]
        for index in texts:
            if (text := cells[index]) and text[0] in _FORMULA_STARTS:
                cells[index] = f"'{text}"
        for index in times.values():
            cells[index], offset_h = _spreadsheet_time(cells[index])
            cells.append(offset_h)
        writer.writerow(cells)


def write_geojson(rows: Iterable[Fields], columns: Columns, out: TextIO) -> None:
    out.write('{"type": "FeatureCollection", "features": [')
    for number, row in enumerate(rows):
        geometry, properties = _feature(row, columns)
        if "time" in properties:
            properties["time"] = time_text(properties["time"])
        if "source" in properties:  # a file's name need not be UTF-8, but JSON must
            properties["source"] = properties["source"].encode(errors="backslashreplace").decode()
        feature = {"type": "Feature", "geometry": geometry, "properties": properties}
        out.write(f"{',' if number else ''}\n{to_json(feature).decode()}")
    out.write("\n]}\n")


def write_kml(rows: Iterable[Fields], columns: Columns, out: TextIO) -> None:
    kinds = {float: "double", int: "int", bool: "bool"}
    fields = "".join(
        f'<SimpleField name="{_xml(name)}" type="{kinds.get(kind, "string")}"/>'
        for name, kind in {**columns, "placed_at": str}.items()
    )
    out.write(
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<kml xmlns="http://www.opengis.net/kml/2.2"><Document><name>teascout</name>\n'
        '<Style id="area"><PolyStyle><color>40ffffff</color></PolyStyle></Style>\n'
        f'<Schema name="teascout" id="fields">{fields}</Schema>\n'
    )
    for geometry, properties in _placed(rows, columns):
        data = "".join(map(_kml_datum, properties, properties.values()))
        out.write(
            f"<Placemark><name>{_xml(_title(properties))}</name><styleUrl>#area</styleUrl>"
            f'<ExtendedData><SchemaData schemaUrl="#fields">{data}</SchemaData></ExtendedData>'
            f"{_kml_geometry(geometry['type'], geometry['coordinates'])}</Placemark>\n"
        )
    out.write("</Document></kml>\n")


def write_gpx(rows: Iterable[Fields], columns: Columns, out: TextIO) -> None:
    """Waypoints for a handheld GPS; every row's geometry must be a point."""
    noted = ("note", "id", "time", "confidence", "placed_at", "ground_error_m")
    out.write(
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<gpx version="1.1" creator="teascout" xmlns="http://www.topografix.com/GPX/1/1">\n'
    )
    for geometry, properties in _placed(rows, columns):
        longitude, latitude = geometry["coordinates"]
        note = "; ".join(f"{n}: {_xml(properties[n])}" for n in noted if properties.get(n))
        out.write(
            f'<wpt lat="{latitude:.7f}" lon="{longitude:.7f}">'
            f"<name>{_xml(_title(properties))}</name><desc>{note}</desc></wpt>\n"
        )
    out.write("</gpx>\n")


def write_parquet(rows: Iterable[Fields], columns: Columns, out: TextIO) -> None:
    if out.isatty():
        raise TeascoutError("Parquet is not text; write it to a file with --out")
    import pyarrow as pa
    from pyarrow import parquet

    kinds = {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}
    kinds[datetime] = pa.timestamp("ms", "UTC")
    schema = pa.schema({name: kinds[kind] for name, kind in columns.items()})
    remaining = iter(rows)
    with parquet.ParquetWriter(out.buffer, schema, compression="zstd") as writer:
        while group := list(islice(remaining, _PARQUET_GROUP_ROWS)):
            writer.write_table(pa.Table.from_pylist(group, schema))


WRITERS: dict[str, Callable[[Iterable[Fields], Columns, TextIO], None]] = {
    "csv": write_csv,
    "geojson": write_geojson,
    "kml": write_kml,
    "gpx": write_gpx,
    "parquet": write_parquet,
}


def is_placed(row: Fields) -> bool:
    """Whether a map can show this leaf."""
    return row.get("latitude") is not None or row.get("ground_latitude") is not None


def _feature(row: Fields, columns: Columns) -> tuple[Fields | None, Fields]:
    """The row's geometry and properties: the leaf's own place if known, else the camera's."""
    properties = dict(zip(columns, map(row.get, columns), strict=True))
    if "geometry" in row:
        return row["geometry"], properties
    for placed_at, prefix in (("leaf", "ground_"), ("camera", "")):
        if row.get(f"{prefix}latitude") is not None:
            point = [row[f"{prefix}longitude"], row[f"{prefix}latitude"]]
            properties["placed_at"] = placed_at
            return {"type": "Point", "coordinates": point}, properties
    properties["placed_at"] = None
    return None, properties


def _placed(rows: Iterable[Fields], columns: Columns) -> Iterator[tuple[Fields, Fields]]:
    unplaced = 0
    for row in rows:
        geometry, properties = _feature(row, columns)
        if geometry:
            yield geometry, properties
        else:
            unplaced += 1
    if unplaced:
        logger.warning(f"{unplaced:,} rows have no position and are left out of this map")


def _title(properties: Fields) -> str:
    return properties.get("title") or properties["corrected"] or properties["label"]


def _xml(value: object) -> str:
    if isinstance(value, datetime):
        return time_text(value)
    if isinstance(value, str):
        return escape(printable(value))
    return str(int(value) if isinstance(value, bool) else value)


@lru_cache(maxsize=256, typed=True)  # most of a leaf's fields are its frame's
def _kml_datum(name: str, value: object) -> str:
    return "" if value is None else f'<SimpleData name="{_xml(name)}">{_xml(value)}</SimpleData>'


def _kml_geometry(kind: str, coordinates: Any) -> str:
    def listed(points: Iterable[tuple[float, float]]) -> str:
        return f"<coordinates>{' '.join(f'{x:.7f},{y:.7f}' for x, y in points)}</coordinates>"

    if kind == "Point":
        return f"<Point>{listed([coordinates])}</Point>"
    if kind == "MultiPolygon":
        parts = "".join(_kml_geometry("Polygon", part) for part in coordinates)
        return f"<MultiGeometry>{parts}</MultiGeometry>"
    outer, *holes = (f"<LinearRing>{listed(ring)}</LinearRing>" for ring in coordinates)
    inner = "".join(f"<innerBoundaryIs>{hole}</innerBoundaryIs>" for hole in holes)
    return f"<Polygon><outerBoundaryIs>{outer}</outerBoundaryIs>{inner}</Polygon>"
