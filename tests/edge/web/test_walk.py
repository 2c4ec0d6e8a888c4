"""A walk from a phone, through the API and in each browser."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest

from teascout.core.errors import LogError
from teascout.core.results import HEALTHY, UNCERTAIN
from teascout.edge.config import Config
from teascout.edge.web import photos as routes
from teascout.edge.web import upload
from teascout.edge.web.app import create_app
from teascout.log.database import open_log
from teascout.log.schema import SECTION
from teascout.media.images import encode_jpeg
from teascout.simulation.row import TeaRow
from teascout.survey.reading import leaf_records
from tests.edge.web.phones import HOST, SMALL_PHONE, serving
from tests.edge.web.units import LABEL, SOURCE, STILL

ANSWERS = "#answers li"


@pytest.fixture
def data_dir(tmp_path, scout, monkeypatch):
    """With no log yet."""
    monkeypatch.setattr(upload, "Scout", lambda *_: scout)
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, row = tmp_path_factory.mktemp("photos"), TeaRow(sick_share=0.75)
    paths = [folder / f"IMG_{number}.jpg" for number in range(4)]
    for number, path in enumerate(paths):
        path.write_bytes(encode_jpeg(row.view(900 * number, 480).image_bgr))
    return paths


def logged(data_dir):
    with open_log(data_dir) as db:
        return sorted(map(tuple, db.execute(f"SELECT source, {SECTION} FROM frames f")))


def send(client, photo, **query):
    query = {"name": photo.name, "section": "East"} | query
    return client.post("/api/walk", data=photo.read_bytes(), query_string=query)


def test_a_photo_is_answered_as_scan_does_and_logged_once(client, data_dir, photos, scout):
    with ThreadPoolExecutor() as pool:
        phones = [client.application.test_client() for _ in range(3)]
        replies = list(pool.map(lambda phone: send(phone, photos[0], name=SOURCE).json, phones))
    assert sorted(reply["logged"]["new"] for reply in replies) == [False, False, True]
    assert logged(data_dir) == [(SOURCE, "East")]
    ids = [record["id"] for record in leaf_records(data_dir)]
    assert ids
    for reply in replies:
        assert reply["leaves"] == scout(photos[0]).record()["leaves"]
        assert [leaf["id"] for leaf in reply["logged"]["leaves"]] == ids
    send(client, photos[0], section=" West ", time_s=0)  # a slip in the section can be mended
    assert logged(data_dir) == [(SOURCE, "West")]
    assert "in West" in client.get("/walk").text


def test_a_phone_whose_clock_was_reset_does_not_date_a_photo(client, data_dir, photos):
    assert send(client, photos[0], time_s=5).status_code == 200
    assert datetime.fromisoformat(next(leaf_records(data_dir))["time"]).year > 2020


def test_the_page_opens_on_the_walk_unless_there_is_a_camera(data_dir):
    for source, title in ((None, "Walk"), (f"watch:{data_dir}", "Walk"), (STILL, "Live")):
        config = Config(data_dir=data_dir).overridden(source=source)
        assert f"<title>{title}" in create_app(config).test_client().get("/").text


def test_two_phones_walk_at_once(new_phone, port, data_dir, photos, tmp_path):
    (broken := tmp_path / "<b id=hacked>.jpg").write_bytes(b"no photo")
    first, second = new_phone(port), new_phone(port, SMALL_PHONE)
    for phone, section in ((first, LABEL), (second, "বাগান 2")):
        phone.visit("/")
        phone.sees("#photos:disabled")
        phone.select("#section", "typed")
        phone.fill("#name", section)
    second.look("walk-start")
    first.choose("#choose", photos[0], broken, photos[1])
    second.choose("#take", photos[2])
    first.counts(ANSWERS, 3)
    first.sees("#answers .refused", broken.name)
    first.sees("#tally", f"{LABEL}: 2 photos logged")
    first.sees("#answers [open] .box")
    first.look("walk")
    second.sees(ANSWERS, "Logged in বাগান 2")
    second.select("#section", "unlogged")
    second.choose("#choose", photos[3])
    second.sees(ANSWERS, "Not logged")
    sections = [LABEL, LABEL, "বাগান 2"]
    assert logged(data_dir) == list(zip([p.name for p in photos], sections, strict=False))
    second.reload()
    second.counts(ANSWERS, 2)
    second.select("#section", f"in {LABEL}")
    first.press("Correct this answer")
    first.until(lambda: "/review?leaf=" in first.driver.current_url)


def test_photos_outlast_a_dropped_connection_a_reload_and_a_lost_reply(
    new_phone, data_dir, photos, monkeypatch
):
    def full_disk(*_, **__):
        raise LogError("the disk is full")

    with serving(create_app(Config(data_dir=data_dir), "w" * 22)) as port:
        phone = new_phone(port, host=HOST)
        phone.visit(f"/?token={'w' * 22}")
        phone.select("#section", "typed")
        phone.fill("#name", "East")
        phone.wifi.drop()
        phone.choose("#choose", *photos[:2])
        phone.sees("#waiting", "2 photos not sent yet. The device does not answer")
        phone.look("walk-dropped")
        with monkeypatch.context() as patch:
            patch.setattr(routes, "log_upload", full_disk)
            phone.wifi.restore()
            phone.reload()
            phone.sees("#waiting", "2 photos not sent yet. The disk is full")
            phone.wifi.lose_replies()
        phone.press("Send now")
        phone.until(lambda: (data_dir / "log.sqlite").exists() and phone.wifi.lost_replies)
        phone.until(lambda: logged(data_dir))
        assert not phone.all(ANSWERS)
        phone.wifi.restore()  # and it goes on by itself
        phone.sees("#tally", "East: 2 photos logged")
        assert logged(data_dir) == [(photo.name, "East") for photo in photos[:2]]

        phone.wifi.drop()
        phone.choose("#choose", photos[2])
        phone.press("Discard them")
        phone.press("Yes")
        phone.counts("#waiting", 0)
        phone.wifi.restore()
        phone.reload()
        phone.counts(ANSWERS, 2)
        assert not phone.all("#waiting")

        phone.wifi.drop()
        phone.choose("#choose", deleted := Path(shutil.copy(photos[3], data_dir.parent)))
        phone.sees("#waiting", "not sent yet")
        deleted.unlink()
        phone.wifi.restore()
        phone.sees("#tally", "East: 3 photos logged")


def test_clean_leaves_behind_a_doubtful_one_do_not_make_a_photo_green(phone, photos, monkeypatch):
    def leaf(side, reason=None):
        return {
            "box": [0, 0, side, side],
            "label": UNCERTAIN if reason else HEALTHY,
            "reason": reason,
        }

    cases = [
        ("healthy", [leaf(300), leaf(50, "unreadable")]),
        ("unsure", [leaf(100), leaf(300, "unreadable")]),
        ("unsure", [leaf(300), leaf(100, "ambiguous")]),
        ("unsure", []),
        ("sick", [leaf(300), leaf(100) | {"label": "looper"}]),
    ]
    answer, leaves = routes._answer, iter(leaves for _, leaves in cases)
    monkeypatch.setattr(routes, "_answer", lambda judged: answer(judged) | {"leaves": next(leaves)})
    phone.visit("/walk")
    phone.select("#section", "unlogged")
    phone.choose("#choose", *photos, photos[0])
    phone.counts(ANSWERS, len(cases))
    styles = [card.get_attribute("class") for card in reversed(phone.all(ANSWERS))]
    assert styles == [style for style, _ in cases]
