"""Which leaves a list, a count, a download or the review queue is about."""

import math
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from teascout.core.results import UNCERTAIN
from teascout.log.labels import Labels
from teascout.log.schema import CORRECTED, LON_LAT, SECTION, Fields
from teascout.survey.sections import Outlines, assign, known_as


@dataclass(frozen=True)
class Period:
    """From `since_s` up to, but not including, `until_s`; seconds since 1970 UTC."""

    since_s: float = -math.inf
    until_s: float = math.inf


ALL_TIME = Period()


@dataclass(frozen=True)
class Filter:
    """Which leaves to take: those that meet every field that is given."""

    period: Period = ALL_TIME
    label: str | Sequence[str] | None = None  # the correction if there is one, else the answer
    camera: str | None = None
    section: str | None = None  # as the report names them, given the next two
    outlines: Outlines = field(default_factory=dict)
    cameras: Mapping[str, str] = field(default_factory=dict)  # the estate file's
    reviewed: bool = False  # only leaves that have a correction
    reasons: Sequence[str] = ()  # only leaves that are still uncertain, for one of these


EVERYTHING = Filter()


class Selection:
    """A Filter as SQL for one log: conditions on `frames` and on a leaf `l`, with their `values`.

    The period is left to the caller, who pages by it, and the section to `in_section`.
    """

    def __init__(self, db: sqlite3.Connection, chosen: Filter) -> None:
        self._db, self._chosen = db, chosen
        self.values: Fields = {"camera": chosen.camera}
        self.by_people = chosen.reviewed  # only corrected leaves can meet it, and they are few
        frames, leaves = ["1" if chosen.camera is None else "camera = :camera"], ["1"]
        corrected = "key IN (SELECT frame_key FROM corrections)"
        if wanted := [chosen.label] if isinstance(chosen.label, str) else chosen.label:
            labels = Labels(db)
            marks = self._marks(labels.spellings(wanted))
            self.by_people |= {UNCERTAIN, *labels.classes}.isdisjoint(map(labels.spelt, wanted))
            leaves.append(f"coalesce({CORRECTED}, l.label) IN ({marks})")
            answered = f"SELECT 1 FROM leaves WHERE frame_key = key AND label IN ({marks})"
            frames.append(f"(EXISTS ({answered}) OR {corrected})")
        if chosen.reasons:
            leaves.append(f"l.reason IN ({self._marks(chosen.reasons)}) AND {CORRECTED} IS NULL")
        if chosen.reviewed:
            leaves.append(f"{CORRECTED} NOT NULL")
        self.frames = " AND ".join(frames + [corrected] * self.by_people)
        self.leaves = " AND ".join(leaves)

    def in_section(self, keys: list[int]) -> list[int]:
        """Those of these frames that are in the chosen section."""
        chosen = self._chosen
        if chosen.section is None:
            return keys
        frames = self._db.execute(
            f"SELECT key, camera, {SECTION}, {LON_LAT} FROM frames f WHERE key IN ({listed(keys)})"
        ).fetchall()
        kinds: dict[tuple, int] = {}
        kind = np.array([kinds.setdefault(frame[1:3], len(kinds)) for frame in frames])
        lon_lat = np.array([frame[3:] for frame in frames], float)
        cameras, stated = zip(*kinds, strict=True)
        names, section = assign(lon_lat, cameras, kind, chosen.outlines, chosen.cameras, stated)
        wanted, pairs = known_as(chosen.section, names), zip(frames, section.tolist(), strict=True)
        inside = {frame[0] for frame, index in pairs if names[index] == wanted}
        return [key for key in keys if key in inside]

    def _marks(self, values: Iterable[str]) -> str:
        named = {f"v{number}": value for number, value in enumerate(values, len(self.values))}
        self.values |= named
        return ", ".join(f":{name}" for name in named)


def listed(keys: Iterable[int]) -> str:
    """For SQL's `IN`."""
    return ", ".join(map(str, keys))
