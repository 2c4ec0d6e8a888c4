"""The Flask application: five pages, which are shells that their scripts fill from the API."""

import re

from flask import Blueprint, Flask, Response, jsonify, render_template, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from teascout.core.errors import TeascoutError
from teascout.edge.config import Config
from teascout.edge.link import NoDaemon
from teascout.edge.web import api, downloads, leaves, models, photos
from teascout.edge.web.access import MAX_UPLOAD_BYTES
from teascout.edge.web.guard import guard
from teascout.edge.web.site import Site, site
from teascout.edge.web.words import plain, what_is_wrong
from teascout.log.schema import NOT_A_LEAF
from teascout.survey.reading import NoSuchLeaf

_MAX_JSON_BYTES = 10_000
_CAMERA = re.compile(r"(?!watch:)[a-z]{2,}:", re.IGNORECASE)  # any other source is of files
_STOCK_WORDS = {
    404: "there is no such page",
    405: "this page does not take that kind of request",
    413: "that is too large to send",
}

pages = Blueprint("pages", __name__)


@pages.get("/")
def home() -> str:
    return live() if _has_camera() else walk()


@pages.get("/live")
def live() -> str:
    return render_template("live.html")


@pages.get("/walk")
def walk() -> str:
    return render_template("walk.html", site_id=site().id, sections=photos.walkable_sections())


@pages.get("/findings")
def findings() -> str:
    return render_template("findings.html", site_id=site().id)


@pages.get("/review")
def review() -> str:
    return render_template("review.html", not_a_leaf=NOT_A_LEAF)


@pages.get("/model")
def model() -> str:
    return render_template("model.html")


def create_app(config: Config, token: str | None = None) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = _MAX_JSON_BYTES
    app.extensions["teascout"] = Site(config)
    app.jinja_env.globals["max_bytes"] = MAX_UPLOAD_BYTES
    guard(app, token)
    app.register_blueprint(pages)
    for part in (api, photos, models, leaves, downloads):
        app.register_blueprint(part.routes)
    for kind in (HTTPException, TeascoutError, ValidationError, OSError):
        app.register_error_handler(kind, _refusal)
    return app


def _has_camera() -> bool:
    """By the config if it names sources, and else by whether a daemon runs here."""
    if not (sources := [camera.source for camera in site().config.cameras]):
        return api.running_daemon() is not None
    return any(_CAMERA.match(source) for source in sources)


def _refusal(error: Exception) -> tuple[Response | str, int]:
    """One sentence: as JSON for a program, and as a page for a person."""
    if isinstance(error, HTTPException):
        message, status = str(error.description), error.code or 500
        if message == type(error).description:  # Flask's own, which is for programmers
            message = _STOCK_WORDS.get(status, "the device could not do that; try again")
    elif isinstance(error, ValidationError):
        message, status = what_is_wrong(error), 400
    elif isinstance(error, OSError):
        message, status = f"the device cannot do that: {error.strerror or error}", 500
    else:
        statuses: dict[type, int] = {NoSuchLeaf: 404, NoDaemon: 503}
        message, status = str(error), statuses.get(type(error), 400)
    message = plain(message, site().data_dir)
    if request.accept_mimetypes.best_match(["application/json", "text/html"]) == "text/html":
        return render_template("refusal.html", message=message), status
    return jsonify(error=message), status
