"""Random sequences of scan, rename, kill, back up, restore, damage, pack and merge over 3 units.

    python -m benchmarks.sequences [--seeds 100] [--first 0] [--steps 30]

The office must end with each picture once, or with an event that accounts for it; and, once the
files are scanned again, with every leaf once. Kills are SIGKILL and damage is to real bytes. A
seed fixes the steps, but not the moment at which a kill lands. The model names coloured squares.
"""

import argparse
import logging
import multiprocessing
import os
import random
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path

import cv2
import numpy as np

from teascout import Scout
from teascout.core.errors import LogError
from teascout.edge.files import FileLogger
from teascout.log import writer as log_module
from teascout.log.archive import pack
from teascout.log.clock import uptime_s
from teascout.log.database import named_rows, open_log
from teascout.log.merge import merge
from teascout.log.schema import LOSSES, LOST_LEAVES
from teascout.log.writer import LogWriter, mend_if_free
from tests.media.photo_forms import write_video
from tests.tiny_models import picture, tiny_bundle

DEVICES = {"a": "laptop", "b": "laptop", "c": "pole"}  # two data directories are on one machine
PHOTOS, FRAMES = 10, 16
FRAMES_WITH_LEAVES = """
SELECT *, (SELECT count(*) FROM leaves WHERE frame_key = key) AS leaves FROM frames
"""

_PROCESSES = multiprocessing.get_context("forkserver")  # a fork would copy the engines' threads
_PROCESSES.set_forkserver_preload(["teascout.edge.files", "tests.tiny_models", "onnxruntime", "av"])


def make_material(folder: Path) -> Path:
    """A bundle, a card of photos and a video, and the log of one undisturbed scan of it."""
    tiny_bundle(folder / "parts").save(folder / "bundle")
    (card := folder / "card").mkdir()
    for seed in range(PHOTOS):
        cv2.imwrite(str(card / f"{seed}.jpg"), picture(seed)[0])
    strip = np.hstack([picture(seed)[0] for seed in (100, 101, 102)])
    write_video(card / "row.mkv", [strip[:, 48 * n :][:, :384].copy() for n in range(FRAMES)])
    scan(folder / "bundle", sorted(card.iterdir()), folder / "clean", "clean")
    return folder


@cache
def scout_of(bundle: Path) -> Scout:
    return Scout(bundle, "onnxruntime", "fp32")


def scan(bundle: Path, files: list[Path], data_dir: Path, device: str) -> None:
    with LogWriter(data_dir, device) as log:
        list(FileLogger(log).take(scout_of(bundle), files, classify=False))


def pack_all(data_dir: Path, stick: Path) -> None:
    list(pack(data_dir, stick))


def merge_all(source: Path, data_dir: Path) -> None:
    for path, outcome in merge([source], data_dir):
        if "delete it and pack again" in str(outcome):
            path.unlink()


def work_until_killed(begun: Connection, bundle: Path, work: Callable, *arguments: object) -> None:
    logging.disable()
    log_module.COMMIT_EVERY_S = 0.005  # so that many kills land inside a commit
    if work is scan:
        scout_of(bundle)
    begun.send(True)
    with suppress(LogError):
        work(*arguments)


def rows_of(data_dir: Path, query: str = FRAMES_WITH_LEAVES) -> list[dict]:
    with open_log(data_dir, whole=True) as db:
        return named_rows(db, query)


