"""How a file is known again: by all of its content, whatever its name."""

import hashlib
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

MARK_CHARACTERS = 4  # of each hash in a video's `marks`

_START_BYTES = 1 << 20
_FIRST_MARK_BYTES, _MARK_GROWTH = 4096, 1.03
_PIECE_BYTES, _TURN_BYTES = 1 << 20, 32 << 20
_HASH_CHARACTERS = 24


@dataclass(frozen=True)
class Start:
    """As much of a file as logs before format 4 looked at."""

    size: int
    content: bytes

    @classmethod
    def of(cls, path: Path) -> "Start":
        with path.open("rb") as file:
            return cls(path.stat().st_size, file.read(_START_BYTES))

    def fingerprint(self, name: str) -> str:
        digest = hashlib.sha256(repr((name, self.size)).encode())
        digest.update(self.content)
        return digest.hexdigest()[:_HASH_CHARACTERS]


@dataclass(frozen=True)
class Hashed:
    """`size` and `marks` leave out zeros at the end, as a copy that claimed its space has them."""

    content: str
    size: int
    marks: str  # hashes of ever longer starts of the file


def hashing(path: Path) -> Generator[None, None, Hashed]:
    """It yields now and then, so that a long video keeps no camera waiting."""
    digest, marks = hashlib.sha256(), []
    read, size, mark_at = 0, 0, _FIRST_MARK_BYTES
    with path.open("rb") as file:
        while piece := file.read(min(_PIECE_BYTES, mark_at - read)):
            digest.update(piece)
            if written := len(piece.rstrip(b"\0")):
                size = read + written
            if (read := read + len(piece)) == mark_at:
                marks.append((read, digest.hexdigest()[:MARK_CHARACTERS]))
                mark_at = int(mark_at * _MARK_GROWTH)
            if read % _TURN_BYTES < len(piece):
                yield
    kept = "".join(mark for end, mark in marks if end <= size)
    return Hashed(digest.hexdigest()[:_HASH_CHARACTERS], size, kept)
