"""What can be logged, and the rows that it becomes."""

import json
import os
from dataclasses import astuple, dataclass, field

import numpy as np

from teascout.bundle.files import Bundle
from teascout.core.preprocess import crop
from teascout.core.results import Leaf, Result
from teascout.log.crops import crop_jpeg, frame_jpeg
from teascout.log.schema import ANSWER, BOX, BY_FILE, BY_SCAN, EVIDENCE, GROUND, Fields


@dataclass(frozen=True, eq=False)
class Entry:
    """A judged picture, and the circumstances that the log keeps with it."""

    result: Result
    model: Bundle
    backend: str
    camera: str = ""
    time_s: float | None = None  # of capture, where the file says; else by the device's clock
    fingerprint: str | None = None  # of its file's name, size and start
    image_bgr: np.ndarray | None = None  # to keep, with a crop of each leaf
    uptime_s: float | None = None  # of capture; else now
    count: int = 1  # the frames that this entry stands for
    tracks: tuple[str, ...] = ()  # one a leaf
    content: str | None = None  # a hash of its whole file
    look: bytes | None = None  # a photo's, by `look_of`
    section: str | None = None  # where a person says that the file with this `content` was taken
    span: tuple[int, int] | None = None  # a video's `since` and `reached`
    camera_clock_reset: bool = False  # so that its file's date is no use


@dataclass(eq=False)
class Record:
    """A row that waits for its commit. It holds no raw picture."""

    table: str
    row: Fields
    leaves: list[Fields] = field(default_factory=list)
    crops_jpeg: tuple[bytes, ...] = ()
    frame_jpeg: bytes | None = None


@dataclass
class Batch:
    """What is committed together."""

    records: list[Record] = field(default_factory=list)
    state: dict[str, str] = field(default_factory=dict)
    models: dict[str, Fields] = field(default_factory=dict)

    def extend(self, later: "Batch") -> None:
        self.records += later.records
        self.state |= later.state
        self.models |= later.models


def event_record(
    kind: str, message: str, camera: str, now_uptime_s: float, facts: Fields | None = None
) -> Record:
    row: Fields = {"uptime_s": now_uptime_s, "kind": kind}
    row |= {"camera": _text(camera), "message": _text(message)}
    return Record("events", row | {"facts": None if facts is None else json.dumps(facts)})


def section_record(content: str, section: str) -> Record:
    return Record("sections", {"content": content, "section": _text(section)})


def frame_record(entry: Entry, model_id: str, now_uptime_s: float, whole: bool) -> Record:
    """`whole` asks for the frame's picture too."""
    result = entry.result
    row = {
        "uptime_s": now_uptime_s if entry.uptime_s is None else entry.uptime_s,
        "camera": _text(entry.camera),
        "source": _text(result.source),
        "frame": result.frame,
        "count": entry.count,
        "leaf_count": len(result.leaves),
        "fingerprint": entry.fingerprint,
        "content": entry.content,
        "look": entry.look,
        **dict(zip(("since", "reached"), entry.span or (None, None), strict=True)),
        "width": result.width,
        "height": result.height,
        "reason": result.reason,
        "model": model_id,
        "backend": entry.backend,
        **vars(result.pose),
    }
    if entry.camera_clock_reset:
        row |= {"clock_trusted": False, "dated_by": BY_SCAN}
    elif entry.time_s is not None:
        row |= {"time_s": entry.time_s, "clock_trusted": True, "dated_by": BY_FILE}
    tracks = entry.tracks or (None,) * len(result.leaves)
    leaves = [leaf_row(leaf, track) for leaf, track in zip(result.leaves, tracks, strict=True)]
    if entry.image_bgr is None or not leaves:
        return Record("frames", row, leaves)
    image, boxes = entry.image_bgr, np.array([leaf.box for leaf in result.leaves])
    crops = tuple(crop_jpeg(crop(image, box)) for box in boxes)
    return Record("frames", row, leaves, crops, frame_jpeg(image, boxes) if whole else None)


def leaf_row(leaf: Leaf, track: str | None = None) -> Fields:
    ground = astuple(leaf.ground) if leaf.ground else (None,) * len(GROUND)
    return {
        **dict(zip((*BOX, *GROUND), (*leaf.box, *ground), strict=True)),
        **{name: getattr(leaf, name) for name in ANSWER},
        **{n: json.dumps(getattr(leaf, n), default=vars, separators=(",", ":")) for n in EVIDENCE},
        "track": track,
        "crop": None,  # until it is saved
    }


def _text(name: str) -> str:
    """A file's name need not be UTF-8, but SQLite's text must."""
    return os.fsencode(name).decode(errors="backslashreplace")
