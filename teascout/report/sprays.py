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
    works = [w for w in findings.estate.diary if w.is_spray and first <= w.date <= findings.today]
    return [_spray(findings, work) for work in sorted(works, key=lambda w: w.date, reverse=True)]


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

    outcomes = []
    given = {name for _, *surveys in sprayed for each in surveys for name in each.leaves.verdicts}
    for label in (name for name in findings.logged.flags if name in given):
        ours = compared(sprayed, label)
        if any(_stands_out(each) for each in ours):
            others = compared(unsprayed, label)
            found = [each for each in others if _stands_out(each)]
            rest = [each.section for each in others if each not in found]
            outcomes.append(SprayResult(label, ours, found, list(dict.fromkeys(rest))))
    names = list(dict.fromkeys(name for name, *_ in sprayed))
    return Spray(work, outcomes, names, [s.name for s in treated if s.name not in names])


def _days(findings: Findings, section: str) -> list[date]:
    return [work.date for work in findings.estate.diary if is_sprayed(work, section)]


def _pairs(findings: Findings, section: Section, day: date, end: date) -> Iterator[_Pair]:
    """The last survey up to `day`, and the one nearest to `end` before the next spray.

    Only surveys made in one way can be compared. One made on the day of a spray came before it.
    """
    until = min([day + WINDOW, *(later for later in _days(findings, section.name) if later > day)])
    for series in section.series:
        read = [survey for survey in series if survey.assessed]
        before = [survey for survey in read if day - WINDOW <= survey.last_day <= day]
        after = [survey for survey in read if day < survey.first_day and survey.last_day <= until]
        if before and after:
            yield section.name, before[-1], min(after, key=lambda s: abs(s.last_day - end))


def _stands_out(comparison: Comparison) -> bool:
    """Whether either survey found more than a few false alarms, or than ordinary damage."""
    return min(comparison.before.chance, comparison.after.chance) < _CHANCE_SHOWN
