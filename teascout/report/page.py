"""The report as one HTML file, which needs no network and runs no script."""

from pathlib import Path

import jinja2

from teascout.core.class_names import display_name, signs
from teascout.core.words import counted
from teascout.log.database import open_log
from teascout.report import drawings
from teascout.report.examples import Gallery
from teascout.report.findings import FRESH_DAYS, Findings
from teascout.report.showing import RECALL, name_of, percent
from teascout.report.sprays import WINDOW, sprays
from teascout.report.summary import age, cautions, points
from teascout.report.verdict import SectionStatus
from teascout.survey.fleet import read_fleet
from teascout.survey.formats import saving_text


def write_page(findings: Findings, data_dir: Path, path: Path, back: str | None = None) -> None:
    """`back` is the address of the page that a link at the top returns to."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    words = (age, counted, display_name, name_of, percent, points, signs)
    templates.filters |= {word.__name__: word for word in words}
    templates.filters |= {"number": "{:,}".format, "day": lambda day: f"{day.day} {day:%b}"}
    fleet = read_fleet(data_dir)
    with open_log(data_dir) as db, saving_text(path) as out:
        page = templates.get_template("report.html").generate(
            findings=findings,
            fleet=fleet,
            back=back,
            cautions=list(cautions(findings, fleet)),
            sprays=sprays(findings),
            drawings=drawings,
            examples=Gallery(db, data_dir, findings.logged),
            SectionStatus=SectionStatus,
            FRESH_DAYS=FRESH_DAYS,
            RECALL=RECALL,
            WINDOW=WINDOW,
        )
        out.writelines(page)
