"""Review, in each browser."""

from dataclasses import replace
from urllib.parse import urlencode

from teascout.edge.config import Config
from teascout.edge.web.app import create_app
from teascout.survey.reading import leaf_records
from tests.edge.web.phones import serving
from tests.edge.web.units import CAMERA, LABEL, SOURCE
from tests.log.logs import TWO_STEP, ids, shot, write


def test_review(phone, data_dir):
    def corrected():
        return {r["id"]: r["corrected"] for r in leaf_records(data_dir) if "corrected" in r}

    def shown():
        phone.find("#confirm:enabled")
        return phone.find("#leaf").get_attribute("data-id")

    phone.visit("/review?" + urlencode({"camera": CAMERA, "label": "uncertain"}))
    phone.sees("#origin", SOURCE)
    expected = {shown(): "red_spider"}
    phone.look("review")
    phone.run("arguments[0].click(); arguments[0].click()", phone.find("#confirm"))
    expected[shown()] = LABEL
    phone.press(LABEL)
    passed = shown()
    phone.press("Skip")
    expected[shown()] = "not a leaf"
    phone.press("Not a leaf")
    expected[shown()] = name = "<i id=hacked> ঝলসা"
    phone.press("New disease")
    phone.fill("#name", name)
    phone.look("naming")
    phone.press("Save")
    phone.sees("#labels", name)
    assert corrected() == expected
    assert passed not in expected
    for leaf_id in reversed(expected):
        phone.press("Undo")
        assert shown() == leaf_id
    assert corrected() == {}
    phone.visit("/findings?label=healthy")
    phone.tap("#leaves a")
    phone.sees("#verdict", "says healthy")
    phone.press("Whole picture")
    phone.sees("#frame .box")
    phone.look("frame")


def test_damage_can_be_named_and_an_unread_leaf_has_no_guess(new_phone, tmp_path):
    entry = shot(0, "damaged", "unreadable", "leaf_spot", "healthy", model=TWO_STEP)
    leaves = list(entry.result.leaves)
    leaves[1] = replace(leaves[1], guess="uncertain", confidence=0, votes={})
    write(tmp_path, [replace(entry, result=replace(entry.result, leaves=tuple(leaves)))])
    with serving(create_app(Config(data_dir=tmp_path))) as port:
        phone = new_phone(port)
        phone.visit("/findings")
        phone.counts("#leaves a.damaged", 1)
        phone.visit(f"/review?leaf={ids(tmp_path)[1]}")
        phone.sees("#verdict", "cannot read this leaf")
        assert not phone.all("#confirm")
        phone.press("damaged")
        phone.sees("#verdict", "Can you name the cause?")
        phone.find("#confirm:enabled")
        phone.look("damaged-review")
    assert list(leaf_records(tmp_path))[1]["corrected"] == "damaged"
