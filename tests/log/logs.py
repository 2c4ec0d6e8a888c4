"""Small logs for the survey tests, written by the real writer."""

import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import pytest

from teascout.core.geo import Pose, moved
from teascout.core.results import UNCERTAIN, Leaf, Opinion, Result
from teascout.log.writer import Entry, LogWriter
from teascout.survey.reading import leaf_records

DAY_S = 86_400
NOW_S = time.time()
HOME = (26.6, 94.1)
CLASSES = ("healthy", "red_spider")


@dataclass(frozen=True)
class Model:
    """As much of a bundle as the log keeps."""

    id: str = "m-1"
    classes: tuple = CLASSES
    healthy: str = "healthy"
    false_alarm_rate: float | None = 0.05
    damaged: str | None = None
    false_alarm_rates: dict = field(default_factory=dict)
    aliases: dict = field(default_factory=dict)

    @property
    def manifest(self):
        return self


MODEL = Model()
TWO_STEP = Model(  # asks whether a leaf is damaged, and then by what
    "m-two-step",
    ("healthy", "leaf_spot", "red_spider", "damaged"),
    false_alarm_rate=0.03,
    damaged="damaged",
    false_alarm_rates={"leaf_spot": 0.02, "red_spider": 0.002, "damaged": 0.008},
    aliases={"leaf_rust": "leaf_spot"},
)


def leaf(verdict):
    doubt = verdict if verdict in ("unfamiliar", "ambiguous", "unreadable") else None
    label, guess = (UNCERTAIN, "healthy") if doubt else (verdict, verdict)
    opinions = {"cbam": Opinion(0.5, guess)}
    return Leaf((1.5, 2.0, 300.0, 400.5), 0.9, label, 0.8, guess, doubt, opinions, {guess: 1.0})


def picture(at_m=None, ago_days=0, source="a.jpg", flaw=None, model=MODEL, more=None, **leaves):
    """An entry with so many leaves of each verdict, `at_m` east and north of HOME."""
    found = tuple(leaf(verdict) for verdict, count in leaves.items() for _ in range(count))
    pose = Pose(*moved(*HOME, *at_m)) if at_m else Pose()
    result = Result(source, 0, 640, 640, found, flaw, pose)
    return Entry(
        result, model, "onnxruntime", **{"time_s": NOW_S - ago_days * DAY_S} | (more or {})
    )


def write(data_dir, entries, device="one"):
    with LogWriter(data_dir, device) as writer:
        writer.record(*entries)
    return data_dir


def ids(data_dir):
    return [record["id"] for record in leaf_records(data_dir)]


def corrected(data_dir):
    return {r["id"]: r["corrected"] for r in leaf_records(data_dir) if "corrected" in r}


def noise(seed, height=640, width=640):
    """A picture that resembles that of no other seed."""
    coarse = np.random.default_rng(seed).integers(0, 256, (24, 24, 3), np.uint8)
    return cv2.resize(coarse, (width, height))


def shot(seed, *leaves, size=(640, 640), model=MODEL, **more):
    """An entry with a picture; each leaf is a verdict, or a verdict with its box."""
    found = tuple(
        replace(leaf(one), box=(20.0 + 150 * n, 20.0, 140.0 + 150 * n, 200.0))
        if isinstance(one, str)
        else replace(leaf(one[0]), box=one[1])
        for n, one in enumerate(leaves)
    )
    result = Result(f"{seed}.jpg", 0, *size, found)
    fields = {"time_s": NOW_S + 60 * seed, "image_bgr": noise(seed, *size[::-1])} | more
    return Entry(result, model, "onnxruntime", **fields)


def column(data_dir, query):
    with closing(sqlite3.connect(data_dir / "log.sqlite")) as db:
        return [row[0] for row in db.execute(query)]


def zero_a_page_of_leaves(data_dir, choose=lambda pages: pages[len(pages) // 2]):
    """One that holds rows, and so their votes."""
    content = bytearray((data_dir / "log.sqlite").read_bytes())
    starts = range(4096, len(content), 4096)
    pages = [at for at in starts if content[at] == 10 and b'"score":' in content[at : at + 4096]]
    content[(at := choose(pages)) : at + 4096] = bytes(4096)
    (data_dir / "log.sqlite").write_bytes(content)


def system(*words):
    if sys.platform != "linux" or subprocess.run(words, capture_output=True).returncode:
        pytest.skip(f"needs the right to {words[0]}")


def fill(disk):
    (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free))
