"""An estate whose truth is known: twelve sections, three devices and six weeks.

Verdicts are drawn at random, at the starter's error rates. No network runs, so this shows and tests
the counting and the report, and says nothing of a model's accuracy.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely

from teascout.bundle.files import STARTER, Bundle
from teascout.core.geo import Pose, moved
from teascout.core.results import DAMAGED, HEALTHY, UNCERTAIN, Leaf, Opinion, Result
from teascout.log.schema import SIMULATED
from teascout.log.writer import Entry, LogWriter
from teascout.report.estate import Estate
from teascout.report.findings import survey
from teascout.report.page import write_page
from teascout.report.usual import TYPICAL_DAMAGE
from teascout.simulation.leaf_art import AILMENTS, draw_leaf, paste, placement
from teascout.survey.sections import Outlines

WEEKS = 6
SECTIONS = [f"{row}{column}" for row in "ABC" for column in "1234"]
DEVICES = {"drone-1": SECTIONS[:5], "drone-2": SECTIONS[5:10], "post-1": SECTIONS[10:]}
VERDICTS = (*AILMENTS, DAMAGED, UNCERTAIN, HEALTHY)

# The share of leaves that are flagged each week, beside false alarms.
OUTBREAKS = {
    ("A2", "red_spider"): (0, 0.02, 0.05, 0.10, 0.15, 0.25),
    ("B3", "mosquito_bug"): (0.10, 0.20, 0.30, 0.15, 0.04, 0),
    ("B1", "leaf_spot"): (0, 0, 0, 0.1, 0.3, 0.5),
    ("C3", "mosquito_bug"): (0, 0, 0, 0.05, 0.15, 0.25),
}
PATCHY, FLOWN_TOO_HIGH, MISSED = "B1", "A4", "B4"  # the last two in the last week

_ORIGIN, _SIDE_M, _GRID = (26.6, 94.1), 160, 5
_LIKENESS = 0.03  # of two leaves of a stop
_DRAWINGS, _LEAF_PX = 8, 96


@dataclass(frozen=True)
class EstatePlan:
    last_day: date
    leaves: int = 24  # in a picture
    pictures: int = 1  # of a stop

    def estate(self) -> Estate:
        spray = {"work": "spraying", "product": "neem oil", "sections": "B3"}
        diary = [spray | {"date": self.last_day - timedelta(days=20)}]
        return Estate.model_validate({"name": "Example estate", "diary": diary})


def outlines() -> Outlines:
    corners = np.array([(0, 0), (0.5, 0), (1, 0), (1, 1), (0.5, 1), (0, 1)]) * 0.96 + 0.02
    return {
        name: shapely.MultiPolygon([shapely.Polygon([_place(name, *at)[::-1] for at in corners])])
        for name in SECTIONS
    }


def write_devices(folder: Path, plan: EstatePlan) -> Counter[tuple[str, str]]:
    """A data directory for each of DEVICES. Gives the leaves by section and label."""
    truth: Counter[tuple[str, str]] = Counter()
    for device, sections in DEVICES.items():
        truth += _write(folder / device, plan, sections, device)
    return truth


def write_demo_report(path: Path) -> None:
    plan = EstatePlan(date.today())
    with TemporaryDirectory() as work:
        _write(Path(work), plan, SECTIONS, "simulated")
        write_page(survey(Path(work), outlines(), plan.estate()), Path(work), path)


def _write(
    data_dir: Path, plan: EstatePlan, sections: list[str], device: str
) -> Counter[tuple[str, str]]:
    truth: Counter[tuple[str, str]] = Counter()
    model = Bundle.open(STARTER)
    with LogWriter(data_dir, device) as log:
        for section in sections:
            for entry in _entries(plan, section, model):
                log.record(entry)
                truth.update((section, leaf.label) for leaf in entry.result.leaves)
    return truth


def _entries(plan: EstatePlan, section: str, model: Bundle) -> Iterator[Entry]:
    """A weekly flight over a grid of stops; or one camera, whose bursts show as many leaves."""
    rng, flown = np.random.default_rng(SECTIONS.index(section)), section not in DEVICES["post-1"]
    rates = model.manifest.false_alarm_rates | {DAMAGED: TYPICAL_DAMAGE, UNCERTAIN: 0.08}
    for week, stop in np.ndindex(WEEKS - (section == MISSED), _GRID**2):
        latest, cell = week == WEEKS - 1, np.array(divmod(stop, _GRID))
        reach = section != PATCHY or cell.max() < 2
        chances = [
            rates[label] + reach * OUTBREAKS.get((section, label), [0] * WEEKS)[week]
            for label in VERDICTS[:-1]
        ]
        own = rng.dirichlet(np.append(chances, 1 - sum(chances)) * (1 / _LIKENESS - 1))
        at = (cell + rng.uniform(0.3, 0.7, 2)) / _GRID if flown else (0.3, 0.25)
        day = plan.last_day - timedelta(days=7 * (WEEKS - 1 - week) + flown)
        flaw = "too far" if latest and section == FLOWN_TOO_HIGH else None
        for picture in range(plan.pictures):
            labels = rng.choice(VERDICTS, 0 if flaw else plan.leaves, p=own).tolist()
            leaves = tuple(_leaf(label, slot) for slot, label in enumerate(labels))
            pose, size = Pose(*_place(section, *at)), (plan.leaves * _LEAF_PX, _LEAF_PX)
            shown = latest and not picture and {*labels} & {*AILMENTS}  # drawing all would be slow
            yield Entry(
                Result(f"{SIMULATED}estate", stop, *size, leaves, flaw, pose),
                model,
                "none",
                camera="drone" if flown else f"pole-{section}",
                time_s=datetime.combine(day, time(0, stop)).timestamp() + picture / 100,
                tracks=tuple(f"{section}-{stop}-{n}" for n in range(len(labels))),
                image_bgr=np.hstack([_drawn(n, stop % _DRAWINGS) for n in labels])
                if shown
                else None,
            )


@cache
def _leaf(label: str, slot: int) -> Leaf:
    guess = HEALTHY if label == UNCERTAIN else label
    opinions = dict.fromkeys(("cbam", "gam"), Opinion(0.81, guess))
    votes = {name: 0.8 if name == guess else 0.05 for name in VERDICTS if name != UNCERTAIN}
    box = (slot * _LEAF_PX + 4.5, 4.5, (slot + 1) * _LEAF_PX - 4.5, _LEAF_PX - 4.5)
    return Leaf(
        box, 0.81, label, 0.87, guess, None if guess == label else "ambiguous", opinions, votes
    )


def _place(section: str, across: float, up: float) -> tuple[float, float]:
    """Latitude and longitude, from 0 to 1 each way. The grid bends as if round a hill."""
    row, column = divmod(SECTIONS.index(section), 4)
    x, y = column + across, up - row
    east_m, north_m = _SIDE_M * (1.25 * x + 0.12 * y), _SIDE_M * (y + 0.3 * np.sin(0.9 * x))
    return moved(*_ORIGIN, float(east_m), float(north_m))


@cache
def _drawn(label: str, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    canvas = np.full((_LEAF_PX, _LEAF_PX, 3), (24, 44, 28), np.uint8)
    leaf = draw_leaf(rng, label if label in AILMENTS else HEALTHY, _LEAF_PX)
    if label == DAMAGED:
        leaf.pixels_bgr[:, : _LEAF_PX // 3, :3] = (40, 70, 110)  # a dead end
    middle, turn = np.array(leaf.pixels_bgr.shape[1::-1]) / 2, rng.uniform(0, 2 * np.pi)
    paste(canvas, leaf, placement(middle, np.full(2, _LEAF_PX / 2), turn))
    return canvas
