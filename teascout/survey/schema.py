"""The log's tables. A released version is never edited: add a migration to `MIGRATIONS`."""

LOG_FILE = "log.sqlite"

_VERSION_1 = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE models (
    id TEXT PRIMARY KEY,
    classes TEXT NOT NULL,          -- JSON list
    healthy TEXT,
    false_alarm_rate REAL
);

CREATE TABLE frames (
    key INTEGER PRIMARY KEY,        -- local to this file
    device TEXT NOT NULL,
    sequence INTEGER NOT NULL,      -- rises on each device, whatever its clock does
    boot TEXT NOT NULL,
    uptime_s REAL NOT NULL,
    time_s REAL NOT NULL,           -- of capture, since 1970 UTC
    clock_trusted INTEGER NOT NULL,
    camera TEXT NOT NULL,
    source TEXT NOT NULL,
    frame INTEGER NOT NULL,
    fingerprint TEXT,               -- of the file it came from, so that none is logged twice
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    reason TEXT,                    -- why it was not assessed; NULL if it was
    latitude REAL,                  -- the camera's, WGS 84
    longitude REAL,
    height_m REAL,                  -- above the canopy
    height_source TEXT,
    model TEXT NOT NULL REFERENCES models (id),
    backend TEXT NOT NULL,
    UNIQUE (device, sequence)
);
CREATE INDEX frames_by_time ON frames (time_s);
CREATE INDEX frames_by_file ON frames (fingerprint, frame) WHERE fingerprint IS NOT NULL;

CREATE TABLE leaves (
    frame_key INTEGER NOT NULL REFERENCES frames (key),
    number INTEGER NOT NULL,        -- a leaf's id is device-sequence-number
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    score REAL NOT NULL,
    label TEXT NOT NULL,
    confidence REAL NOT NULL,
    guess TEXT NOT NULL,
    reason TEXT,
    opinions TEXT NOT NULL,         -- JSON: detector name to score and label
    votes TEXT NOT NULL,            -- JSON: class to share of the forest
    track TEXT,
    crop TEXT,                      -- path inside the data directory
    ground_latitude REAL,
    ground_longitude REAL,
    ground_error_m REAL,
    PRIMARY KEY (frame_key, number)
) WITHOUT ROWID;

CREATE TABLE events (
    device TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    boot TEXT NOT NULL,
    uptime_s REAL NOT NULL,
    time_s REAL NOT NULL,
    clock_trusted INTEGER NOT NULL,
    kind TEXT NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (device, sequence)
);
"""

# Script i takes a log from version i to version i + 1; SQLite's user_version holds the version.
MIGRATIONS = (_VERSION_1,)
