"""The report's verdicts on walks that are dealt from real photos, 20 to a section.

python -m benchmarks.real_walks DATA [--split test] [--estates 10]

DATA holds tea-field, tea-healthy, tea-rows and tea-field-unseen. The photos are scanned once, and
each walk goes through a real log and report.
"""

import argparse
import time
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from teascout import Scout
from teascout.bundle.files import STARTER, Bundle
from teascout.core.geo import Pose, moved
from teascout.core.results import Result
from teascout.log.writer import Entry, LogWriter
from teascout.media.thumbnails import looks_of
from teascout.report.estate import Estate
from teascout.report.findings import survey

PHOTOS, SECTIONS, STEP_M = 20, 12, 25
CAUSES = {"1": "leaf_spot", "2": "red_spider", "3": "mosquito_bug"}  # by tea-field's numbers

Scanned = dict[str, list[Result]]  # by what the photos show


def grouped(results: list[Result], split: str) -> Scanned:
    groups = defaultdict(list)
    for result in results:
        path = Path(result.source)
        if "tea-field-unseen" in path.parts:
            groups["untaught"] += [result]
        elif path.parts[-3] == split:
            lines = (path.parents[1] / "labels" / f"{path.stem}.txt").read_text().splitlines()
            numbers, source = {line[0] for line in lines}, path.parts[-4]
            names = [CAUSES.get(n) for n in numbers] if source == "tea-field" else [source]
            for name in filter(None, names):
                groups[name].append(result)
    return {name: group for name, group in groups.items() if group}


def statuses(sections: list[list[Result]], gps: bool = False, cameras: bool = False) -> list[str]:
    """Each list is one day's walk; or, with `cameras`, one camera's picture of each day."""
    model, now_s = _starter(), time.time()
    with TemporaryDirectory() as work:
        with LogWriter(Path(work)) as log:
            for section, results in enumerate(sections):
                for n, result in enumerate(results):
                    pose = Pose(*moved(26.6, 94.1, STEP_M * n, 500 * section)) if gps else Pose()
                    time_s = now_s - 86_400 * (len(results) - n if cameras else 1)
                    entry = Entry(replace(result, pose=pose), model, "", str(section), time_s)
                    log.record(replace(entry, look=_look(result.source)))
        return [section.status.value for section in survey(Path(work), {}, Estate()).sections]


def walks(scanned: Scanned, cause: str, sick: int, rng: np.random.Generator) -> list[list[Result]]:
    """An estate in which every section has this many photos of the cause."""

    def dealt(group: list[Result], count: int) -> list[Result]:
        return [group[n] for n in rng.choice(len(group), count, replace=count > len(group))]

    healthy = scanned["tea-healthy"]
    mixed = (dealt(scanned[cause], sick) + dealt(healthy, PHOTOS - sick) for _ in range(SECTIONS))
    return [dealt(photos, PHOTOS) for photos in mixed]


@cache
def _starter() -> Bundle:
    return Bundle.open(STARTER)


@cache
def _look(source: str) -> bytes:
    return looks_of([Path(source)])[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--estates", type=int, default=10)
    given = parser.parse_args()
    folders = [f"tea-{name}/{given.split}" for name in ("field", "healthy", "rows")]
    folders += ["tea-field-unseen"] * (given.split == "test")
    results = list(Scout("starter", lanes=None).scan(given.data / name for name in folders))
    scanned, rng = grouped(results, given.split), np.random.default_rng(0)
    causes = sorted(scanned.keys() - {"tea-healthy", "tea-rows"})
    mixes = [("tea-healthy", PHOTOS)]
    for cause, sick in mixes + [(name, count) for count in (4, 10) for name in causes]:
        estates = [walks(scanned, cause, sick, rng) for _ in range(given.estates)]
        for gps in (True, False):
            found = Counter(status for estate in estates for status in statuses(estate, gps))
            print(f"{sick:2} of {cause}, {'with' if gps else 'no'} GPS: {dict(found)}", flush=True)
    tiles = scanned["tea-rows"]
    shuffled = [[tiles[n] for n in rng.permutation(len(tiles))] for _ in range(10 * SECTIONS)]
    for title, found in {
        "a camera for each tile": statuses([[tile] for tile in tiles], cameras=True),
        "cameras with another tile each day": statuses(shuffled, cameras=True),
        "all tiles as one walk": statuses([tiles]),
    }.items():
        print(f"tea-rows, {title}: {dict(Counter(found))}")


if __name__ == "__main__":
    main()
