"""Review, in each browser."""

from dataclasses import replace

from selenium.webdriver import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder

from teascout.edge.config import Config
from teascout.edge.web.app import create_app
from teascout.survey.browsing import frame_path, leaf
from tests.edge.web.phones import HOST, SMALL_PHONE, serving
from tests.edge.web.units import LABEL, SOURCE
from tests.log.logs import TWO_STEP, corrected, ids, shot, write

CONFIRM = "#answers .primary"
NAME = "<i id=hacked> ใบจุดดำ"


def shown(phone):
    phone.find("#other:enabled")
    return phone.find("#leaf").get_attribute("data-id")


def name(phone, label):
    """Returns the leaf that was on show."""
    before = shown(phone)
    phone.tap(f"#labels [value={label}]")
    return before


def opened(phone, query=""):
    phone.visit(f"/review{query}")
    return shown(phone)


def test_answers_are_undone_in_turn_even_after_a_reload(new_phone, port, data_dir):
    phone = new_phone(port, SMALL_PHONE)
    expected = {opened(phone, "?label=uncertain"): "red_spider"}
    phone.sees("#origin", SOURCE)
    phone.sees("#answers", LABEL)
    phone.look("review")
    stage, answers, bar = (phone.find(css).rect for css in ("#stage", "#answers", "nav"))
    assert stage["height"] > 270 and answers["y"] + answers["height"] <= bar["y"]
    phone.run("arguments[0].click(); arguments[0].click()", phone.find(CONFIRM))
    passed = shown(phone)
    phone.sees(CONFIRM, "11 more")
    phone.press("Skip")
    expected[shown(phone)] = "not a leaf"
    phone.press("Not a leaf")
    assert shown(phone) != passed
    assert corrected(data_dir) == expected
    phone.reload()
    phone.sees("#last-words", "not a leaf")
    for leaf_id in reversed(expected):
        phone.press("Undo")
        assert shown(phone) == leaf_id
    assert corrected(data_dir) == {}
    assert phone.all("#undo:disabled")


def test_two_phones_share_the_work_and_neither_undoes_the_other(phone, new_phone, port, data_dir):
    other = new_phone(port)
    first, second = opened(phone), opened(other)
    assert first != second
    opened(other, f"?leaf={first}")
    name(phone, "healthy")
    phone.sees("#last-words", "Saved")
    name(other, "red_spider")
    other.sees("#last-words", "Another phone has just called this leaf healthy")
    assert (shown(other), corrected(data_dir)) == (first, {first: "healthy"})
    other.look("disputed")
    name(other, "red_spider")
    other.sees("#last-words", "Saved")
    phone.press("Undo")
    phone.sees("#verdict", "Reviewed as red spider")
    assert corrected(data_dir) == {first: "red_spider"}


def test_a_bad_connection_loses_no_answer_and_doubles_none(new_phone, port, data_dir):
    phone = new_phone(port)
    opened(phone)
    kept = {name(phone, "healthy"): "healthy"}
    named = shown(phone)
    with phone.hurried():
        phone.wifi.hang()
        phone.press("New or other")
        phone.fill("#name", NAME)
        phone.look("naming")
        phone.press("Save")
        phone.sees("#fault", "does not answer")
        assert shown(phone) == named
        assert phone.run("return document.querySelector('#name').value") == NAME
        phone.look("unsaved")
    phone.wifi.lose_replies()
    phone.press("Try again")
    phone.until(lambda: phone.wifi.lost_replies and phone.all("#retry"))
    phone.wifi.restore()
    phone.press("Try again")
    phone.sees("#answers", NAME)
    assert corrected(data_dir) == kept | {named: NAME}

    phone.wifi.lose_replies()
    phone.press("Undo")
    phone.sees("#fault", "does not answer")
    phone.wifi.restore()
    phone.press("Undo")
    phone.sees("#last-words", "Undone")
    assert (shown(phone), corrected(data_dir)) == (named, kept)

    with phone.hurried():
        phone.wifi.lose_replies()
        name(phone, "red_spider")
        phone.press("Undo")
        shown(phone)
    phone.wifi.restore()
    name(phone, "red_spider")
    phone.sees("#last-words", "Saved as red spider")
    assert corrected(data_dir) == kept | {named: "red_spider"}
    phone.press("Undo")
    phone.sees("#last-words", "Undone")
    shown(phone)

    with phone.hurried():
        phone.wifi.drop()
        phone.press("Skip")
        phone.sees("#blank", "has not arrived")
    assert phone.all("#other:disabled") and "not kept" not in phone.text("main")
    phone.wifi.restore()
    phone.press("Try again")
    assert shown(phone) != named


