"""What every screen shares: who gets in, and what a broken connection looks like."""

from werkzeug.wrappers import Response

from teascout.edge.config import Config
from teascout.edge.web.app import create_app
from teascout.survey.reading import leaf_records
from tests.edge.web.phones import HOST, serving


def test_another_sites_page_can_read_and_change_nothing(new_phone, port, data_dir):
    leaf = next(leaf_records(data_dir))["id"]
    tries = """const [api, leaf] = arguments;
        const worked = (promise) => promise.then(() => true, () => false);
        const put = {method: "PUT", body: '{"label": "healthy"}'};
        return Promise.all([
            fetch(`${api}/leaves`),
            fetch(`${api}/leaves/${leaf}/correction`, put),
            Object.assign(new Image(), {src: `${api}/leaves/${leaf}/crop.jpg`}).decode(),
        ].map(worked))"""
    with serving(Response("<p>", mimetype="text/html")) as other_port:
        phone = new_phone(other_port)  # the nearest that another site gets
        phone.visit("/")
        assert phone.run(tries, f"http://127.0.0.1:{port}/api", leaf) == [False] * 3
    assert not any("corrected" in record for record in leaf_records(data_dir))
    rebound = new_phone(port, host=HOST)
    rebound.visit("/findings")
    rebound.sees("main", "only as localhost")


def test_the_codes_link_lets_a_phone_in_over_plain_http(new_phone, data_dir):
    with serving(create_app(Config(data_dir=data_dir), "t" * 22)) as port:
        phone = new_phone(port, host=HOST)
        phone.visit("/findings")
        phone.sees("main", "scan the device's QR code")
        phone.visit(f"/findings?token={'t' * 22}")
        phone.sees("#leaves li")
        assert "token" not in phone.driver.current_url
        assert phone.run("return [document.cookie, isSecureContext]") == ["", False]
        phone.press("Report")
        phone.tap(".back")  # from a sandbox, which counts as another site
        phone.sees("#leaves li")


def test_a_request_that_gets_no_answer_ends_in_plain_words_and_can_be_tried_again(phone):
    phone.visit("/findings")
    phone.counts("#leaves li", 60)
    phone.wifi.hang()
    with phone.hurried():
        phone.press("Older leaves")
        phone.sees("#fault", "The device does not answer")
    phone.look("no-answer")
    phone.wifi.restore()
    phone.press("Try again")
    phone.until(lambda: len(phone.all("#leaves li")) > 60)
    assert not phone.all("#fault")
