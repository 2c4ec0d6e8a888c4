import pytest

from teascout.report.estate import Estate
from teascout.report.findings import survey
from teascout.survey.filters import ALL_TIME
from tests.log.logs import write


@pytest.fixture
def conclude(tmp_path):
    """Log some more entries; gives the findings, and their sections by name."""

    def run(entries, outlines=None, period=ALL_TIME, **estate):
        findings = survey(write(tmp_path, entries), outlines or {}, Estate(**estate), period)
        return findings, {section.name: section for section in findings.sections}

    return run
