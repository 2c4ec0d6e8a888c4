"""What its latest surveys say of each section, and which to visit first."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np

from teascout.log.clock import now_s
from teascout.log.database import open_log
from teascout.report.estate import Estate, Work
from teascout.report.patches import Patch
from teascout.report.showing import Showing
from teascout.report.surveys import UNFAMILIAR, Series, Survey
from teascout.report.tally import Tally, groups
from teascout.report.usual import HISTORY_DAYS
from teascout.report.verdict import Cause, Judge, SectionStatus, Verdict
from teascout.survey.arrays import DAY_S, Logged, NoRecords, load
from teascout.survey.filters import ALL_TIME, Period
from teascout.survey.reading import local_time
from teascout.survey.section_names import natural_order
from teascout.survey.sections import Outlines, assign

FRESH_DAYS = 7
SUPERSEDED_DAYS = 14  # a survey made in another way counts beside a newer one for this long


@dataclass(frozen=True, eq=False)
class Section:
    name: str
    series: list[Series]
    verdicts: list[Verdict]  # the gravest first
    last_record: date | None = None  # in the whole log, where its camera or name tells

    @property
    def latest(self) -> Survey | None:
        """The survey that decides its status."""
        return self.verdicts[0].survey if self.verdicts else None

    @property
    def status(self) -> SectionStatus:
        return self.verdicts[0].status if self.verdicts else SectionStatus.NOT_SURVEYED

    @property
    def causes(self) -> list[Cause]:
        causes = (cause for verdict in self.verdicts for cause in verdict.causes)
        return sorted(causes, key=lambda cause: cause.urgency, reverse=True)

    @property
    def note(self) -> str:
        if self.verdicts:
            return "; ".join(cause.text for cause in self.causes) or self.verdicts[0].note
        last = f"; its last is of {self.last_record}" if self.last_record else ""
        return f"no records in these dates{last}"


@dataclass(frozen=True, eq=False)
class Findings:
    logged: Logged
    estate: Estate
    outlines: Outlines
    period: Period
    today: date  # or the period's last day, if that is earlier
    judge: Judge
    sections: list[Section]

    @cached_property
    def visits(self) -> list[Section]:
        flagged = (section for section in self.sections if section.causes)
        return sorted(flagged, key=lambda section: section.causes[0].urgency, reverse=True)

    @property
    def others(self) -> list[Section]:
        """The sections that need no visit, the clean ones last."""
        rest = (section for section in self.sections if not section.causes)
        return sorted(rest, key=lambda section: list(SectionStatus).index(section.status))

    @property
    def labels(self) -> list[str]:
        return [*self.logged.flags, UNFAMILIAR]

    def patches(self, section: Section) -> list[tuple[Showing, Patch]]:
        """Cut to its outline: those of each cause, and those of several stops that are in doubt."""
        found = [(c.evidence, patch) for c in section.causes for patch in c.evidence.patches]
        doubts = (doubt for verdict in section.verdicts for doubt in verdict.doubts)
        found += [(d, patch) for d in doubts for patch in d.patches if len(patch.stops) > 1]
        outline = self.outlines.get(section.name)
        return [(shown, patch.within(outline) if outline else patch) for shown, patch in found]

    def age_days(self, survey: Survey) -> int:
        return max(0, (self.today - survey.last_day).days)

    def looked_for(self, survey: Survey, label: str) -> bool:
        known = label in self.judge.known(survey.models)
        return survey.assessed > 0 and (known or label in survey.leaves.verdicts)


def survey(
    data_dir: Path, outlines: Outlines, estate: Estate, period: Period = ALL_TIME
) -> Findings:
    time_s = now_s(data_dir)
    with open_log(data_dir) as db:
        return _findings(db, load(db, period, time_s), outlines, estate, period, time_s)


def visits_now(
    db: sqlite3.Connection, outlines: Outlines, estate: Estate, time_s: float
) -> list[Section]:
    """The sections that a fresh survey ranks for a visit, the most urgent first.

    It is for one device's log, which may lack sections and classes that the estate file names.
    """
    period = Period(time_s - (HISTORY_DAYS + FRESH_DAYS) * DAY_S)
    try:
        logged = load(db, period, time_s)
    except NoRecords:
        return []
    renamed = (name for model in logged.models.values() for name in model.aliases)
    known, spelt = {*logged.flags, *renamed}, logged.labels.spelt
    thresholds = {name: share for name, share in estate.thresholds.items() if spelt(name) in known}
    estate = estate.model_copy(update={"thresholds": thresholds, "diary": ()})
    findings = _findings(db, logged, outlines, estate, period, time_s)
    fresh = (
        Section(
            s.name, s.series, [v for v in s.verdicts if findings.age_days(v.survey) < FRESH_DAYS]
        )
        for s in findings.visits
    )
    return [section for section in fresh if section.causes]


def is_sprayed(work: Work, section: str) -> bool:
    return work.is_spray and section in (work.sections or [section])


def _findings(
    db: sqlite3.Connection,
    logged: Logged,
    outlines: Outlines,
    estate: Estate,
    period: Period,
    time_s: float,
) -> Findings:
    names, section, last_records = _placed(logged, outlines, estate)
    estate, tally = estate.applied_to(names, logged.labels, logged.flags), Tally(db, logged)
    series: dict[str, list[Series]] = {name: [] for name in sorted(names, key=natural_order)}
    for frames in groups(section):
        name = names[section[frames[0]]]
        sprayed = [w.date for w in estate.diary if is_sprayed(w, name)]
        series[name] = list(tally.series(frames, sprayed))
    every = [one for own in series.values() for one in own]
    judge = Judge(every, logged.models, logged.diseases, estate.thresholds, estate.false_alarms)
    sections = [
        Section(name, own, sorted(_verdicts(judge, own), key=_gravity), last_records.get(name))
        for name, own in series.items()
    ]
    today = local_time(min(time_s, period.until_s - 1)).date()
    return Findings(logged, estate, outlines, period, today, judge, sections)


def _placed(
    logged: Logged, outlines: Outlines, estate: Estate
) -> tuple[list[str], np.ndarray, dict[str, date]]:
    """The whole log's sections, each frame's, and the last day of those that no outline decides."""
    origins = [origin for origin in logged.origins if not (origin.placed and outlines)]
    origins.sort(key=lambda origin: origin.last_s)
    sources = [(each.camera, each.section) for each in logged.kinds]
    sources += [(each.camera, each.section) for each in origins]
    cameras, stated = zip(*sources, strict=True)
    lon_lat = np.vstack([logged.frames["lon_lat"], np.full((len(origins), 2), np.nan)])
    source = np.append(logged.frames["kind"], np.arange(len(logged.kinds), len(sources)))
    names, section = assign(lon_lat, cameras, source, outlines, estate.cameras, stated)
    of_frames, of_origins = np.split(section, [len(logged.frames)])
    days = (local_time(origin.last_s).date() for origin in origins)
    return names, of_frames, {names[n]: day for n, day in zip(of_origins, days, strict=True)}


def _verdicts(judge: Judge, series: list[Series]) -> Iterator[Verdict]:
    """Of each series' latest survey, and of earlier visits that no later survey has lifted."""

    def lifts(later: Survey, survey: Survey) -> bool:
        if later.is_glance_beside(survey) and judge.verdict(later).status != SectionStatus.CLEAN:
            return False
        causes = [] if survey.camera else judge.verdict(survey).causes
        return not any(later.layout.misses(survey.lon_lat[c.evidence.found]) for c in causes)

    for own in series:
        # A fixed camera sees one spot, so it supersedes no walk or flight.
        rivals = [s for one in series for s in one if own[-1].camera or not s.camera]
        later = [s for s in rivals if (s.last_day - own[-1].last_day).days > SUPERSEDED_DAYS]
        told: set[str] = set()
        for survey in own[::-1]:
            if not any(lifts(each, survey) for each in later[::-1]):
                labels = {cause.label for cause in judge.verdict(survey).causes}
                if labels - told or not later:
                    yield judge.verdict(survey)
                told |= labels
            later.append(survey)


def _gravity(verdict: Verdict) -> tuple[int, int]:
    """A sign of trouble outweighs a clean survey, which outweighs one that tells nothing."""
    unnamed = verdict.status is SectionStatus.INCONCLUSIVE and verdict.survey.is_mostly_unnamed
    weights = (verdict.causes, verdict.doubts, unnamed, verdict.status is SectionStatus.CLEAN, True)
    rank = next(index for index, weight in enumerate(weights) if weight)
    return rank, -verdict.survey.last_day.toordinal()
