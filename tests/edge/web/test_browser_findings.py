"""Findings, in each browser."""

from datetime import date
from zipfile import ZipFile

from tests.edge.web.units import CAMERA, DAY_S, LABEL, NOW_S, PICTURES
from tests.log.logs import ids

CARDS = "#leaves li"


def test_back_returns_to_the_leaf_that_was_tapped(phone, data_dir):
    phone.visit("/findings")
    phone.sees("#count", f"{len(ids(data_dir))} leaves")
    phone.look("findings")
    phone.press("Older leaves")
    phone.counts(CARDS, len(ids(data_dir)))
    phone.tap(f"{CARDS}:last-child a")
    phone.tap("#not-a-leaf")
    phone.sees("#last-words", "Saved")
    phone.driver.back()
    phone.sees(f"{CARDS}:last-child", "not a leaf (reviewed)")
    top = "return arguments[0].getBoundingClientRect().top"
    assert 0 < phone.run(top, phone.all(CARDS)[-1]) < 600


def test_lists_have_the_leaves_that_match_the_filter(phone):
    phone.visit("/findings")
    phone.counts(CARDS, 60)
    phone.press("Doubts")
    phone.sees("#count", f"{PICTURES} leaves")
    phone.press("This week")
    phone.counts(CARDS, date.fromtimestamp(NOW_S).isoweekday())
    phone.look("doubts")
    phone.press("Doubts")
    phone.press("This week")

    phone.tap("#filter-words")
    phone.select("[name=label]", LABEL)
    phone.select("[name=camera]", CAMERA)
    phone.reload()
    phone.counts(CARDS, PICTURES // 2)
    phone.sees(CARDS, LABEL)
    phone.press("Download")
    assert len(phone.saved("CSV").read_text("utf-8").splitlines()) == 1 + PICTURES // 2
    phone.saved("GPX")
    phone.sees("#list-note", f"0 leaves. Left out, with no position: {PICTURES // 2}.")
    phone.tap("#filter-words")
    for name in ("from", "to"):
        phone.fill(f"[name={name}]", date.fromtimestamp(NOW_S - DAY_S).isoformat())
    phone.counts(CARDS, 1)
    phone.look("filtered")
    phone.press("Report")
    phone.sees("body", "hacked=1")
    assert not phone.run("return document.querySelector('#hacked, script, img[src=x]')")


def test_what_is_new_stays_new_until_it_is_saved(phone):
    def size(button):
        return len(ZipFile(phone.saved(button)).namelist())

    phone.visit("/findings")
    phone.press("Download")
    whole = size("What is new")
    assert size("What is new") == whole
    phone.look("downloads")
    phone.reload()
    phone.press("Download")
    phone.press("It is saved")
    phone.sees("#archive-note", "That is all")
    assert size("What is new") < PICTURES < whole == size("From the start")
