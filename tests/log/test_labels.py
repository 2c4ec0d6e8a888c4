"""One class is one class to every reader of the log."""

import io

import pytest

from teascout.report.estate import Estate
from teascout.report.findings import survey
from teascout.report.page import write_page
from teascout.survey.browsing import Filter, choices, leaf_page
from teascout.survey.corrections import correct
from teascout.survey.dataset import write_dataset
from teascout.survey.listing import write_log
from teascout.survey.queue import review_queue
from teascout.survey.reading import leaf_records
from tests.log.logs import TWO_STEP, Model, ids, picture, shot, write


def test_two_bundles_spellings_are_one_class(tmp_path):
    other = Model("m-2", ("Healthy", "Red spider"))
    entries = [shot(0, "red_spider", "healthy"), shot(1, "Red spider", "Healthy", model=other)]
    log = write(tmp_path / "log", entries)
    for typed in ("red_spider", "Red spider", "RED-SPIDER"):
        labels = [record["label"] for record in leaf_records(log, labels=[typed])]
        assert labels == ["red_spider", "Red spider"]
        assert len(leaf_page(log, Filter(label=typed))) == 2
    assert choices(log).labels == ["healthy", "red_spider"]
    findings = survey(log, {}, Estate(thresholds={"Red Spider": "40%"}))
    assert findings.logged.diseases == ["red_spider"]
    assert "2 of 4 leaves" in findings.visits[0].note and "at or over" in findings.visits[0].note
    write_page(findings, log, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8").count('alt="Red spider"') == 2 + 2
    for record in list(leaf_records(log)):
        correct(log, record["id"], record["guess"])
    assert write_dataset(log, tmp_path / "data", None).names == ["healthy", "red_spider"]


def test_damage_is_reviewed_early_and_taught(tmp_path):
    verdicts = ["healthy", "damaged", "leaf_spot", "ambiguous"]
    log = write(tmp_path / "log", [shot(n, v, model=TWO_STEP) for n, v in enumerate(verdicts)])
    queue = review_queue(log)
    assert [leaf["label"] for leaf in queue[::3]] == ["damaged", "healthy"]
    assert correct(log, queue[1]["id"], "Damaged")["corrected"] == "damaged"
    assert len(leaf_page(log, Filter(label="damaged"))) == 2
    assert write_dataset(log, tmp_path / "data", None).leaves == {("damaged", "train"): 1}


def test_a_models_own_name_for_damage_is_no_disease(tmp_path):
    model = Model(classes=("healthy", "other"), damaged="other")
    write(tmp_path, [picture(model=model, healthy=11, other=1)])
    correct(tmp_path, ids(tmp_path)[0], "damaged")
    findings = survey(tmp_path, {}, Estate())
    assert findings.logged.flags == ["damaged"] and not findings.visits
    assert len(list(leaf_records(tmp_path, labels=["damaged"]))) == 2


@pytest.mark.parametrize("output_format", ["table", "jsonl", "csv", "geojson", "kml", "gpx"])
def test_damage_is_exported(tmp_path, output_format):
    write(tmp_path, [picture((0, 0), model=TWO_STEP, damaged=1, healthy=1)])
    write_log(tmp_path, Filter(label="damaged"), output_format, out := io.StringIO())
    assert "damaged" in out.getvalue() and "healthy" not in out.getvalue()
