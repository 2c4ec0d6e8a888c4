import random
from datetime import date, timedelta
from types import SimpleNamespace

import pytest

from teascout.core.errors import TeascoutError
from teascout.report.diary import read_diary
from teascout.report.estate import Estate
from tests.log.logs import picture, write

NO_LABELS = SimpleNamespace(models={}, known=[])
FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%Y/%m/%d 0:00"]


def diary(folder, *dates):
    lines = ["Date;Work;Section", *(f"{day};spraying;" for day in dates)]
    (folder / "d.csv").write_text("\r\n".join(lines), "utf-8-sig")
    return folder / "d.csv"


@pytest.mark.parametrize("form", FORMS)
def test_a_column_of_dates_is_read_rightly_or_refused(tmp_path, form):
    rng, read = random.Random(form), 0
    for _ in range(30):
        days = [date(2026, 1, 1) + timedelta(rng.randrange(999)) for _ in range(2)]
        try:
            works = read_diary(diary(tmp_path, *(day.strftime(form) for day in days)))
        except TeascoutError as error:
            assert max(day.day for day in days) <= 12 and "day first or month first" in str(error)
        else:
            assert [work.date for work in works] == days
            read += 1
    assert read > 15


@pytest.mark.parametrize(
    "dates", [("2026-03-01", "soon"), ("2026-03-01", ""), ("1/1/26", "2/3/26")]
)
def test_a_fault_names_its_line(tmp_path, dates):
    with pytest.raises(TeascoutError, match=r"d\.csv, line 3"):
        read_diary(diary(tmp_path, *dates))


@pytest.mark.parametrize(
    "heading",
    ["Sections", "Section No.", "block_name", "Field #", "Field Code", "Plot", "Division"],
)
def test_work_in_one_section_is_not_marked_on_all(tmp_path, heading):
    (tmp_path / "d.csv").write_text(f"Date,Work,{heading},Field officer\n2026-03-01,oiling,7,Das")
    assert read_diary(tmp_path / "d.csv")[0].sections == ("7",)


def test_a_column_that_might_name_sections_is_not_passed_over_in_silence(tmp_path, caplog):
    (tmp_path / "d.csv").write_text("Date,Work,Product\n2026-03-01,oiling,neem")
    read_diary(tmp_path / "d.csv")
    assert not caplog.text
    (tmp_path / "d.csv").write_text("Date,Work,Kebun\n2026-03-01,oiling,7")
    read_diary(tmp_path / "d.csv")
    assert "whole estate; if one of 'kebun'" in caplog.text


def test_divisions_and_products(tmp_path):
    (tmp_path / "d.csv").write_text(
        "Date;Division;Field;Work;Chemical used\n"
        "2026-03-01;upper;1, b2;Round 2;Sulphur 80 WG\n"
        "2026-03-02;;All;Sprayed;\n"
        "2026-03-03;Lower;1;Manuring;Urea\n"
        "2026-03-04;;;Lime sulphur round;Polysulphide\n"
    )
    told = Estate().with_diary(read_diary(tmp_path / "d.csv"))
    diary = told.applied_to(["Lower / 1", "Upper / 1", "B2"], NO_LABELS, []).diary
    assert [(work.sections, work.product, work.is_spray) for work in diary] == [
        (("Upper / 1", "B2"), "Sulphur 80 WG", True),
        ((), "", True),
        (("Lower / 1",), "Urea", False),
        ((), "Polysulphide", True),
    ]
    with pytest.raises(TeascoutError, match="'upper / b2' under diary"):
        told.applied_to(["Lower / 1", "Upper / 1"], NO_LABELS, [])


def test_slips_under_cameras_are_pointed_out():
    estate = Estate(cameras={"gate": "west", "pol": "East", "shed": "Wset"})
    first, second = estate.doubts(["West", "East"], ["Gate", "pole", "shed"])
    assert "'pol', of which the log has no record" in first and "'Wset'" in second


def test_the_report_marks_it(cli, tmp_path):
    write(tmp_path, [picture(healthy=1, more={"camera": name}) for name in ("A1", "B3", "C")])
    (tmp_path / "d.csv").write_text(f'date,work,section\n{date.today()},<i>oiling,"A1, B3"\n')
    cli("report", "--data-dir", tmp_path, "--diary", "d.csv", cwd=tmp_path)
    assert (tmp_path / "report.html").read_text("utf-8").count("&nbsp;&lt;i&gt;oiling") == 2
    cli(
        "report", "--data-dir", ".", "--diary", "d.csv", "--export", "d.csv", cwd=tmp_path, status=2
    )
    cli("report", "--data-dir", ".", "--export", "d.csv", cwd=tmp_path, status=1)
    assert "oiling" in (tmp_path / "d.csv").read_text()