def test_a_screenful_is_one_answer(phone, data_dir):
    opened(phone, "?label=healthy")
    phone.press("Similar leaves")
    phone.find("#screenful button")
    shown(phone)
    tiles = [tile.get_attribute("data-id") for tile in phone.all("#screenful button")]
    assert phone.run("return scrollY") == 0
    phone.tap(f"#screenful [data-id='{tiles[1]}']")
    phone.look("screenful")
    phone.tap(CONFIRM)
    phone.sees("#last-words", f"Saved {len(tiles) - 1} leaves")
    assert len(tiles) > 3
    assert corrected(data_dir) == dict.fromkeys({*tiles} - {tiles[1]}, "healthy")
    phone.press("Undo")
    phone.sees("#last-words", "Undone")
    assert corrected(data_dir) == {}


def pinch(phone, node):
    actions = ActionBuilder(phone.driver)
    for side in (-1, 1):
        finger = actions.add_pointer_input("touch", f"finger {side}")
        finger.create_pointer_move(0, 20 * side, 0, node)
        finger.create_pointer_down(button=0)
        finger.create_pointer_move(50, 45 * side, 0, node)
        finger.create_pointer_up(0)
    actions.perform()


def test_any_leaf_in_the_picture_can_be_zoomed_and_named(new_phone, tmp_path):
    entry = shot(0, "damaged", "unreadable", model=TWO_STEP)
    damaged, unread = entry.result.leaves
    leaves = damaged, replace(unread, guess="uncertain", confidence=0, votes={})
    write(tmp_path, [replace(entry, result=replace(entry.result, leaves=leaves))])
    first, second = ids(tmp_path)
    with serving(create_app(Config(data_dir=tmp_path), "t" * 22)) as port:
        phone = new_phone(port, host=HOST)
        opened(phone, f"?token={'t' * 22}")
        widths = [phone.find(".chosen").rect["width"]]
        for enlarge in (lambda: pinch(phone, phone.find("#stage")), lambda: phone.press("Zoom")):
            enlarge()
            phone.until(lambda: phone.find(".chosen").rect["width"] > 1.5 * widths[-1])
            widths.append(phone.find(".chosen").rect["width"])
        phone.press("This leaf")
        phone.press("Whole photo")
        phone.tap(f".box[data-id='{second}']")
        phone.sees("#verdict", "cannot read this leaf")
        assert not phone.all(CONFIRM)
        assert (name(phone, "damaged"), shown(phone)) == (second, first)

        phone.press("Whole photo")
        phone.find("#sheet").click()
        shown(phone)
        ActionChains(phone.driver, 20).drag_and_drop_by_offset(
            phone.find("#corner"), 60, 0
        ).perform()
        phone.look("missed")
        name(phone, "leaf_spot")
        phone.sees("#last-words", "Saved as leaf spot")
        (added,) = {*ids(tmp_path)} - {first, second}
        assert corrected(tmp_path) == {second: "damaged", added: "leaf_spot"}
        x1, y1, x2, y2 = leaf(tmp_path, added)["box"]
        assert y1 < 320 < y2 and x2 - x1 > y2 - y1 + 80

        frame_path(tmp_path, first).unlink()
        phone = new_phone(port, host=HOST)
        phone.visit(f"/review?token={'t' * 22}")
        opened(phone, f"?leaf={second}")
        assert "crop.jpg" in phone.find("#sheet img").get_attribute("src")
        phone.press("New or other")
        phone.press("Remove this leaf's review")
        phone.until(lambda: second not in corrected(tmp_path))
