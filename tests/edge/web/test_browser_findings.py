"""Findings, in each browser."""

from datetime import date
from zipfile import ZipFile

from teascout.survey.reading import leaf_records
from tests.edge.web.units import CAMERA, DAY_S, LABEL, NOW_S, PICTURES


def test_findings(phone, data_dir):
    cards = "#leaves li"
    phone.visit("/findings")
    phone.counts(cards, 60)
    phone.look("findings")
    phone.press("Older leaves")
    phone.counts(cards, len(list(leaf_records(data_dir))))

    phone.tap("#filter-words")
    phone.select("[name=label]", LABEL)
    phone.counts(cards, PICTURES)
    phone.sees(cards, LABEL)
    phone.select("[name=camera]", CAMERA)
    phone.counts(cards, PICTURES // 2)
    phone.reload()
    phone.counts(cards, PICTURES // 2)
    phone.tap("#filter-words")
    for name in ("from", "to"):
        phone.fill(f"[name={name}]", date.fromtimestamp(NOW_S - DAY_S).isoformat())
    phone.counts(cards, 1)
    phone.look("filtered")

    phone.press("Download")
    assert len(phone.saved("CSV").read_text("utf-8").splitlines()) == 2
    buttons = ("What is new", "What is new", "From the start")
    sizes = [len(ZipFile(phone.saved(button)).namelist()) for button in buttons]
    assert sizes[1] < PICTURES < sizes[0] == sizes[2]
    phone.sees("#archive-note", "That is all")
    phone.look("downloads")
    phone.press("Report")
    phone.sees("body", LABEL)
    assert not phone.run("return document.querySelector('#hacked, script, img[src=x]')")
