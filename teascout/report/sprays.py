"""The surveys before and after each spray of the diary. They show a change, not its cause."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from teascout.report.estate import Work
from teascout.report.findings import Findings, Section, is_sprayed
from teascout.report.incidence import change
from teascout.report.showing import Showing
from teascout.report.surveys import Survey

WINDOW = timedelta(days=28)  # on either side of a spray

_CHANCE_SHOWN = 0.01

_Pair = tuple[str, Survey, Survey]  # a section's name, before, and after


@dataclass(frozen=True, eq=False)
class Comparison:
    section: str
    before: Showing
    after: Showing

    @property
    def change(self) -> tuple[float, float, float]:
        """In the share of leaves, with its interval."""
        return change(*(each.survey.share(each.label) for each in (self.before, self.after)))

    @property
    def trend(self) -> str:
        _, low, high = self.change
        return "lower" if high < 0 else "higher" if low > 0 else "no clear change"


@dataclass(frozen=True, eq=False)
class SprayResult:
    label: str
    sprayed: list[Comparison]
    unsprayed: list[Comparison]  # where it was found
    unaffected: list[str]  # the other sections that were compared


@dataclass(frozen=True, eq=False)
class Spray:
    work: Work
    outcomes: list[SprayResult]
    compared: list[str]  # the sprayed sections with a survey before and after
    uncompared: list[str]


def sprays(findings: Findings) -> list[Spray]:
    """Those up to the report's end that a survey could follow, the latest first."""
    first = findings.logged.dates[0] - WINDOW
    rounds: dict[tuple, Work] = {}  # a tank mix has a row for each of its products
    for work in findings.estate.diary:
        if work.is_spray and first <= work.date <= findings.today:
            key = work.date, frozenset(work.sections)
            products = dict.fromkeys(filter(None, (rounds.get(key, work).product, work.product)))
            rounds[key] = work.model_copy(update={"product": " + ".join(products)})
    works = sorted(rounds.values(), key=lambda work: work.date, reverse=True)
    return [_spray(findings, work) for work in works]


def _spray(findings: Findings, work: Work) -> Spray:
    treated = [section for section in findings.sections if is_sprayed(work, section.name)]
    sprayed = [pair for s in treated for pair in _pairs(findings, s, work.date, work.date + WINDOW)]
    # The others are taken over the same days, as nearly as their surveys allow.
    end = max((after.last_day for *_, after in sprayed), default=work.date)
    unsprayed = [
        (name, before, after)
        for section in findings.sections
        for name, before, after in _pairs(findings, section, work.date, end)
        if not any(before.first_day <= day < after.last_day for day in _days(findings, name))
    ]

    def compared(pairs: list[_Pair], label: str) -> list[Comparison]:
        return [
            Comparison(name, *(findings.judge.evidence(survey, label) for survey in surveys))
            for name, *surveys in pairs
            if all(findings.looked_for(survey, label) for survey in surveys)
        ]

    def stands_out(survey: Survey, label: str) -> bool:
        """Whether it earned a visit, or is more than a few false alarms or ordinary damage."""
        return label in survey.leaves.verdicts and (
            findings.judge.evidence(survey, label).chance < _CHANCE_SHOWN
            or any(cause.label == label for cause in findings.judge.verdict(survey).causes)
        )

    outcomes, names = [], dict.fromkeys(name for name, *_ in sprayed)
    for label in findings.logged.flags:
        ours = [pair for pair in sprayed if any(stands_out(s, label) for s in pair[1:])]
        for pair in ours:
            if not compared([pair], label):  # the other survey's model lacks the label
                names.pop(pair[0], None)
        if compared(ours, label):
            theirs = [pair for pair in unsprayed if any(stands_out(s, label) for s in pair[1:])]
            found = compared(theirs, label)
            rest = dict.fromkeys(each.section for each in compared(unsprayed, label))
            unaffected = [name for name in rest if all(name != pair[0] for pair in theirs)]
            outcomes.append(SprayResult(label, compared(sprayed, label), found, unaffected))
    return Spray(work, outcomes, [*names], [s.name for s in treated if s.name not in names])


def _days(findings: Findings, section: str) -> list[date]:
    return [work.date for work in findings.estate.diary if is_sprayed(work, section)]


def _pairs(findings: Findings, section: Section, day: date, end: date) -> Iterator[_Pair]:
    """The last survey up to `day`, and the one nearest to `end` before the next spray.

    Only surveys made in one way can be compared. One made on the day of a spray came before it.
    """
    until = min([day + WINDOW, *(later for later in _days(findings, section.name) if later > day)])
    for series in section.series:
        before = _full([s for s in series if day - WINDOW <= s.last_day <= day])
        after = _full([s for s in series if day < s.first_day and s.last_day <= until])
        if before and after:
            yield section.name, before[-1], min(after, key=lambda s: abs(s.last_day - end))


def _full(surveys: list[Survey]) -> list[Survey]:
    """Those that are no mere glance beside the one before them."""
    full: list[Survey] = []
    for survey in surveys:
        if survey.assessed and not (full and survey.is_glance_beside(full[-1])):
            full.append(survey)
    return full