class Estate:
    def __init__(self, material: Path, folder: Path, seed: int) -> None:
        self.rng, self.folder, self.material = random.Random(seed), folder, material
        self.card = shutil.copytree(material / "card", folder / "card")
        self.stick, self.office = folder / "stick", folder / "office"
        self.stick.mkdir()
        self.last_held: dict[tuple[str, str], float] = {}  # a unit and a photo, to an uptime
        self.tally: Counter[str] = Counter()

    def step(self) -> None:
        unit = self.folder / self.rng.choice([*DEVICES])
        weights = {"scan": 5, "rename": 2, "back_up": 2, "restore": 2, "damage": 3}
        weights |= {"pack": 3, "merge": 2}
        (name,) = self.rng.choices([*weights], [*weights.values()])
        if (unit / "log.sqlite").exists() or name in ("scan", "rename", "merge"):
            self.tally[name] += 1
            getattr(self, name)(unit)

    def scan(self, unit: Path) -> None:
        files = self.rng.sample(sorted(self.card.iterdir()), 5)
        self._run(scan, self.material / "bundle", files, unit, DEVICES[unit.name])
        with suppress(LogError):  # it was killed before it could mend the log
            for row in rows_of(unit):
                if row["look"] and row["reason"] != LOST_LEAVES:
                    self.last_held[unit.name, row["content"]] = uptime_s()

    def rename(self, _: Path) -> None:
        """Or copy, or copy a video in part."""
        file = self.rng.choice(sorted(self.card.iterdir()) + sorted(self.card.glob("*.mkv")) * 3)
        new, content = file.with_stem(f"{self.rng.getrandbits(32):x}"), file.read_bytes()
        if self.rng.random() < 0.4:
            file.rename(new)
        else:
            share = self.rng.uniform(0.5, 1) if file.suffix == ".mkv" else 1
            new.write_bytes(content[: int(len(content) * share)])

    def back_up(self, unit: Path) -> None:
        shutil.rmtree(backup := unit.with_suffix(".backup"), ignore_errors=True)
        shutil.copytree(unit, backup)

    def restore(self, unit: Path) -> None:
        if not (backup := unit.with_suffix(".backup")).exists():
            return
        if self.rng.random() < 0.5 and (backup / "totals.json").exists():
            shutil.rmtree(unit)
            shutil.copytree(backup, unit)
        else:
            for file in unit.glob("log.sqlite*"):
                file.unlink()
            for file in backup.glob("log.sqlite*"):
                shutil.copy(file, unit)

    def damage(self, unit: Path) -> None:
        places = [*unit.glob("log.sqlite"), *unit.glob("*-wal"), *self.office.glob("log.sqlite")]
        file = self.rng.choice(places * 2 + sorted(self.stick.glob("*.zip"))[:1])
        size, kind = file.stat().st_size, self.rng.choice(["zeros", "noise", "cut", "removed"])
        if kind == "removed":
            file.unlink()
        elif kind == "cut":
            os.truncate(file, self.rng.choice([0, self.rng.randint(0, size)]))
        elif size:
            with file.open("r+b") as opened:
                opened.seek(self.rng.randrange(size) // 4096 * 4096)
                opened.write(bytes(4096) if kind == "zeros" else self.rng.randbytes(512))

    def pack(self, unit: Path) -> None:
        self._run(pack_all, unit, self.stick)

    def merge(self, unit: Path) -> None:
        self._run(merge_all, self.rng.choice([self.stick, self.stick, unit]), self.office)

    def _run(self, work: Callable, *arguments: object) -> None:
        is_killed, after_s = self.rng.random() < 0.4, self.rng.uniform(0, 0.15)
        if not is_killed:
            return work(*arguments)
        ours, theirs = _PROCESSES.Pipe()
        given = (theirs, self.material / "bundle", work, *arguments)
        process = _PROCESSES.Process(target=work_until_killed, args=given)
        process.start()
        theirs.close()
        ours.recv()
        process.join(after_s)
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
        self.tally["killed"] += process.exitcode == -9

    def collect(self) -> None:
        """Twice, since the first round may find a damaged archive."""
        for _ in range(2):
            for unit in (self.folder / name for name in DEVICES):
                mend_if_free(unit)
                if (unit / "log.sqlite").exists() and (unit / "log.sqlite").stat().st_size:
                    pack_all(unit, self.stick)
            merge_all(self.stick, self.office)

    def check(self) -> None:
        clean = rows_of(self.material / "clean")
        photos = {row["content"]: row["leaves"] for row in clean if row["look"]}
        scan(self.material / "bundle", [], self.folder / "a", DEVICES["a"])
        self.collect()
        held = self._photos_once(photos)
        events = [e for e in rows_of(self.office, "SELECT * FROM events") if e["kind"] in LOSSES]
        for (unit, content), held_s in self.last_held.items():
            if content not in held:
                self.tally["accounted for"] += 1
                own = rows_of(self.folder / unit, "SELECT run, sequence FROM events")
                assert any(
                    e["uptime_s"] > held_s and {"run": e["run"], "sequence": e["sequence"]} in own
                    for e in events
                ), f"unit {unit} lost a photo in silence"
        unit = self.rng.choice([*DEVICES])
        scan(self.material / "bundle", sorted(self.card.iterdir()), self.folder / unit, unit)
        self.collect()
        assert self._photos_once(photos) == {*photos}, "a rescan did not bring every photo back"
        self._video_once(clean)

    def _video_once(self, clean: list[dict]) -> None:
        """Two exceptions are counted: see "Each picture once" in docs/log.md."""
        (frames, leaves), (frames_once, leaves_once) = (
            [sum(row[name] for row in rows if not row["look"]) for name in ("count", "leaves")]
            for rows in (rows_of(self.office), clean)
        )
        if frames > frames_once or leaves > leaves_once:
            self.tally["view at a cut doubled"] += 1
            assert len(rows_of(self.office, "SELECT * FROM videos")) > 1, "the video is doubled"
            assert leaves < 1.5 * leaves_once and frames < 1.5 * frames_once
        elif frames < frames_once or leaves < leaves_once:
            self.tally["video short after a salvage"] += 1
            assert rows_of(self.office, "SELECT * FROM events WHERE kind = 'salvage'")

    def _photos_once(self, photos: dict[str, int]) -> set[str]:
        rows = [row for row in rows_of(self.office) if row["look"]]
        assert len(rows) == len({row["content"] for row in rows}), "a photo is there twice"
        whole = [row for row in rows if row["reason"] != LOST_LEAVES]
        assert all(row["leaves"] == photos[row["content"]] for row in whole), "leaves are wrong"
        return {row["content"] for row in whole}


def run_sequence(material: Path, folder: Path, seed: int, steps: int) -> Counter[str]:
    """Returns how often each thing happened; fails if a picture was doubled or lost in silence."""
    estate = Estate(material, folder, seed)
    for _ in range(steps):
        estate.step()
    estate.check()
    return estate.tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--steps", type=int, default=30)
    given, tally = parser.parse_args(), Counter()
    logging.disable()
    with tempfile.TemporaryDirectory() as work:
        os.environ["TEASCOUT_CACHE"] = work
        material = make_material(Path(work))
        for seed in range(given.first, given.first + given.seeds):
            print("seed", seed, end="\r", flush=True)
            tally += run_sequence(material, Path(work, str(seed)), seed, given.steps)
            shutil.rmtree(Path(work, str(seed)))
    print(f"{given.seeds} sequences passed: {dict(tally)}")


if __name__ == "__main__":
    main()
