"""The log's tables. A released version is never edited: add a migration to `MIGRATIONS`.

Rows of `frames`, `leaves` and `events` are only ever added, in rising `sequence` for each `run`.
Later, `CORRECT_TIMES` may date them anew, and what a frame lacks may be filled in; either can be
repeated anywhere. Rows of `corrections`, `sections` and `videos` are only added too, and `undone`
only rises, so copies merge in any order.
"""

from typing import Any

from teascout.core.data_dir import CROPS_FOLDER as CROPS_FOLDER
from teascout.core.data_dir import LOG_FILE as LOG_FILE
from teascout.core.results import Flaw

Fields = dict[str, Any]  # a row or a record, by column name

NOT_A_LEAF = "not a leaf"
SIMULATED = "sim:"  # how the source of a simulated frame starts
LOST_LEAVES = "damaged"  # the `reason` of a frame that salvage found short of leaves
FILE_STATE = "file "  # how the names in `state` start that hold a scanned file's hashes
LOSSES = ("salvage", "loss")  # the kinds of event that tell of lost records or pictures

# What `dated_by` holds, if not the name of a source of time that is never doubted later.
BY_FILE, BY_PHONE = "the file", "a phone"
BY_SCAN = "the scan"  # since the file's own date is that of a camera's reset clock

# The columns of `leaves` that hold a `Leaf`, for all that write or read one.
BOX = ("x1", "y1", "x2", "y2")
ANSWER = {"score": float, "label": str, "confidence": float, "reason": str, "guess": str}
GROUND = ("ground_latitude", "ground_longitude", "ground_error_m")
EVIDENCE = ("opinions", "votes")  # as JSON

_VERSION_1 = """
CREATE TABLE state (                -- what a restart needs; local to this file, never merged
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE models (
    id TEXT PRIMARY KEY,
    classes TEXT NOT NULL,          -- JSON list
    healthy TEXT,
    false_alarm_rate REAL
);

CREATE TABLE boots (                -- those during which a trusted time arrived
    device TEXT NOT NULL,
    boot TEXT NOT NULL,
    epoch_s REAL NOT NULL,          -- the true time at uptime 0
    PRIMARY KEY (device, boot)
);

CREATE TABLE frames (
    key INTEGER PRIMARY KEY,        -- local to this file
    device TEXT NOT NULL,
    run TEXT NOT NULL,              -- random at each start, so a restored backup repeats no id
    sequence INTEGER NOT NULL,      -- rises on each device, whatever its clock does; has gaps
    boot TEXT NOT NULL,
    uptime_s REAL NOT NULL,
    time_s REAL NOT NULL,           -- of capture, since 1970 UTC
    clock_trusted INTEGER NOT NULL,
    camera TEXT NOT NULL,
    source TEXT NOT NULL,
    frame INTEGER NOT NULL,
    count INTEGER NOT NULL DEFAULT 1, -- frames that this row stands for, all with its `reason`
    leaf_count INTEGER,             -- lets salvage tell that leaves are missing
    fingerprint TEXT,               -- of the file it came from, so that none is logged twice
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    reason TEXT,                    -- why it was not assessed; NULL if it was
    latitude REAL,                  -- the camera's, WGS 84
    longitude REAL,
    height_m REAL,                  -- above the canopy
    height_source TEXT,
    yaw_deg REAL,
    pitch_deg REAL,
    roll_deg REAL,
    focal_35mm REAL,
    model TEXT NOT NULL REFERENCES models (id),
    backend TEXT NOT NULL,
    UNIQUE (run, sequence)
);
CREATE INDEX frames_by_time ON frames (time_s);
CREATE INDEX frames_by_file ON frames (fingerprint, frame) WHERE fingerprint IS NOT NULL;

CREATE TABLE leaves (
    frame_key INTEGER NOT NULL REFERENCES frames (key),
    number INTEGER NOT NULL,        -- a leaf's id is run-sequence-number
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    score REAL NOT NULL,
    label TEXT NOT NULL,
    confidence REAL NOT NULL,
    guess TEXT NOT NULL,
    reason TEXT,
    opinions TEXT NOT NULL,         -- JSON: detector name to score and label
    votes TEXT NOT NULL,            -- JSON: class to share of the forest
    track TEXT,                     -- the same each time one leaf is logged again; NULL for photos
    crop TEXT,                      -- path inside the data directory; the file may be gone or empty
    ground_latitude REAL,
    ground_longitude REAL,
    ground_error_m REAL,
    PRIMARY KEY (frame_key, number)
) WITHOUT ROWID;

CREATE TABLE events (
    device TEXT NOT NULL,
    run TEXT NOT NULL,
    sequence INTEGER NOT NULL,      -- from the same counter as frames
    boot TEXT NOT NULL,
    uptime_s REAL NOT NULL,
    time_s REAL NOT NULL,
    clock_trusted INTEGER NOT NULL,
    kind TEXT NOT NULL,
    camera TEXT NOT NULL DEFAULT '',
    message TEXT NOT NULL,
    PRIMARY KEY (run, sequence)
) WITHOUT ROWID;
"""

_CORRECTIONS = """corrections (
    key INTEGER PRIMARY KEY,        -- local to this file
    id TEXT NOT NULL UNIQUE,        -- random
    frame_key INTEGER NOT NULL,
    number INTEGER NOT NULL,        -- with frame_key, the leaf
    label TEXT NOT NULL,            -- a class, a name that no model knows, or 'not a leaf'
    time_s REAL NOT NULL,           -- later than the leaf's others here, whatever the clock said
    device TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0
)"""

