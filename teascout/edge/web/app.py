"""The Flask application: three pages, which are shells that their scripts fill from the API."""

from flask import Blueprint, Flask, Response, jsonify, render_template, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from teascout.core.errors import TeascoutError
from teascout.core.settings import explained
from teascout.edge.config import Config
from teascout.edge.link import NoDaemon
from teascout.edge.web import api, downloads, leaves
from teascout.edge.web.guard import guard
from teascout.edge.web.site import Site, site
from teascout.log.schema import NOT_A_LEAF
from teascout.survey.reading import NoSuchLeaf

_MAX_JSON_BYTES = 10_000

pages = Blueprint("pages", __name__)


@pages.get("/")
def live() -> str:
    return render_template("live.html")


@pages.get("/findings")
def findings() -> str:
    return render_template("findings.html", site_id=site().id)


@pages.get("/review")
def review() -> str:
    return render_template("review.html", not_a_leaf=NOT_A_LEAF)


def create_app(config: Config, token: str | None = None) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = _MAX_JSON_BYTES
    app.extensions["teascout"] = Site(config)
    guard(app, token)
    for routes in (pages, api.routes, leaves.routes, downloads.routes):
        app.register_blueprint(routes)
    for kind in (HTTPException, TeascoutError, ValidationError, OSError):
        app.register_error_handler(kind, _refusal)
    return app


def _refusal(error: Exception) -> tuple[Response | str, int]:
    """One sentence: as JSON for a program, and as a page for a person."""
    if isinstance(error, HTTPException):
        message, status = str(error.description), error.code or 500
    elif isinstance(error, ValidationError):
        message, status = explained(error), 400
    elif isinstance(error, OSError):
        message, status = f"the device cannot do that: {error.strerror or error}", 500
    else:
        statuses: dict[type, int] = {NoSuchLeaf: 404, NoDaemon: 503}
        message, status = str(error), statuses.get(type(error), 400)
    if request.accept_mimetypes.best_match(["application/json", "text/html"]) == "text/html":
        return render_template("refusal.html", message=message), status
    return jsonify(error=message), status
