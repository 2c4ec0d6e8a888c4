"""Files to take away. Each is written whole first, so a slow phone holds up nothing else."""

from pathlib import Path

from flask import Blueprint, Response, send_file, url_for

from teascout.edge.web.queries import LogQuery, PeriodQuery, Query, asked
from teascout.edge.web.site import site
from teascout.log.archive import archive_name, pack_after
from teascout.report.findings import survey
from teascout.report.page import write_page
from teascout.survey.formats import saving_text
from teascout.survey.listing import write_log

routes = Blueprint("downloads", __name__, url_prefix="/api")

_REPORT_POLICY = (
    "sandbox allow-modals; default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    "frame-ancestors 'none'"
)


class _ArchiveQuery(Query):
    mark: str = ""


@routes.get("/report.html")
def report() -> Response:
    here, period = site(), asked(PeriodQuery).period()
    with here.workshop() as folder:
        path = folder / "report.html"
        findings = survey(here.data_dir, here.outlines, here.estate, period)
        write_page(findings, here.data_dir, path, back=url_for("pages.findings"))
        response = send_file(path.open("rb"), "text/html")
    response.headers["Content-Security-Policy"] = _REPORT_POLICY
    return response


@routes.get("/leaves.<any(csv, jsonl, geojson, kml, gpx):kind>")
def leaves(kind: str) -> Response:
    chosen = asked(LogQuery).filter()
    with site().workshop() as folder:
        path = folder / f"leaves.{kind}"
        with saving_text(path) as out:
            written = write_log(site().data_dir, chosen, kind, out)
        response = _attachment(path)
    response.headers["Teascout-Leaves"] = str(written.leaves)
    response.headers["Teascout-Unplaced"] = str(written.unplaced)
    return response


@routes.get("/archive.zip")
def archive() -> Response:
    mark = asked(_ArchiveQuery).mark
    with site().workshop() as folder:
        path = folder / archive_name(site().data_dir)
        packed = pack_after(site().data_dir, path, mark)
        response = _attachment(path)
    response.headers["Teascout-Mark"] = packed.mark
    response.headers["Teascout-More"] = str(packed.more).lower()
    response.headers["Teascout-Contents"] = str(packed.copied)
    return response


def _attachment(path: Path) -> Response:
    """From the open file, which outlives its folder."""
    response = send_file(path.open("rb"), as_attachment=True, download_name=path.name)
    response.content_length = path.stat().st_size
    return response
