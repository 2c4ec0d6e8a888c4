"""The report's answer in a few lines, and what weakens it."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from teascout.core.text import printable
from teascout.core.words import counted
from teascout.report.findings import FRESH_DAYS, Findings, Section
from teascout.report.showing import name_of, percent
from teascout.report.sprays import Comparison, sprays
from teascout.report.usual import UNMEASURED_RATE
from teascout.survey.filters import ALL_TIME
from teascout.survey.fleet import Fleet, read_fleet
from teascout.survey.reading import local_time
from teascout.survey.sections import OUTSIDE, UNNAMED


def summary(findings: Findings, data_dir: Path) -> str:
    """For a terminal."""

    def aged(section: Section) -> str:
        return f" [{age(findings.age_days(section.latest))}]" if section.latest else ""

    first, last = findings.logged.dates
    lines = [f"{'SIMULATED, ' if findings.logged.simulated else ''}{first} to {last}"]
    lines += [f"{n}. Visit {s.name}: {s.note}{aged(s)}" for n, s in enumerate(findings.visits, 1)]
    if not findings.visits:
        lines.append("No section is ranked for a visit.")
    lines += [f"{s.name}: {s.status.value} ({s.note}){aged(s)}" for s in findings.others]
    lines += [
        f"{each.section}, sprayed on {spray.work.date}: {each.before.text} before,"
        f" and {each.after.extent} after; {points(each)}"
        for spray in sprays(findings)
        for outcome in spray.outcomes
        for each in outcome.sprayed
    ]
    return "\n".join(map(printable, [*lines, *cautions(findings, read_fleet(data_dir))]))


def age(days: int) -> str:
    return f"{counted(days, 'day')} old" if days else "today"


def points(comparison: Comparison) -> str:
    step, low, high = (f"{round(100 * share, 1) or 0:+.1f}" for share in comparison.change)
    return f"{step} points ({low} to {high})"


def cautions(findings: Findings, fleet: Fleet) -> Iterator[str]:
    logged = findings.logged
    if fleet.warning and not logged.simulated:
        yield fleet.warning
    yield from _of_dates(findings)
    yield from _of_models(findings)
    if pictures := _pictures(findings, [kind.height_source == "take-off" for kind in logged.kinds]):
        yield f"{pictures:,} pictures have only a height above take-off, which errs on a slope."
    yield from findings.estate.doubts(findings.outlines, {each.camera for each in logged.origins})
    surveyed = {section.name for section in findings.sections if section.verdicts}
    if OUTSIDE in surveyed:
        yield "Some pictures were taken outside every section; check the outlines."
    if UNNAMED in surveyed:
        yield (
            "Some pictures belong to no section. Scan them again with --section or"
            " --section-from-folder, or give --sections if they have GPS."
        )


def _of_dates(findings: Findings) -> Iterator[str]:
    logged, (first, last) = findings.logged, findings.logged.dates
    if (days := (findings.today - last).days) > FRESH_DAYS:
        yield f"The newest record here is {age(days)}."
    misdated: Counter[str] = Counter()
    for origin in logged.origins:
        misdated[origin.device] += origin.misdated
    for device, records in (+misdated).items():
        left_out = f"Left out: {counted(records, 'record')} from {device} with a doubtful date."
        yield f"{left_out} Is its clock right?"
    for device, origin in {each.device: each for each in logged.origins}.items():
        day = local_time(origin.last_s).date()
        if findings.period == ALL_TIME and not misdated[device] and not first <= day <= last:
            yield f"The last record from {device} is dated {day}, and left out. Is its clock right?"
    untrusted = [not kind.clock_trusted for kind in logged.kinds]
    if pictures := _pictures(findings, untrusted):
        devices = sorted({kind.device for kind in logged.kinds if not kind.clock_trusted})
        yield (
            f"The dates of {counted(pictures, 'picture')} from {', '.join(devices)} are"
            " unconfirmed: the clock was never set, or a photo has the time of its scan."
        )


def _of_models(findings: Findings) -> Iterator[str]:
    logged, judge = findings.logged, findings.judge
    used = {v.survey.models for section in findings.sections for v in section.verdicts}
    known = set().union(*map(judge.known, used))
    rates = (judge.baselines.measured(ids, name) for ids in used for name in logged.diseases)
    if not findings.estate.false_alarms and None in rates:
        yield (
            f"A model's false-alarm rate was never measured, so {percent(UNMEASURED_RATE)} of"
            " leaves is assumed for each disease. Give false_alarms in the estate file."
        )
    taught = judge.known(frozenset(logged.models))
    if named := [name_of(name) for name in logged.diseases if name not in taught]:
        yield f"No model here knows {', '.join(named)}: only leaves named so in review count."
    for model in logged.labels.models.values():  # a threshold holds under either name
        known |= {name for pair in model.aliases.items() if known & {*pair} for name in pair}
    unused = {*logged.labels.classes} - known
    if idle := [name for name in findings.estate.thresholds if name in unused]:
        yield f"No model in use knows {', '.join(idle)}, so your threshold ranks nothing."


def _pictures(findings: Findings, kinds: list[bool]) -> int:
    frames = findings.logged.frames
    return int(frames["count"][np.array(kinds)[frames["kind"]]].sum())
