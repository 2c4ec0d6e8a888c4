import csv
import io
import json
import random
import shutil
import sqlite3
import unicodedata
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from teascout.core.errors import TeascoutError
from teascout.log import archive
from teascout.log.archive import pack, pack_after
from teascout.log.copying import Copied
from teascout.log.merge import merge
from teascout.log.writer import LogWriter
from teascout.report.estate import Estate
from teascout.report.exports import export
from teascout.report.findings import SectionStatus, survey
from teascout.report.page import write_page
from teascout.survey import browsing, corrections
from teascout.survey.browsing import Filter, choices, frame_path
from teascout.survey.corrections import NOT_A_LEAF, correct, undo
from teascout.survey.listing import write_log
from teascout.survey.queue import review_queue
from teascout.survey.reading import NoSuchLeaf, leaf_records
from tests.log.logs import corrected, ids, picture, shot, write

MARKUP = "=1+1,\"<b>চা</b> & {x}: '#"


@pytest.fixture
def field(tmp_path):
    return write(tmp_path / "field", [shot(n, "healthy", "ambiguous") for n in range(3)])


def merged(source, target):
    outcomes = [outcome for _, outcome in merge([source], target)]
    assert all(isinstance(outcome, Copied) for outcome in outcomes), outcomes
    return sum(outcome.corrections for outcome in outcomes)


def written(data_dir, output_format, labels=()):
    write_log(data_dir, Filter(label=labels), output_format, out := io.StringIO())
    return out.getvalue().lstrip("\ufeff")


def test_a_correction_sits_beside_the_answer_and_undo_steps_back(field):
    before, leaf = list(leaf_records(field)), ids(field)[1]
    correct(field, leaf, "red_spider")
    for _ in range(2):  # a double tap
        record = correct(field, leaf, NOT_A_LEAF)
    assert (record["label"], record["corrected"]) == ("uncertain", NOT_A_LEAF)
    assert undo(field, leaf)["corrected"] == "red_spider"
    assert [r["id"] for r in leaf_records(field, labels=["red_spider"])] == [leaf]
    assert leaf not in [r["id"] for r in leaf_records(field, labels=["uncertain"])]
    assert "red_spider" in written(field, "table")
    assert "corrected" not in undo(field, leaf) | undo(field, leaf)
    assert list(leaf_records(field)) == before


def test_a_clock_that_went_back_does_not_revive_a_correction(field, monkeypatch):
    correct(field, ids(field)[0], "healthy")
    monkeypatch.setattr(corrections, "now_s", lambda _: 5.0)
    assert correct(field, ids(field)[0], "red_spider")["corrected"] == "red_spider"


def test_a_name_is_spelt_one_way_and_a_slip_is_forgotten(field):
    leaves = ids(field)
    typed = ["Red spider ", "Blister\N{NO-BREAK SPACE} blight", "blister_Blight", "Not a leaf", "x"]
    for leaf, label in zip(leaves, typed, strict=False):
        correct(field, leaf, label)
    undo(field, leaves[4])
    assert list(corrected(field).values()) == ["red_spider", *["Blister blight"] * 2, NOT_A_LEAF]
    assert choices(field).labels == ["healthy", "red_spider", "Blister blight"]


@pytest.mark.parametrize(
    "name", ["โรคใบจุดดำ", "පත්\N{ZERO WIDTH JOINER}ර", "\u09ae\u09df", "\uff34\uff12"]
)
def test_a_name_is_stored_as_typed_and_its_other_encodings_join_it(field, name):
    first, second, *_ = ids(field)
    assert correct(field, first, name)["corrected"] == name
    other = unicodedata.normalize("NFKC", name) + "\N{ZERO WIDTH SPACE}"
    assert correct(field, second, other)["corrected"] == name


@pytest.mark.parametrize(
    "label",
    [
        "",
        " _ ",
        "x" * 61,
        "x" + " " * 999 + "y" * 99,
        "Uncertain",
        "Minor",
        "unjudged",
        "a\x1b[2J",
        "\ud800",
        "\N{ZERO WIDTH SPACE}",
        "\N{HANGUL FILLER} \N{WORD JOINER}",
        "un\N{SOFT HYPHEN}certain",
        "a\N{RIGHT-TO-LEFT OVERRIDE}b",
    ],
)
def test_bad_names_are_refused(field, label):
    with pytest.raises(TeascoutError, match="name"):
        correct(field, ids(field)[0], label)
    assert not corrected(field)


