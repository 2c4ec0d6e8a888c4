"""Kill a process that is writing the log, again and again, and check what the log keeps.

    python -m benchmarks.kills [--kills 100] [--seed 0]

The process runs no model, so nearly all its time goes to the log. Each start resumes as `scan`
does. A kill shows what a crash does; only hardware can show what a power cut does to a card.
"""

import argparse
import multiprocessing
import random
import sqlite3
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np

from teascout.bundle.files import STARTER, Bundle
from teascout.core.results import Leaf, Result
from teascout.log import writer as log_module
from teascout.log.database import connect
from teascout.log.schema import LOG_FILE
from teascout.log.writer import Entry, LogWriter

LEAVES = (Leaf((0, 0, 16, 16), 0.9, "healthy", 0.9, "healthy"),) * 3


def write_for_ever(data_dir: Path, bundle: Bundle) -> None:
    log_module.COMMIT_EVERY_S = 0.005  # so that many kills land inside a commit
    image = np.zeros((16, 16, 3), np.uint8)
    with LogWriter(data_dir) as log:
        for frame in count(len(committed(data_dir))):
            result = Result("video.mp4", frame, 16, 16, LEAVES)
            log.record(Entry(result, bundle, "none", fingerprint="video", image_bgr=image))
            time.sleep(0.002)


def committed(data_dir: Path) -> list[tuple[int, str, int, int]]:
    """Frame, run, sequence and number of leaves, as a reader sees them; it tidies nothing up."""
    with closing(sqlite3.connect(f"{(data_dir / LOG_FILE).as_uri()}?mode=ro", uri=True)) as db:
        return db.execute(
            "SELECT frame, run, sequence, (SELECT count(*) FROM leaves WHERE frame_key = key)"
            " FROM frames ORDER BY sequence"
        ).fetchall()


def kill_repeatedly(data_dir: Path, kills: int, seed: int, longest_s: float = 0.6) -> int:
    """Returns the frames in the log; fails if one was lost, doubled or left without its leaves."""
    rng, bundle, after = random.Random(seed), Bundle.open(STARTER), []
    connect(data_dir).close()
    for _ in range(kills):
        writer = multiprocessing.get_context("fork").Process(
            target=write_for_ever, args=(data_dir, bundle)
        )
        writer.start()
        try:
            while rng.random() > 0.02 and len(committed(data_dir)) == len(after):
                time.sleep(0.01)  # most kills wait for work to begin; some hit the start-up
            time.sleep(rng.uniform(0, longest_s))
            before = committed(data_dir)
            time.sleep(rng.uniform(0, 0.02))
            assert writer.is_alive()
        finally:
            writer.kill()
            writer.join()
        after = committed(data_dir)
        assert after[: len(before)] == before, "a committed record was lost or changed"
        assert [row[0] for row in after] == list(range(len(after))), "a gap or a double"
        assert all(row[3] == len(LEAVES) for row in after), "a frame lacks leaves"
    with closing(connect(data_dir)) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    assert not (data_dir / "damaged").exists()
    return len(after)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        frames = kill_repeatedly(Path(folder), arguments.kills, arguments.seed)
    print(f"{arguments.kills} kills, {frames} frames: none lost, doubled or incomplete")


if __name__ == "__main__":
    main()
