"""The report's figures as a table, as a map layer, and as waypoints for the scout."""

from collections.abc import Iterator
from pathlib import Path

from shapely.geometry import MultiPolygon, mapping
from shapely.geometry.polygon import orient

from teascout.core.errors import TeascoutError
from teascout.core.words import counted
from teascout.log.schema import Fields
from teascout.report.findings import Findings, Section
from teascout.report.patches import Patch
from teascout.report.showing import Showing, name_of
from teascout.report.surveys import Survey
from teascout.survey.formats import WRITERS, Columns, saving_text

_SHARE = dict.fromkeys(["share", "low", "high"], float)
_SURVEYS: Columns = {
    **dict.fromkeys(["section", "first_day", "last_day", "label"], str),
    **_SHARE,
    "false_alarm_floor": float,
    **dict.fromkeys(["spots", "leaves_flagged", "leaves_assessed"], int),
    "simulated": bool,
    "spots_found": int,
    "survey": str,
}


def export_format(path: Path) -> str:
    """Only an earlier export may be replaced: a slip must not cost the estate its map or diary."""
    if (name := path.suffix.lower()[1:]) not in WRITERS:
        raise TeascoutError(f"{path} must end in one of .{', .'.join(WRITERS)}")
    mark = b'creator="teascout"' if name == "gpx" else b"leaves_assessed"
    if name != "parquet" and path.is_file() and mark not in (path.read_bytes() or mark):
        raise TeascoutError(f"{path} exists and is not a report's export; choose another name")
    return name


def export(findings: Findings, path: Path) -> None:
    name = export_format(path)
    columns: Columns
    if name == "gpx":
        rows, columns = _waypoints(findings), {"title": str, "note": str}
    elif name in ("geojson", "kml"):
        rows, columns = _areas(findings), _area_columns(findings)
    else:
        rows, columns = _surveys(findings), _SURVEYS
    with saving_text(path) as out:
        WRITERS[name](({"simulated": findings.logged.simulated} | r for r in rows), columns, out)


def _share(findings: Findings, survey: Survey, label: str, prefix: str = "") -> Fields:
    if not findings.looked_for(survey, label):
        return {}
    share = survey.share(label)
    figures = zip(_SHARE, (share.value, *share.interval), strict=True)
    return {prefix + name: round(value, 4) for name, value in figures}


def _size(survey: Survey) -> Fields:
    days = {"first_day": str(survey.first_day), "last_day": str(survey.last_day)}
    return days | {"survey": survey.way, "spots": survey.stops, "leaves_assessed": survey.assessed}


def _surveys(findings: Findings) -> Iterator[Fields]:
    for section in findings.sections:
        for survey in sorted((s for one in section.series for s in one), key=lambda s: s.last_day):
            for label in findings.labels:
                evidence = findings.judge.evidence(survey, label)
                yield {
                    "section": section.name,
                    "label": label,
                    **_size(survey),
                    **_share(findings, survey, label),
                    "false_alarm_floor": round(evidence.usual.share, 4),
                    "leaves_flagged": survey.leaves.total(label),
                    "spots_found": evidence.stops_found,
                }


def _area_columns(findings: Findings) -> dict[str, type]:
    return {
        **dict.fromkeys(["title", "kind", "status", "note", "last_day", "cause"], str),
        **dict.fromkeys(["rank", "age_days", "spots", "leaves_assessed", "area_m2"], int),
        **{f"{label}_{name}": float for label in findings.labels for name in _SHARE},
        "false_alarm_floor": float,
        "simulated": bool,
    }


def _areas(findings: Findings) -> Iterator[Fields]:
    ranks = {section: rank for rank, section in enumerate(findings.visits, 1)}
    for section in findings.sections:
        row: Fields = {
            "geometry": _polygons(findings.outlines.get(section.name)),
            "title": section.name,
            "kind": "section",
            "status": section.status.value,
            "note": section.note,
            "rank": ranks.get(section),
            "spots": 0,
            "leaves_assessed": 0,
        }
        if survey := section.latest:
            overall = findings.judge.baselines.measured(survey.models, "")
            row |= _size(survey) | {"age_days": findings.age_days(survey)}
            row |= {"false_alarm_floor": findings.estate.false_alarms or overall}
            for label in findings.labels:
                row |= _share(findings, survey, label, f"{label}_")
        yield row
    for section in findings.sections:
        for title, note, evidence, patch in _patches(findings, section):
            yield {
                "geometry": _polygons(patch.outline),
                "title": title,
                "kind": "patch",
                "note": note,
                "last_day": str(evidence.survey.last_day),
                "cause": evidence.label,
                "age_days": findings.age_days(evidence.survey),
                "spots": len(patch.stops),
                "leaves_assessed": int(evidence.survey.leaves.assessed[patch.stops].sum()),
                "area_m2": round(patch.area_m2),
            }


def _polygons(outline: MultiPolygon | None) -> Fields | None:
    """GeoJSON wants outer rings anticlockwise."""
    return outline and mapping(MultiPolygon(list(map(orient, outline.geoms))))


def _title(findings: Findings, section: Section, number: int) -> str:
    rank = findings.visits.index(section) + 1 if section.causes else "?"
    return f"{rank}.{number} {section.name}"


def _patches(findings: Findings, section: Section) -> Iterator[tuple[str, str, Showing, Patch]]:
    """Each with a title and a note."""
    for number, (evidence, patch) in enumerate(findings.patches(section), 1):
        leaves = evidence.survey.leaves
        flagged, assessed = leaves.of(evidence.label)[patch.stops], leaves.assessed[patch.stops]
        note = (
            f"{name_of(evidence.label)} on {flagged.sum():,} of {assessed.sum():,} leaves at"
            f" {counted(len(patch.stops), 'stop')}, over about {patch.area}"
        )
        yield _title(findings, section, number), note, evidence, patch


def _waypoints(findings: Findings) -> Iterator[Fields]:
    """The worst stop of each patch; the middle of a section to visit that has no patch."""
    mark = "SIMULATED: " if findings.logged.simulated else ""
    for section in (*findings.visits, *findings.others):
        points = []
        for title, note, evidence, patch in _patches(findings, section):
            worst = patch.stops[evidence.survey.leaves.of(evidence.label)[patch.stops].argmax()]
            points.append((title, note, evidence.survey.lon_lat[worst].tolist()))
        if section.causes and not points:
            outline = findings.outlines.get(section.name)
            middle = outline and outline.representative_point().coords[0]
            points.append((_title(findings, section, 1), section.note, middle))
        for title, note, point in points:
            geometry = point and {"type": "Point", "coordinates": point}
            yield {"geometry": geometry, "title": title, "note": mark + note}