@pytest.mark.parametrize("leaf", ["", "a-1-0", "' OR 1 --", f"a-{'9' * 30}-0", "\ud800-1-1"])
def test_an_unknown_leaf_is_named(field, leaf):
    with pytest.raises(NoSuchLeaf):
        correct(field, leaf, "healthy")


@pytest.mark.parametrize("carrier", ["folder", "stick", "phone"])
def test_later_corrections_and_undos_follow_a_leaf_to_the_office(field, tmp_path, carrier):
    office, stick, mark = tmp_path / "office", tmp_path / "stick", ""
    stick.mkdir()

    def carry():
        nonlocal mark
        if carrier == "folder":
            return merged(field, office), None
        if carrier == "stick":
            ((path, copied),) = pack(field, stick)
        else:
            packed = pack_after(field, path := stick / "a.zip", mark)
            mark, copied = packed.mark, packed.copied
        return merged(path, office), copied.frames

    def expect(news, frames):
        assert carry() == (news, None if carrier == "folder" else frames)
        assert list(leaf_records(office)) == list(leaf_records(field))

    first, *_, last = ids(field)
    expect(0, 3)
    correct(field, first, "blight")
    correct(field, last, "healthy")
    expect(2, 2)
    expect(0, 0)
    write(field, [shot(9, "healthy")])
    expect(0, 1)
    undo(field, first)
    expect(1, 2 if carrier == "phone" else 1)  # after an undo, a phone gets every corrected frame
    expect(0, 0)
    for path in stick.iterdir():  # older archives revive nothing
        merged(path, office)
    assert corrected(office) == {last: "healthy"}
    assert frame_path(office, last).read_bytes() == frame_path(field, last).read_bytes()


def test_a_phone_gets_a_log_in_parts_and_a_foreign_mark_loses_nothing(field, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "PHONE_BYTES", 1)
    correct(field, ids(field)[-1], "healthy")
    other = write(tmp_path / "other", [shot(7, "healthy")])
    mark, parts = pack_after(other, tmp_path / "other.zip").mark, []
    while not parts or parts[-1].more:
        parts.append(pack_after(field, tmp_path / "a.zip", mark))
        mark = parts[-1].mark
        merged(tmp_path / "a.zip", tmp_path / "office")
    assert len(parts) == 3
    assert list(leaf_records(tmp_path / "office")) == list(leaf_records(field))


def test_an_undo_on_one_copy_leaves_the_others_correction(field, tmp_path):
    office, leaf = shutil.copytree(field, tmp_path / "office"), ids(field)[0]
    correct(office, leaf, "red_spider")
    correct(field, leaf, "blight")
    merged(field, office)
    assert corrected(office) == {leaf: "blight"}  # the later one
    undo(field, leaf)
    merged(field, office)
    assert corrected(office) == {leaf: "red_spider"}


def test_two_spellings_of_a_new_name_merge_as_one(field, tmp_path):
    office = shutil.copytree(field, tmp_path / "office")
    correct(office, ids(field)[0], "Blister blight")
    correct(field, ids(field)[1], "blister_blight")
    merged(field, office)
    assert list(corrected(office).values()) == ["Blister blight"] * 2


@pytest.mark.parametrize("seed", range(3))
def test_copies_agree_whatever_the_order_of_merging(field, tmp_path, seed):
    rng, leaves = random.Random(seed), ids(field)[:3]
    copies = [field, *(shutil.copytree(field, tmp_path / name) for name in "ab")]
    for _ in range(25):
        (here, there), leaf, label = rng.sample(copies, 2), rng.choice(leaves), rng.choice("xyz")
        if (luck := rng.random()) < 0.5:
            assert correct(here, leaf, label)["corrected"] == label
        elif luck < 0.75:
            undo(here, leaf)
        else:
            merged(here, there)
    for name, order in (("forth", copies), ("back", copies[::-1])):
        for copy in order:
            merged(copy, tmp_path / name)
    merged(tmp_path / "back", field)
    assert corrected(tmp_path / "forth") == corrected(tmp_path / "back") == corrected(field)


