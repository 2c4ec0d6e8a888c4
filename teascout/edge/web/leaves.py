"""The API's logged leaves: lists, counts, pictures and single corrections."""

from dataclasses import asdict
from pathlib import Path

from flask import Blueprint, Response, abort, send_file

from teascout.edge.web import review
from teascout.edge.web.queries import LeafQuery, LogQuery, Query, asked, sent
from teascout.edge.web.site import site
from teascout.log.schema import Fields
from teascout.survey import browsing, corrections

routes = Blueprint("leaves", __name__, url_prefix="/api")
routes.register_blueprint(review.routes)


class _PageQuery(LeafQuery):
    after: str | None = None


class _LabelBody(Query):
    label: str


@routes.get("/choices")
def choices() -> Fields:
    return asdict(browsing.choices(site().data_dir, site().outlines, site().estate.cameras))


@routes.get("/leaves")
def leaves() -> Fields:
    query = asked(_PageQuery)
    found = browsing.leaf_page(site().data_dir, query.filter(), query.after, query.limit)
    return {"leaves": found, "next": found[-1]["id"] if len(found) == query.limit else None}


@routes.get("/count")
def count() -> Fields:
    found = browsing.leaf_count(site().data_dir, asked(LogQuery).filter())
    return {"count": min(found, browsing.MAX_COUNTED), "more": found > browsing.MAX_COUNTED}


@routes.get("/leaves/<leaf_id>")
def leaf(leaf_id: str) -> Fields:
    return browsing.leaf(site().data_dir, leaf_id)


@routes.get("/leaves/<leaf_id>/neighbours")
def neighbours(leaf_id: str) -> Fields:
    return {"leaves": browsing.neighbours(site().data_dir, leaf_id)}


@routes.get("/leaves/<leaf_id>/crop.jpg")
def crop(leaf_id: str) -> Response:
    return _picture(browsing.crop_path(site().data_dir, leaf_id))


@routes.get("/leaves/<leaf_id>/frame.jpg")
def frame(leaf_id: str) -> Response:
    return _picture(browsing.frame_path(site().data_dir, leaf_id))


@routes.put("/leaves/<leaf_id>/correction")
def correct(leaf_id: str) -> Fields:
    return corrections.correct(site().data_dir, leaf_id, sent(_LabelBody).label)


@routes.delete("/leaves/<leaf_id>/correction")
def undo(leaf_id: str) -> Fields:
    return corrections.undo(site().data_dir, leaf_id)


def _picture(path: Path | None) -> Response:
    if path is None:
        abort(404, "this picture was not kept")
    response = send_file(path, "image/jpeg")
    response.headers["Cache-Control"] = "private, max-age=86400"  # an id is never used again
    return response
