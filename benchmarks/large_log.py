"""Time and memory of `log`, `report`, exports and queries on 2 million simulated leaves.

python benchmarks/large_log.py FOLDER [--leaves-a-frame 10]

The log is made in FOLDER once (about 1 GB with its sources) and kept for later runs.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from pathlib import Path

LAST_DAY = date(2026, 3, 29)
LEAVES = 2_060_000  # two sections have none in the last week


def make(folder: Path, leaves_a_frame: int) -> None:
    from teascout.report.simulated_estate import (
        SECTIONS,
        WEEKS,
        EstatePlan,
        outlines,
        write_devices,
    )
    from teascout.survey.formats import saving_text, write_geojson

    pictures = -(-LEAVES // (len(SECTIONS) * WEEKS * 25 * leaves_a_frame))
    plan = EstatePlan(LAST_DAY, leaves_a_frame, pictures)
    print(f"made {write_devices(folder / 'devices', plan).total():,} leaves")
    rows = ({"name": n, "geometry": o.__geo_interface__} for n, o in outlines().items())
    with saving_text(folder / "sections.geojson") as out:
        write_geojson(rows, {"name": str}, out)


def measure(title: str, *arguments: object) -> None:
    started = time.perf_counter()
    command = [sys.executable, "-m", "teascout", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    wall_s, cpu_s = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(
        f"{title:24}{wall_s:7.2f} s{cpu_s:7.2f} s CPU{usage.ru_maxrss / 1024:6.0f} MB", flush=True
    )


def time_queries(data_dir: Path, sections: Path) -> None:
    from teascout.survey.browsing import Filter, choices, leaf_page
    from teascout.survey.corrections import correct, undo
    from teascout.survey.queue import review_queue
    from teascout.survey.sections import read_sections

    outlines, leaf = read_sections(sections), leaf_page(data_dir)[0]["id"]
    for title, query in {
        "a correction": lambda: correct(data_dir, leaf, "blight"),
        "its undo": lambda: undo(data_dir, leaf),
        "the review queue": lambda: review_queue(data_dir),
        "the menus": lambda: choices(data_dir, outlines),
        "a page of one class": lambda: leaf_page(data_dir, Filter(label="red_spider")),
        "a page of one section": lambda: leaf_page(
            data_dir, Filter(section="B4", outlines=outlines)
        ),
        "a section with no leaf": lambda: leaf_page(
            data_dir, Filter(section="", outlines=outlines)
        ),
    }.items():
        started, cpu_s = time.perf_counter(), time.process_time()
        query()
        wall_s, cpu_s = time.perf_counter() - started, time.process_time() - cpu_s
        print(f"{title:24}{wall_s:7.2f} s{cpu_s:7.2f} s CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--leaves-a-frame", type=int, default=10)
    parser.add_argument("--whole", nargs="*", default=["csv"], help="formats to export all in")
    given = parser.parse_args()
    sections, office = given.folder / "sections.geojson", ("--data-dir", given.folder / "office")
    if not sections.exists():
        # In a process of its own: a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(make, given.folder, given.leaves_a_frame).result()
        measure("merge", "merge", given.folder / "devices", *office)
    measure("merge again", "merge", given.folder / "devices", *office)
    day = ("--since", "2026-03-17", "--until", "2026-03-17")
    for name in ("table", "jsonl", "csv", "geojson", "kml", "gpx", "parquet"):
        measure(f"a day's log, {name}", "log", *office, *day, "--format", name)
    measure("report", "report", *office, "--sections", sections, "--out", given.folder / "r.html")
    for name in given.whole:
        measure(f"the whole log, {name}", "log", *office, "--format", name)
    time_queries(given.folder / "office", sections)


if __name__ == "__main__":
    main()
