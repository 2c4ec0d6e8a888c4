"""Damage that decoders pass over: they show a picture with a hole in it as if it were whole.

A bad card, or a copy that reserved its space and then stopped, leaves zeros or foreign bytes.
"""

import re
from pathlib import Path

import numpy as np
from PIL import Image

_HOLE = bytes(384)  # less than a sector
_UNWRITTEN_BYTES = 4096
_BMP_HEADER_BYTES = 54
_FLANK_BYTES, _FLANK_VALUES = 256, 128  # so many compressed bytes have about 160 different values
_DHT, _SOS, _EOI = 0xC4, 0xDA, 0xD9
_BETWEEN_SCANS = {_DHT, _SOS, 0xCC, 0xDB, 0xDC, 0xDD, 0xFE, *range(0xE0, 0xF0)}
_STRIPS, _TILES = (273, 279), (324, 325)  # TIFF's tags for their offsets and lengths


def check_jpeg(content: bytes) -> None:
    """Follows the markers to the end of the first picture; phones append depth maps and clips."""
    data = np.frombuffer(content, np.uint8)
    starts = np.flatnonzero(data[:-1] == 0xFF)
    codes = data[starts + 1]  # within a scan, only stuffing, filling and restarts follow an FF
    markers = starts[(codes != 0) & (codes != 0xFF) & (codes >> 3 != 0xD0 >> 3)]
    first_symbols: dict[int, int] = {}
    at, scanning, scan = 2, False, b""
    while (index := markers.searchsorted(at)) < len(markers):
        start = int(markers[index])
        code = content[start + 1]
        # Webcams pad a picture up to its last marker, where no hole happens to end.
        end = at + len(content[at:start].rstrip(b"\0")) if code == _EOI else start
        if scan and content.find(_HOLE, at, end) >= 0 and not _may_be_flat(scan, first_symbols):
            raise ValueError("a part of it is zeros")
        stray = scanning and not scan and content[at:start].strip(b"\xff\0")
        if stray or (scanning and code not in {*_BETWEEN_SCANS, _EOI}):
            raise ValueError("a part of it is overwritten")
        if code == _EOI:
            return
        at = start + 2 + int.from_bytes(content[start + 2 : start + 4], "big")
        segment = content[start + 4 : at]
        scan, scanning = segment * (code == _SOS), scanning or code == _SOS
        while code == _DHT and len(segment) > 17:
            first_symbols[segment[0]] = segment[17]
            segment = segment[17 + sum(segment[1:17]) :]
    raise EOFError("its end is missing")


def _may_be_flat(scan: bytes, first_symbols: dict[int, int]) -> bool:
    """Whether zeros mean "no change" in this scan, as they do where a plain area set its tables."""
    *components, first, last, refined = scan[1:]
    tables = [used >> 4 for used in components[1::2] if first == 0 and refined >> 4 == 0]
    tables += [0x10 | used & 0xF for used in components[1::2] if last > 0]
    return all(first_symbols.get(table) == 0 for table in tables)


def check_other(image: Image.Image, file: Path) -> None:
    if image.format in ("TIFF", "BMP"):
        _check_written(image, file)
    elif image.format == "PNG" and _HOLE in file.read_bytes():
        with Image.open(file) as unread:
            unread.verify()  # its checksums, which decoding skips
    elif image.format in ("WEBP", "HEIF", "AVIF"):
        _check_compressed(file.read_bytes().replace(image.info.get("exif") or b"", b"", 1))


def _check_compressed(content: bytes) -> None:
    """Headers are padded with zeros too, but compressed pixels never are."""
    at = 0
    while (start := content.find(_HOLE, at)) >= 0:
        resumed = re.compile(rb"[^\0]").search(content, start)
        at = resumed.start() if resumed else len(content)
        flanks = content[max(0, start - _FLANK_BYTES) : start], content[at : at + _FLANK_BYTES]
        if all(len(set(flank)) > _FLANK_VALUES for flank in flanks if flank):
            raise ValueError("a part of it is zeros")


def _check_written(image: Image.Image, file: Path) -> None:
    """A border is black on the first row as well, and a shadow or a mosaic's edge tapers off."""
    tags = getattr(image, "tag_v2", {})
    offsets, lengths = (tags.get(tag) for tag in (_TILES if _TILES[0] in tags else _STRIPS))
    if not all(isinstance(value, int) for value in (*(offsets or ()), *(lengths or ()))):
        raise ValueError("its list of strips is damaged")
    if offsets and lengths:
        start, end = min(offsets), max(map(sum, zip(offsets, lengths, strict=False)))
    else:
        start, end = _BMP_HEADER_BYTES, file.stat().st_size
    least = max(_UNWRITTEN_BYTES, *tags.get(_TILES[1], [0]))  # the last tile is padded with zeros
    with file.open("rb") as stream:
        stream.seek(max(start, end - least))
        if stream.read(least).strip(b"\0"):
            return
        stream.seek(start)
        written = stream.read(max(0, end - start)).rstrip(b"\0")
    edges = written[:_UNWRITTEN_BYTES], written[-_UNWRITTEN_BYTES:]
    if written and all(edge.count(0) < len(edge) / 2 for edge in edges):
        raise EOFError("its last rows are not written; if they are meant to be black, use PNG")
