"""The report's two kinds of mistake, and the smallest outbreak that it finds, in simulation.

python -m benchmarks.estate_honesty [--estates 300] [--likeness 0.06] [--excess 1]

Leaves get labels at the starter's measured rates, and the report's own rule judges them. False
alarms cluster by stop (`--likeness`) and by camera or survey; `--excess` multiplies their rate.
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from teascout.bundle.files import STARTER, Bundle
from teascout.core.results import DAMAGED
from teascout.log.models import LoggedModel
from teascout.report.showing import RECALL
from teascout.report.surveys import UNNAMED_SIGNS, Counts, Series, Survey
from teascout.report.usual import TYPICAL_DAMAGE
from teascout.report.verdict import Judge, SectionStatus

SECTIONS, CAUSE = 12, "red_spider"
MODEL = LoggedModel.of(Bundle.open(STARTER))
DISEASES = [name for name in MODEL.classes if name not in (MODEL.healthy, DAMAGED)]
BEHIND = 0.03  # the false alarms of each disease among the background leaves of close-ups
PATCHINESS = 0.1  # the correlation between two leaves of a stop, for a true outbreak
LEVELS = (0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)

Rates = dict[str, np.ndarray]  # of each label, by stop


@dataclass(frozen=True)
class Design:
    name: str
    stops: int
    leaves: int  # at a stop
    surveys: int = 1  # the outbreak is in the last
    choice: int = 0  # for close-ups: the leaves among which the scout aims at the worst


DESIGNS = (
    Design("A walk of 20 close-ups, each of the worst of 20 leaves", 20, 7, choice=20),
    Design("A walk of 20 close-ups, each of any leaf", 20, 7, choice=1),
    Design("A walk of 20 pictures of 20 leaves", 20, 20),
    Design("A flight of 20 stops of 100 leaves", 20, 100),
    Design("A pole with 150 leaves in view, on its first day", 1, 150),
    Design("The same pole after a week", 1, 150, 8),
)


@dataclass(frozen=True)
class Simulation:
    rng: np.random.Generator
    likeness: float = 0.06  # of false alarms at a stop; the most that real photos have shown
    excess: float = 1

    def estate(self, design: Design, sick: float = 0) -> list[SectionStatus]:
        """Every section has CAUSE on this share of its leaves."""
        series = [self.series(design, sick) for _ in range(SECTIONS)]
        judge = Judge(series, {MODEL.id: MODEL}, DISEASES, {}, None)
        return [judge.verdict(one[-1]).status for one in series]

    def series(self, design: Design, sick: float) -> Series:
        """A pole's rates are its own for good, and vary from day to day as well."""
        own = {
            name: MODEL.false_alarm_rates[name] * self.excess * self._luck() for name in DISEASES
        }
        rates = {name: self._by_stop(own[name], self.likeness, design) for name in DISEASES}
        rates |= {name: self._by_stop(TYPICAL_DAMAGE, 0.05, design) for name in UNNAMED_SIGNS}
        surveys = []
        for age in range(design.surveys)[::-1]:
            daily = {name: rates[name] * self._luck() for name in DISEASES if design.surveys > 1}
            day = date(2026, 3, 29) - timedelta(days=age)
            surveys.append(self._survey(design, rates | daily, sick * (age == 0), day))
        return surveys

    def _survey(self, design: Design, rates: Rates, sick: float, day: date) -> Survey:
        stops, main, suspects = design.stops, None, 0
        patchy = self._by_stop(sick, PATCHINESS, design) if sick and stops > 1 else sick
        ill = self.rng.binomial(design.leaves, patchy, stops)
        every = self._counts(design.leaves, ill, rates)
        if design.choice:
            main = self._counts(
                1, self.rng.binomial(design.choice, patchy, stops).clip(max=1), rates
            )
            behind = {name: self._by_stop(BEHIND, self.likeness, design) for name in DISEASES}
            others = self._counts(design.leaves, ill, rates | behind)
            both = {
                name: main.of(name) + others.of(name) for name in main.verdicts | others.verdicts
            }
            every = Counts(others.assessed + 1, others.distinct + 1, both)
            suspects = np.count_nonzero(main.of(DAMAGED) * sum(map(others.of, DISEASES)))
        lon_lat = np.column_stack(np.divmod(np.arange(stops), 5)) * 3e-4
        models, camera = frozenset([MODEL.id]), "pole" * (stops == 1)
        pictures: Counter[str | None] = Counter({None: stops})
        return Survey(day, day, models, lon_lat, every, main, camera, suspects, pictures=pictures)

    def _counts(self, leaves: int, ill: np.ndarray, rates: Rates) -> Counts:
        flagged = {
            n: self.rng.binomial(leaves - ill, rate.clip(max=1)) for n, rate in rates.items()
        }
        flagged[CAUSE] += self.rng.binomial(ill, RECALL)
        assessed = np.full(len(ill), leaves)
        return Counts(assessed, assessed, {n: count for n, count in flagged.items() if count.any()})

    def _luck(self) -> float:
        return self.rng.gamma(2, 0.5)

    def _by_stop(self, share: float, likeness: float, design: Design) -> np.ndarray:
        weight = 1 / likeness - 1
        return self.rng.beta(share * weight, (1 - share) * weight, design.stops)


def smallest_outbreak(simulation: Simulation, design: Design, estates: int) -> float | None:
    """The first of LEVELS that gets a visit nine times in ten."""

    def found(level: float, count: int) -> float:
        statuses = [status for _ in range(count) for status in simulation.estate(design, level)]
        return statuses.count(SectionStatus.VISIT) / len(statuses)

    return next((n for n in LEVELS if found(n, 2) > 0.6 and found(n, estates) >= 0.9), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--estates", type=int, default=300)
    parser.add_argument("--likeness", type=float, default=Simulation.likeness)
    parser.add_argument("--excess", type=float, default=Simulation.excess)
    given = parser.parse_args()
    simulation = Simulation(np.random.default_rng(0), given.likeness, given.excess)
    print("| Survey | Healthy estates visited | Healthy sections clean | Clean at 5% | Found |")
    for design in DESIGNS:
        healthy = np.array([simulation.estate(design) for _ in range(given.estates)])
        sick = np.array([simulation.estate(design, 0.05) for _ in range(given.estates)])
        least = smallest_outbreak(simulation, design, max(2, given.estates // 10))
        figures = (
            f"{(healthy == SectionStatus.VISIT).any(axis=1).mean():.1%}",
            f"{(healthy == SectionStatus.CLEAN).mean():.0%}",
            f"{(sick == SectionStatus.CLEAN).mean():.2%}",
            f"{least:.0%}" if least else "none",
        )
        print(f"| {design.name} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
