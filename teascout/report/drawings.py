"""Where things go in the report's SVG: the map, and the trends. The template draws them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import shapely

from teascout.core.geo import offsets_m
from teascout.core.results import DAMAGED
from teascout.report.findings import Findings, Section
from teascout.report.showing import LEAST_FIND
from teascout.report.surveys import UNNAMED_SIGNS, Series
from teascout.report.verdict import Verdict
from teascout.survey.sections import OUTSIDE

MAP_SIDE, MAP_MARGIN = 900, 20
TREND_LEFT, TREND_RIGHT, TREND_TOP, TREND_BOTTOM = 32, 174, 16, 84

_MIN_SPAN_M = 50
_MAX_PLAIN_DOTS = 5_000
_MAX_TRENDS = 4  # of one series


class Area(NamedTuple):
    section: Section
    path: str
    x: float  # of its label, in percent of the map
    y: float


class Dot(NamedTuple):
    x: float
    y: float
    label: str | None  # what was found; empty for nothing, and None if no leaf was assessed
    share: float = 0  # of the stop's leaves
    unusual: bool = False  # in its survey


@dataclass(frozen=True)
class Map:
    height: float
    areas: list[Area]
    patches: list[tuple[str, str]]  # label and path
    dots: list[Dot]  # in the order of drawing
    labels: list[str]  # of the dots
    bar_m: float
    bar: float  # its length, in percent of the map


class Point(NamedTuple):
    x: float
    y: float
    low: float
    high: float


@dataclass(frozen=True)
class Trend:
    label: str
    top: float  # the share at the top of the axis
    points: list[Point]
    threshold_y: float | None


class TrendMark(NamedTuple):
    x: float
    day: date
    text: str


def draw_map(findings: Findings) -> Map | None:
    """North up, with the latest stops. One stray GPS fix must not shrink the estate to a dot."""
    sections = [section for section in findings.sections if section.name != OUTSIDE]
    dots = [dot for s in sections for verdict in s.verdicts for dot in _dots(findings, verdict)]
    places = np.reshape([dot[:2] for dot in dots], (-1, 2))
    corners = shapely.get_coordinates(list(findings.outlines.values()))
    if not len(lon_lat := corners if len(corners) else places):
        return None
    longitude, latitude = lon_lat[0]
    metres = offsets_m(lon_lat, latitude, longitude)
    middle, span = (metres.min(0) + metres.max(0)) / 2, np.ptp(metres, axis=0)
    span = span + _MIN_SPAN_M * (not len(corners))  # room for the patches
    scale = (MAP_SIDE - 2 * MAP_MARGIN) / max(*span, _MIN_SPAN_M)
    size = np.array([MAP_SIDE, round(span[1] * scale + 2 * MAP_MARGIN)])

    def on_page(points: np.ndarray) -> np.ndarray:
        centred = (offsets_m(points, latitude, longitude) - middle) * (scale, -scale)
        return (centred + size / 2).round(1)

    areas = []
    for section in sections:
        if outline := findings.outlines.get(section.name):
            drawn = shapely.transform(outline, on_page)
            x, y = (100 * _label_place(drawn) / size).round(1)
            areas.append(Area(section, _path(drawn), x, y))
    patches = [
        (evidence.label, _path(shapely.transform(patch.outline, on_page)))
        for section in sections
        for evidence, patch in findings.patches(section)
    ]
    dots = [
        dot._replace(x=x, y=y) for (x, y), dot in zip(on_page(places).tolist(), dots, strict=True)
    ]
    plain = [dot for dot in dots if not dot.label]
    finds = sorted((dot for dot in dots if dot.label), key=lambda dot: (dot.unusual, -dot.share))
    shown = {dot.label for dot in finds} | {label for label, _ in patches}
    bar_m = 10 ** math.floor(math.log10(MAP_SIDE / 2 / scale))
    return Map(
        int(size[1]),
        areas,
        patches,
        plain[:: 1 + len(plain) // _MAX_PLAIN_DOTS] + finds,
        [label for label in findings.labels if label in shown],
        bar_m,
        round(100 * bar_m * scale / MAP_SIDE, 1),
    )


def draw_trends(findings: Findings, series: Series) -> list[Trend]:
    """Of the labels that were commonest at some time. They share one axis."""
    surveys = [survey for survey in series if survey.assessed]
    peaks: dict[str, float] = {}
    for survey in surveys if len(surveys) > 1 else ():
        for label in survey.leaves.verdicts:
            peaks[label] = max(peaks.get(label, 0), survey.leaves.share(label))
    labels = [label for label in findings.labels if peaks.get(label, 0) >= LEAST_FIND]
    labels = sorted(labels, key=lambda label: (label == DAMAGED, -peaks[label]))[:_MAX_TRENDS]
    shares = {
        label: [(s.last_day, s.share(label)) for s in surveys if findings.looked_for(s, label)]
        for label in labels
    }
    thresholds = findings.estate.thresholds
    heights = [share.interval[1] for dated in shares.values() for _, share in dated]
    highest = max([0, *heights, *(thresholds.get(label, 0) for label in labels)])
    top = next(step for step in (0.2, 0.4, 0.6, 1) if step >= highest)

    def y(share: float) -> float:
        return round(TREND_BOTTOM - share / top * (TREND_BOTTOM - TREND_TOP), 1)

    return [
        Trend(
            label,
            top,
            [Point(_x(findings, day), y(s.value), *map(y, s.interval)) for day, s in dated],
            y(thresholds[label]) if label in thresholds else None,
        )
        for label, dated in shares.items()
    ]


def draw_marks(findings: Findings, section: Section, series: Series) -> list[TrendMark]:
    """The estate's work, and changes of model."""
    first, last = findings.logged.dates
    dated = [
        (later.first_day, f"model {model}")
        for earlier, later in pairwise(series)
        for model in later.models - earlier.models
    ]
    dated += [
        (work.date, f"{work.work} {work.product}".strip())
        for work in findings.estate.diary
        if first <= work.date <= last and section.name in (work.sections or [section.name])
    ]
    return [
        TrendMark(_x(findings, day), day, " + ".join(text for _, text in same_day))
        for day, same_day in groupby(sorted(set(dated)), lambda mark: mark[0])
    ]