# Where the table begins depends on how long the log was; salvage needs to know that if the first
# page is lost.
_VERSION_2 = f"""
CREATE TABLE IF NOT EXISTS {_CORRECTIONS};
CREATE INDEX IF NOT EXISTS corrections_by_leaf ON corrections (frame_key, number, time_s, id);
CREATE INDEX IF NOT EXISTS leaves_by_label ON leaves (label);
REPLACE INTO meta SELECT 'corrections page', rootpage FROM sqlite_master WHERE name = 'corrections';
"""

# Both new mappings are JSON: class to its rate, and another name to its class.
_VERSION_3 = """
ALTER TABLE models ADD COLUMN damaged TEXT;
ALTER TABLE models ADD COLUMN false_alarm_rates TEXT NOT NULL DEFAULT '{}';
ALTER TABLE models ADD COLUMN aliases TEXT NOT NULL DEFAULT '{}';
"""

# `fingerprint` is of a file's name, size and start, which is all that earlier formats knew of it.
_VERSION_4 = """
ALTER TABLE frames ADD COLUMN content TEXT;     -- a hash of its whole file
ALTER TABLE frames ADD COLUMN look BLOB;        -- a photo's thumbnail, to tell scenes apart
ALTER TABLE frames ADD COLUMN since INTEGER;    -- a video's row was written when `reached` frames
ALTER TABLE frames ADD COLUMN reached INTEGER;  -- had been read, and the rows before it at `since`
ALTER TABLE frames ADD COLUMN dated_by TEXT;
CREATE INDEX frames_by_content ON frames (content, reached) WHERE content IS NOT NULL;

ALTER TABLE events ADD COLUMN dated_by TEXT;
ALTER TABLE events ADD COLUMN facts TEXT;       -- a JSON object

ALTER TABLE boots ADD COLUMN dated_by TEXT;
ALTER TABLE boots ADD COLUMN uptime_s REAL;     -- when that time arrived; the latest holds

ALTER TABLE corrections ADD COLUMN reviewer TEXT;   -- which phone
ALTER TABLE corrections ADD COLUMN answer TEXT;     -- shared by the rows that one tap made
CREATE INDEX corrections_by_reviewer ON corrections (reviewer, answer);

CREATE TABLE sections (             -- where a person says that a file was taken
    content TEXT NOT NULL,
    time_s REAL NOT NULL,           -- later than the file's others here, whatever the clock said
    section TEXT NOT NULL,
    fingerprint TEXT,               -- finds the file's frames where they have no `content` yet
    PRIMARY KEY (content, time_s, section)
) WITHOUT ROWID;

CREATE TABLE videos (
    content TEXT PRIMARY KEY,
    size INTEGER NOT NULL,
    marks TEXT NOT NULL,            -- hashes of ever longer starts; a cut-off copy has the first
    frames INTEGER,                 -- that can be read; NULL until it has been read to its end
    damage TEXT                     -- why no more can
) WITHOUT ROWID;
CREATE INDEX videos_by_marks ON videos (marks);

REPLACE INTO meta SELECT name || ' page', rootpage FROM sqlite_master
    WHERE name IN ('sections', 'videos');
"""

# Script i takes a log from version i to version i + 1; SQLite's user_version holds the version.
MIGRATIONS = (_VERSION_1, _VERSION_2, _VERSION_3, _VERSION_4)


def logged_flaw(reason: str | None) -> str | None:
    """The value of a frame's Flaw; or its `reason` as it stands, where salvage gave that."""
    try:
        return reason and str(Flaw.of(reason))
    except ValueError:
        return reason


def holding(column: str) -> str:
    """SQL for a column of the correction that holds for the leaf `l`: the latest not undone."""
    return (
        f"(SELECT c.{column} FROM corrections c"
        " WHERE c.frame_key = l.frame_key AND c.number = l.number AND NOT c.undone"
        " ORDER BY c.time_s DESC, c.id DESC LIMIT 1)"
    )


CORRECTED = holding("label")

# SQL for the section that was last stated for the frame `f`, or NULL.
SECTION = (
    "(SELECT s.section FROM sections s WHERE s.content = f.content"
    " ORDER BY s.time_s DESC, s.section DESC LIMIT 1)"
)

# SQL for a frame that a camera took. A file has a fingerprint, and is real whatever its name.
IS_REAL = f"(source NOT GLOB '{SIMULATED}*' OR fingerprint NOT NULL)"
ANY_REAL_FRAME = f"SELECT 1 FROM frames WHERE {IS_REAL} LIMIT 1"

# SQL for the place that a frame shows. A tilted camera is somewhere else than what it sees.
LON_LAT = ", ".join(
    f"coalesce(CASE WHEN pitch_deg > -80 THEN (SELECT avg(ground_{axis}) FROM leaves"
    f" WHERE frame_key = key) END, {axis})"
    for axis in ("longitude", "latitude")
)

_OF_BOOT = "FROM boots WHERE (device, boot) = ({0}.device, {0}.boot)"

# Statements that date, by its boot's latest trusted time, each record that had none or a phone's.
CORRECT_TIMES = tuple(
    f"""
    UPDATE {table} SET (time_s, clock_trusted, dated_by) = (
        SELECT {table}.uptime_s + epoch_s, {table}.dated_by IS NOT '{BY_SCAN}',
            CASE {table}.dated_by WHEN '{BY_SCAN}' THEN '{BY_SCAN}' ELSE dated_by END
        {_OF_BOOT.format(table)}
    ) WHERE (NOT clock_trusted OR dated_by = '{BY_PHONE}') AND EXISTS (
        SELECT 1 {_OF_BOOT.format(table)}
        AND ({table}.time_s != {table}.uptime_s + epoch_s OR {table}.dated_by IS NULL)
    )
    """
    for table in ("frames", "events")
)
