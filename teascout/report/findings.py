"""What the latest week says of each section, and which to visit first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from enum import Enum
from pathlib import Path

import numpy as np

from teascout.core.results import DAMAGED
from teascout.log.database import open_log
from teascout.report.estate import Estate
from teascout.report.incidence import chance_at_spot, chance_in_section, wilson
from teascout.report.tally import AMBIGUOUS, UNFAMILIAR, UNREADABLE, History, Week, tally
from teascout.survey.reading import ALL_TIME, Period
from teascout.survey.sections import Outlines
from teascout.survey.weeks import LoggedWeeks, load

CHANCE_VISIT = 0.05  # that a report on a healthy estate sends the scout anywhere
MANY_UNFAMILIAR = 0.25  # of the assessed leaves; a section with more is never called clean
MIN_WORTH = 5  # independent leaves; with fewer, a section is not called clean either
ORDINARY_DAMAGE = 1 / 6  # the most that productive bushes usually show; half of it is typical
CHANCE_DOUBT = 0.1  # a share this unlikely is not called clean, though it earns no visit
ENOUGH_READABLE = 10  # leaves at a spot; a view of a canopy has many more that are too small

_UNNAMED_DAMAGE = "damage of unknown cause"


class SectionStatus(Enum):
    VISIT = "visit"
    UNFAMILIAR = "unfamiliar"
    INCONCLUSIVE = "inconclusive"
    UNREADABLE = "unreadable"
    NOT_SURVEYED = "not surveyed"
    CLEAN = "looks clean"


@dataclass(frozen=True)
class Cause:
    """One reason for a visit."""

    label: str  # a disease, DAMAGED or UNFAMILIAR
    text: str
    urgency: tuple[bool, float]  # the estate's threshold is reached; the share above its floor


@dataclass(frozen=True, eq=False)
class Section:
    name: str
    history: History
    status: SectionStatus
    note: str
    causes: list[Cause]  # the most urgent first

    @property
    def week(self) -> Week | None:
        return self.history.weeks[-1]


@dataclass(frozen=True, eq=False)
class Findings:
    seen: LoggedWeeks
    estate: Estate
    outlines: Outlines
    sections: list[Section]

    @property
    def visits(self) -> list[Section]:
        flagged = (section for section in self.sections if section.causes)
        return sorted(flagged, key=lambda section: section.causes[0].urgency, reverse=True)

    @property
    def doubts(self) -> list[Section]:
        """The sections that are neither ranked nor clean: by status, then the most flagged."""

        def order(section: Section) -> tuple[int, float]:
            weekly = section.week.shares if section.week else {}
            shares = [s for n, s in weekly.items() if n != DAMAGED or s.value > ORDINARY_DAMAGE]
            return list(SectionStatus).index(section.status), -max(
                (s.value for s in shares), default=0
            )

        settled = (SectionStatus.VISIT, SectionStatus.CLEAN)
        return sorted((s for s in self.sections if s.status not in settled), key=order)

    @property
    def labels(self) -> list[str]:
        return [*self.seen.flags, UNFAMILIAR]

    @property
    def weeks(self) -> list[tuple[date, date]]:
        return list(zip(self.seen.days[::7], self.seen.days[6::7], strict=True))

    def floor(self, week: Week, label: str | None = None) -> float | None:
        """The share that means nothing: of one label, or of all diagnoses together.

        It is the false-alarm rate of the worst of the week's models. DAMAGED is mostly no false
        alarm, but every bush has some.
        """
        models = [self.seen.models[id_] for id_ in week.models]
        able = [model for model in models if label in model.classes] or models
        rates = [model.false_alarm_rates.get(label or "", model.false_alarm_rate) for model in able]
        known = [rate for rate in rates if rate is not None]
        if label == DAMAGED:
            return max([ORDINARY_DAMAGE, *known])
        return self.estate.false_alarms or (max(known) if len(known) == len(rates) else None)


def survey(
    data_dir: Path, outlines: Outlines, estate: Estate, period: Period = ALL_TIME
) -> Findings:
    with open_log(data_dir) as db:
        seen = load(db, period)
    histories = tally(seen, outlines, estate.cameras)
    findings = Findings(seen, estate.applied_to(histories, seen.labels, seen.flags), outlines, [])
    latest = [week for history in histories.values() if (week := history.weeks[-1])]
    for name, history in histories.items():
        causes = sorted(_causes(findings, history, latest), key=lambda c: c.urgency, reverse=True)
        status, note = _status(findings, history)
        if causes:
            status, note = SectionStatus.VISIT, "; ".join(cause.text for cause in causes)
        findings.sections.append(Section(name, history, status, note, causes))
    return findings


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def _causes(findings: Findings, history: History, latest: list[Week]) -> Iterator[Cause]:
    week = history.weeks[-1]
    if not week:
        return
    for label, share in week.shares.items():
        floor, threshold = findings.floor(week, label), findings.estate.thresholds.get(label)
        excess, is_disease = share.value - (floor or 0), label != DAMAGED
        name = label if is_disease else _UNNAMED_DAMAGE
        if label == UNFAMILIAR:
            yield from _more_unfamiliar(history, week, latest)
        elif threshold and share.value >= threshold and (excess > 0 or not is_disease):
            text = f"{name} on {percent(share.value)} of leaves, at or over your threshold"
            yield Cause(label, f"{text} of {percent(threshold)}", (True, excess))
        elif floor is not None and (extent := _extent(week, label, floor, floor, latest)):
            source = "from false alarms" if is_disease else "at most in ordinary bushes"
            text = f"{name} on {extent}, against {percent(floor)} {source}"
            yield Cause(label, text, (False, excess))
        elif is_disease and (leaves := week.confirmed[label]):  # no false alarms, however few
            text = f"{label} confirmed in review on {leaves} of {week.assessed:,} leaves"
            yield Cause(label, text, (False, leaves / week.assessed))


def _alike(week: Week, others: Iterable[Week | None], label: str) -> tuple[np.ndarray, np.ndarray]:
    """The share and worth of each spot of the other weeks that the same models saw."""
    alike = [w for w in others if w and w is not week and w.models == week.models and w.spots]
    shares = np.concatenate([[], *(w.spot_shares[label] for w in alike)])
    return np.nan_to_num(shares), np.concatenate([[], *(w.worths for w in alike)])


def _more_unfamiliar(history: History, week: Week, latest: list[Week]) -> Iterator[Cause]:
    """Against the section's past, else the other sections; but only as the same models saw them."""
    for others, when in ((history.weeks, "in earlier weeks"), (latest, "elsewhere")):
        shares, worths = _alike(week, others, UNFAMILIAR)
        if not worths.size:
            continue
        usual = float(np.average(shares, weights=worths))
        floor = wilson(usual, worths.sum())[1]
        # A camera that has always looked at weeds is no news.
        worst = shares[worths >= MIN_WORTH].max(initial=floor) if others is history.weeks else floor
        if extent := _extent(week, UNFAMILIAR, floor, worst, latest):
            text = f"unfamiliar signs on {extent}, against {percent(usual)} {when}"
            yield Cause(UNFAMILIAR, text, (False, week.shares[UNFAMILIAR].value - usual))
        return