def test_a_correction_finds_its_leaf_in_another_devices_scan_of_the_photo(field, tmp_path):
    one, two, extra = (0, 0, 100, 100), (200, 0, 300, 100), (400, 0, 500, 100)
    scans = {"drone": [two, extra, one], "office": [(2, 1, 101, 99), two]}
    for name, boxes in scans.items():
        write(tmp_path / name, [shot(0, *(("healthy", b) for b in boxes), fingerprint="f")], name)
    for leaf, label in zip(ids(tmp_path / "drone"), ["two", "extra", "one"], strict=True):
        correct(tmp_path / "drone", leaf, label)
    assert [merged(tmp_path / "drone", tmp_path / "office") for _ in range(2)] == [3, 0]
    assert list(corrected(tmp_path / "office").values()) == ["one", "two", "extra"]


def test_a_week_in_which_nothing_is_a_leaf_is_not_clean(tmp_path):
    write(tmp_path, [picture(red_spider=1)])
    correct(tmp_path, ids(tmp_path)[0], NOT_A_LEAF)
    assert survey(tmp_path, {}, Estate()).sections[0].status is SectionStatus.UNREADABLE


def test_markup_and_formulas_stay_text(tmp_path):
    log = write(tmp_path / "log", [picture((0, 0), healthy=2)])
    correct(log, ids(log)[0], MARKUP)
    assert json.loads(written(log, "jsonl", [MARKUP]))["corrected"] == MARKUP
    assert next(csv.DictReader(io.StringIO(written(log, "csv"))))["corrected"] == f"'{MARKUP}"
    for name in ("kml", "gpx"):
        assert MARKUP in ElementTree.fromstring(written(log, name)).itertext()
    findings = survey(log, {}, Estate())
    write_page(findings, log, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "&lt;b&gt;চা" in page and "<b>চা" not in page
    for name in ("csv", "kml", "gpx", "geojson"):
        export(findings, tmp_path / f"r.{name}")
    rows = csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines())
    assert f"'{MARKUP}" in [row["label"] for row in rows]
    assert MARKUP in "".join(ElementTree.parse(tmp_path / "r.gpx").getroot().itertext())


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "released/0.1.0.zip", tmp_path)
    return tmp_path / "device"


def pragma(data_dir, name):
    with closing(sqlite3.connect(data_dir / "log.sqlite")) as db:
        return db.execute(f"PRAGMA {name}").fetchone()[0]


def test_format_1_is_migrated_by_a_write_and_not_by_a_read(released, tmp_path):
    before = list(leaf_records(released))
    survey(released, {}, Estate())
    assert pack_after(released, tmp_path / "a.zip").copied.leaves == len(before)
    assert pragma(released, "user_version") == 1
    correct(released, before[0]["id"], "blight")
    assert (pragma(released, "user_version"), pragma(released, "integrity_check")) == (4, "ok")
    assert list(leaf_records(released)) == [before[0] | {"corrected": "blight"}, *before[1:]]
    merged(tmp_path / "stick", tmp_path / "office")  # the release's own archive
    ((path, _),) = pack(released, tmp_path / "stick")
    assert merged(path, tmp_path / "office") == 1
    assert list(leaf_records(tmp_path / "office")) == list(leaf_records(released))


def test_corrections_outlive_the_loss_of_the_list_of_tables(released):
    leaf = ids(released)[0]
    correct(released, leaf, "blight")
    with (released / "log.sqlite").open("r+b") as file:
        file.write(bytes(4096))
    with LogWriter(released):
        pass
    assert (released / "damaged/1").exists() and corrected(released) == {leaf: "blight"}


def test_a_data_directory_may_be_a_string(tmp_path):
    log = str(write(tmp_path, [shot(0, "healthy")]))
    (leaf_id,) = [record["id"] for record in leaf_records(log)]
    assert [record["id"] for record in review_queue(log)] == [leaf_id]
    assert correct(log, leaf_id, "red_spider")["corrected"] == "red_spider"
    assert browsing.leaf_page(log) == [browsing.leaf(log, leaf_id)]
    assert browsing.choices(log).labels == ["healthy", "red_spider"]
    assert browsing.crop_path(log, leaf_id).is_file()
    assert browsing.frame_path(log, leaf_id).is_file()
    assert "corrected" not in undo(log, leaf_id)
