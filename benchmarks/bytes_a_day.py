"""What the daemon writes to its disk, measured on real rows and scaled to a day and a season.

    python -m benchmarks.bytes_a_day tea-rows [--views 8]

Needs Linux and mediamtx. A 720p RTSP camera shows one tile after another, each until its leaves
are logged. "Kept" is the growth of the data directory, in whole blocks. "Written" is what the
kernel charges to the process, with the WAL and checkpoints, and without the file system's journal.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.soak import SPEED_PX_S, WIDTH_PX, row_tiles, row_view
from teascout.core.results import Result
from teascout.edge.config import Config
from teascout.edge.daemon.loop import Daemon
from teascout.log.database import open_log
from teascout.log.writer import Entry, LogWriter
from tests.edge.sources.rtsp_server import RtspServer

PAGE_BYTES = 4096
LEAVES_A_VIEW, SEASON_DAYS = 100, 270
QUIET_S = 6  # without a further leaf, a view is done
NOTES_A_DAY = 2880 + 2 * 1440  # pages: the status file, and the two notes of the log's totals


@dataclass(frozen=True)
class Usage:
    """Bytes so far."""

    written: int
    records: int
    crops: int
    frames: int
    frame_files: int

    @classmethod
    def of(cls, data_dir: Path) -> "Usage":
        io = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
        with open_log(data_dir) as db:
            (pages,) = db.execute("PRAGMA page_count").fetchone()
        crops, frames = (
            [512 * file.stat().st_blocks for file in data_dir.glob(pattern)]
            for pattern in ("crops/[0-9]*/*/*.jpg", "crops/frames/*/*.jpg")
        )
        return cls(int(io["write_bytes"]), PAGE_BYTES * pages, sum(crops), sum(frames), len(frames))

    def since(self, then: "Usage") -> "Usage":
        return Usage(
            *(a - b for a, b in zip(vars(self).values(), vars(then).values(), strict=True))
        )


def watch_views(folder: Path, tiles_bgr: list[np.ndarray]) -> tuple[Usage, int, Entry]:
    """What the views cost, their leaves, and an entry for a row without any."""
    still = [row_view([tile]) for tile in tiles_bgr]
    with RtspServer(folder, lambda _: still[0](0), fps=2) as server:
        config = Config(data_dir=folder, camera=[{"source": server.url, "name": "row-1"}])
        with Daemon(config) as daemon:
            (feed,), before = daemon.feeds, Usage.of(folder)
            logged = last = 0
            changed_s = time.monotonic()

            def is_done() -> bool:
                nonlocal logged, last, changed_s
                if (leaves := feed.labels.total()) != last:
                    last, changed_s = leaves, time.monotonic()
                elif leaves > logged and time.monotonic() > changed_s + QUIET_S:
                    if len(still) == 1:
                        return True
                    logged = leaves
                    del still[0]
                return False

            daemon.run(until=is_done)
            scout = daemon.model.scout
    bare = Entry(Result("csi:0", 0, 1280, 720), scout.bundle, str(scout.choice), "row-1")
    return Usage.of(folder).since(before), feed.labels.total(), bare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--views", type=int, default=8)
    given, rows = parser.parse_args(), 200
    tiles = row_tiles(given.data)[: given.views]
    with tempfile.TemporaryDirectory(dir=".") as work:  # a real disk, which /tmp may not be
        used, leaves, bare = watch_views(folder := Path(work).resolve(), tiles)
        before = Usage.of(folder)
        with LogWriter(folder) as log:
            for _ in range(rows):
                log.record(bare)
                log.commit()
        tallies = Usage.of(folder).since(before)
    frame, frames_a_view = used.frames / used.frame_files, used.frame_files / len(tiles)
    print(f"{leaves / len(tiles):.0f} leaves and {frames_a_view:.1f} whole frames a view")
    leaf = np.array([used.written - used.frames, used.records, used.crops]) / leaves
    tally = np.array([tallies.written, tallies.records, 0]) / rows
    print("| | Written | Records | Pictures | Records in a season | All in a season |")
    print("|---|---|---|---|---|---|")
    costs = {"A leaf": leaf, "A row without leaves": tally, "A whole frame": (frame, 0, frame)}
    for name, cost in costs.items():
        print(f"| {name} |", *(f"{part / 1e3:.1f} kB |" for part in cost))
    passing = 3600 * SPEED_PX_S / WIDTH_PX
    days = {  # views, whole frames, rows without leaves
        "A fixed camera with the defaults, day and night": (24, 24 * frames_a_view, 1440),
        "`row-camera.toml`": (24, 24 * frames_a_view, 48),
        "A camera that moves for an hour a day": (passing, 360, 60),
    }
    for name, (views, frames, bare_rows) in days.items():
        day = (
            views * LEAVES_A_VIEW * leaf + bare_rows * tally + frames * np.array([frame, 0, frame])
        )
        day[0] += NOTES_A_DAY * PAGE_BYTES
        season = SEASON_DAYS * np.array([day[1], day[1] + day[2]])
        cells = [f"{part / 1e6:.1f} MB |" for part in day] + [f"{s / 1e9:.1f} GB |" for s in season]
        print(f"| {name} |", *cells)


if __name__ == "__main__":
    main()
