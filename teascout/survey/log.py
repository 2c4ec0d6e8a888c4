"""Writing the log."""

import json
import sqlite3
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from teascout.core.bundle import Bundle
from teascout.core.results import Result
from teascout.survey.schema import LOG_FILE, MIGRATIONS

COMMIT_EVERY_S = 0.5


@dataclass(frozen=True)
class Entry:
    """A judged picture, and the circumstances that the log keeps with it."""

    result: Result
    model: Bundle
    backend: str
    camera: str = ""
    time_s: float | None = None  # of capture, where the file says; else now
    fingerprint: str | None = None


class LogWriter:
    def __init__(self, data_dir: Path) -> None:
        data_dir.mkdir(parents=True, exist_ok=True)
        self._db = db = sqlite3.connect(data_dir / LOG_FILE)
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        (version,) = db.execute("PRAGMA user_version").fetchone()
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            db.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")
        db.execute("INSERT OR IGNORE INTO meta VALUES ('device', ?)", [uuid.uuid4().hex[:12]])
        (self.device,) = db.execute("SELECT value FROM meta WHERE name = 'device'").fetchone()
        self._boot = uuid.uuid4().hex
        last = "SELECT coalesce(max(sequence), 0) FROM frames WHERE device = ?"
        (self._sequence,) = db.execute(last, [self.device]).fetchone()
        self._committed_s = time.monotonic()

    def __enter__(self) -> "LogWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self._db.commit()
        self._db.close()

    def logged_frames(self, fingerprint: str) -> set[int]:
        """The frames of a file that the log already has. Any thread may ask."""
        rows = self._db.execute("SELECT frame FROM frames WHERE fingerprint = ?", [fingerprint])
        return {frame for (frame,) in rows}

    def record(self, entry: Entry) -> None:
        result, manifest, pose = entry.result, entry.model.manifest, entry.result.pose
        self._sequence += 1
        self._insert(
            "OR IGNORE INTO models",
            id=entry.model.id,
            classes=json.dumps(manifest.classes),
            healthy=manifest.healthy,
            false_alarm_rate=manifest.false_alarm_rate,
        )
        key = self._insert(
            "INTO frames",
            device=self.device,
            sequence=self._sequence,
            boot=self._boot,
            uptime_s=time.monotonic(),
            time_s=entry.time_s or time.time(),
            clock_trusted=True,
            camera=entry.camera,
            source=result.source,
            frame=result.frame,
            fingerprint=entry.fingerprint,
            width=result.width,
            height=result.height,
            reason=result.reason,
            latitude=result.latitude,
            longitude=result.longitude,
            height_m=pose and pose.height_m,
            height_source=pose and pose.height_source,
            model=entry.model.id,
            backend=entry.backend,
        )
        for number, leaf in enumerate(result.leaves):
            self._insert(
                "INTO leaves",
                frame_key=key,
                number=number,
                **dict(zip(("x1", "y1", "x2", "y2"), leaf.box, strict=True)),
                score=leaf.score,
                label=leaf.label,
                confidence=leaf.confidence,
                guess=leaf.guess,
                reason=leaf.reason,
                opinions=json.dumps(leaf.opinions, default=vars),
                votes=json.dumps(leaf.votes),
                ground_latitude=leaf.ground and leaf.ground.latitude,
                ground_longitude=leaf.ground and leaf.ground.longitude,
                ground_error_m=leaf.ground and leaf.ground.error_m,
            )
        if time.monotonic() - self._committed_s > COMMIT_EVERY_S:
            self._db.commit()
            self._committed_s = time.monotonic()

    def _insert(self, target: str, /, **values: object) -> int | None:
        marks = ", ".join("?" * len(values))
        statement = f"INSERT {target} ({', '.join(values)}) VALUES ({marks})"
        return self._db.execute(statement, [*values.values()]).lastrowid