def _extent(week: Week, label: str, floor: float, spot_floor: float, latest: list[Week]) -> str:
    """Where a share is beyond luck, in the section or only in patches; empty if nowhere."""
    share = week.shares[label]
    # Half of the chance goes to whole sections, and half to their spots, evenly by section.
    allowed = CHANCE_VISIT / 2 / sum(len(w.shares) for w in latest)
    if chance_in_section(share, floor) < allowed:
        return f"{percent(share.value)} of leaves"
    spots = zip(week.spot_shares[label].tolist(), week.distinct.tolist(), strict=True)
    patches = [
        value
        for value, leaves in spots
        if chance_at_spot(value, leaves, spot_floor) * week.spots < allowed
    ]
    if not patches:
        return ""
    where = "its one spot" if week.spots == 1 else f"{len(patches)} of {week.spots} spots"
    return f"{percent(float(np.mean(patches)))} of leaves at {where}"


def _status(findings: Findings, history: History) -> tuple[SectionStatus, str]:
    """Of a section that has earned no visit."""
    week = history.weeks[-1]
    if not week:
        days = [earlier.last_day for earlier in history.weeks if earlier]
        return SectionStatus.NOT_SURVEYED, f"last surveyed on {days[-1]}" if days else "no records"
    if week.leaves[UNREADABLE] > week.assessed and np.median(week.distinct) < ENOUGH_READABLE:
        return SectionStatus.UNREADABLE, "most leaves were too small, blurred, dark or glaring"
    if not week.assessed:
        flaw = week.pictures.most_common(1)[0][0]
        return (
            SectionStatus.UNREADABLE,
            f"pictures not assessed: {flaw}" if flaw else "no leaves found",
        )
    if (unfamiliar := week.shares[UNFAMILIAR].value) >= MANY_UNFAMILIAR:
        return SectionStatus.UNFAMILIAR, f"{percent(unfamiliar)} of leaves are like no known class"
    if doubts := [*_doubtful_diseases(findings, week), *_doubtful_damage(findings, history, week)]:
        return SectionStatus.INCONCLUSIVE, "; ".join(doubts)
    if week.leaves[AMBIGUOUS] + week.leaves[UNFAMILIAR] > week.assessed / 2:
        return SectionStatus.INCONCLUSIVE, "the model could not name most leaves"
    if week.worths.sum() < MIN_WORTH:
        return SectionStatus.INCONCLUSIVE, "too few leaves"
    return SectionStatus.CLEAN, "at its one spot" if week.spots == 1 else ""


def _doubtful_diseases(findings: Findings, week: Week) -> Iterator[str]:
    shares = {n: s for n, s in week.shares.items() if n not in (DAMAGED, UNFAMILIAR) and s.value}
    floor = findings.floor(week)
    if sum(share.value for share in shares.values()) > (floor or 0) or any(
        chance_in_section(share, findings.floor(week, label) or 0) < CHANCE_DOUBT
        for label, share in shares.items()
    ):
        worst_first = sorted(shares, key=lambda label: shares[label].value, reverse=True)
        flagged = (f"{label} on {percent(shares[label].value)}" for label in worst_first)
        doubt = "false alarms are unmeasured" if floor is None else "too few spots to be sure"
        yield f"{', '.join(flagged)} of leaves; {doubt}"


def _doubtful_damage(findings: Findings, history: History, week: Week) -> Iterator[str]:
    """More than ordinary bushes have, or clearly more than this section had."""
    if not (share := week.shares.get(DAMAGED)):
        return
    text = f"{_UNNAMED_DAMAGE} on {percent(share.value)} of leaves"
    shares, worths = _alike(week, history.weeks, DAMAGED)
    if share.value > (floor := findings.floor(week, DAMAGED) or 0):
        yield f"{text}, against {percent(floor)} at most in ordinary bushes"
    elif worths.size:
        usual = float(np.average(shares, weights=worths))
        if chance_in_section(share, wilson(usual, worths.sum())[1]) < CHANCE_DOUBT:
            yield f"{text}, against {percent(usual)} in earlier weeks"
