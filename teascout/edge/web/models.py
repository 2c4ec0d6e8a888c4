"""The API's models: listing them, learning, installing, rolling back, and taking one away."""

from flask import Blueprint, Response, abort, request, send_file

from teascout.bundle.store import active_id, listing, resolve_model
from teascout.edge.web.access import MAX_UPLOAD_BYTES
from teascout.edge.web.queries import Query, sent
from teascout.edge.web.site import site
from teascout.edge.web.words import plain
from teascout.log.schema import Fields

routes = Blueprint("models", __name__, url_prefix="/api/models")


class _RollbackBody(Query):
    active: str


@routes.get("")
def models() -> Fields:
    here = site()
    return {
        "models": [
            {"standing": standing, "id": model_id, "detail": plain(detail, here.data_dir)}
            for standing, model_id, detail in listing(here.data_dir)
        ],
        "installed": active_id(here.data_dir),
        "pinned": here.config.model is not None,
    }


@routes.get("/job")
def job() -> Fields:
    return {"job": site().jobs.latest}


@routes.post("/learn")
def learn() -> tuple[Fields, int]:
    return {"job": site().jobs.start("learn")}, 202


@routes.post("/install")
def install() -> tuple[Fields, int]:
    request.max_content_length = MAX_UPLOAD_BYTES
    return {"job": site().jobs.start("install", request.stream)}, 202


@routes.post("/rollback")
def rollback() -> tuple[Fields, int]:
    """It names the model, so that a repeated request or a second phone withdraws no other."""
    if sent(_RollbackBody).active != active_id(site().data_dir):
        abort(409, "that model is no longer the active one, so nothing was rolled back")
    return {"job": site().jobs.start("rollback")}, 202


@routes.get("/active.zip")
def active() -> Response:
    with site().workshop() as folder:
        bundle, path = resolve_model(None, site().data_dir), folder / "bundle.zip"
        bundle.save(path)
        response = send_file(path.open("rb"), as_attachment=True, download_name=f"{bundle.id}.zip")
        response.content_length = path.stat().st_size
    return response