def _x(findings: Findings, day: date) -> float:
    first, last = findings.logged.dates
    along = ((day - first).days + 1) / ((last - first).days + 2)
    return round(TREND_LEFT + along * (TREND_RIGHT - TREND_LEFT), 1)


def _dots(findings: Findings, verdict: Verdict) -> Iterator[Dot]:
    """In longitude and latitude. Damage is drawn only where it is more than ordinary."""
    survey, leaves = verdict.survey, verdict.survey.leaves
    unusual = {cause.label for cause in verdict.causes} | {doubt.label for doubt in verdict.doubts}
    labels = [n for n in findings.labels if n in unusual or n not in UNNAMED_SIGNS]
    found = {n: findings.judge.evidence(survey, n).found for n in labels if n in leaves.verdicts}
    for stop, (x, y) in enumerate(survey.lon_lat.tolist()):
        if math.isnan(x + y):
            continue
        here = [label for label, stops in found.items() if stops[stop]]
        yield from (
            Dot(x, y, n, leaves.of(n)[stop] / leaves.assessed[stop], n in unusual) for n in here
        )
        if not here:
            yield Dot(x, y, "" if leaves.assessed[stop] else None)


def _path(outline: shapely.Geometry) -> str:
    rings = shapely.get_rings(shapely.get_parts(outline.simplify(0.3)))
    return "".join(f"M{' '.join(f'{x:g},{y:g}' for x, y in ring.coords)}Z" for ring in rings)


def _label_place(outline: shapely.Geometry) -> np.ndarray:
    largest = max(shapely.get_parts(outline), key=lambda part: part.area)
    middle = largest.centroid if largest.contains(largest.centroid) else largest.point_on_surface()
    return shapely.get_coordinates(middle)[0]
