"""Log format 3: what it keeps of a model, and how earlier formats come to it."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from teascout.log import database as store
from teascout.log.archive import pack_after
from teascout.log.database import open_log
from teascout.log.merge import merge
from teascout.log.models import LoggedModel, logged_models
from teascout.log.rows import leaf_row
from teascout.log.writer import LogWriter
from teascout.report.estate import Estate
from teascout.report.findings import survey
from teascout.survey.reading import leaf_records
from tests.log.logs import TWO_STEP, leaf, picture, write

KEPT = replace(LoggedModel.of(TWO_STEP), classes=list(TWO_STEP.classes))


@pytest.fixture(params=["0.1.0", "0.2.0"], ids=["format 1", "format 2"])
def old(request, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / f"released/{request.param}.zip", tmp_path)
    return tmp_path / "device"


def models(data_dir, at_rest=False):
    with open_log(data_dir, at_rest) as db:
        return list(logged_models(db).values())


def test_an_old_log_is_read_untouched(old):
    before = (old / "log.sqlite").read_bytes()
    (model,) = models(old, at_rest=True)
    assert "rust" in model.classes and (model.damaged, model.false_alarm_rates) == (None, {})
    assert "rust" in survey(old, {}, Estate()).labels
    assert (old / "log.sqlite").read_bytes() == before


def test_a_migrated_log_keeps_both_models_through_an_archive(old, tmp_path):
    (first,), records = models(old), list(leaf_records(old))
    write(old, [picture(model=TWO_STEP, damaged=1)])
    pack_after(old, tmp_path / "a.zip")
    list(merge([tmp_path / "a.zip"], tmp_path / "office"))
    assert models(old) == models(tmp_path / "office") == [first, KEPT]
    assert list(leaf_records(tmp_path / "office"))[:-1] == records


def test_a_log_that_another_process_has_just_migrated_is_left_so(old, monkeypatch):
    migrate = store._migrate

    def overtaken(db, path):
        monkeypatch.undo()
        store.connect(old).close()
        migrate(db, path)

    monkeypatch.setattr(store, "_migrate", overtaken)
    with closing(store.connect(old)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (4,)


def test_the_rates_outlive_the_loss_of_the_list_of_tables(old):
    before = models(write(old, [picture(model=TWO_STEP, damaged=1)]))
    with (old / "log.sqlite").open("r+b") as file:
        file.write(bytes(4096))
    with LogWriter(old):
        pass
    assert (old / "damaged/1").exists()
    assert {model.id: model for model in models(old)} == {model.id: model for model in before}


def test_a_leafs_row_fills_its_table(tmp_path):
    with closing(sqlite3.connect(write(tmp_path, [picture()]) / "log.sqlite")) as db:
        columns = {name for _, name, *_ in db.execute("PRAGMA table_info(leaves)")}
    assert columns == {"frame_key", "number", *leaf_row(leaf("healthy"))}
