"""The API's review: the queue, and each reviewer's answers."""

from dataclasses import asdict

from flask import Blueprint
from pydantic import Field

from teascout.core.class_names import display_name, signs
from teascout.core.results import DAMAGED
from teascout.edge.web.queries import Ids, LeafQuery, Query, Token, asked, sent
from teascout.edge.web.site import site
from teascout.log.schema import Fields
from teascout.survey import answers
from teascout.survey.queue import review_queue
from teascout.survey.wanted import examples_wanted

routes = Blueprint("review", __name__)

MAX_ANSWERED = 50  # leaves at once


class _QueueQuery(LeafQuery):
    skip: Ids = ()
    like: str | None = None
    reviewer: Token | None = None


class _Reviewer(Query):
    reviewer: Token


class _AnswerName(_Reviewer):
    id: Token


class _Seen(Query):
    id: str
    corrected: str | None = None
    missed: tuple[float, float, float, float] | None = None


class _AnswerBody(Query):
    label: str
    leaves: list[_Seen] = Field(min_length=1, max_length=MAX_ANSWERED)


@routes.get("/queue")
def queue() -> Fields:
    query = asked(_QueueQuery)
    wish = query.filter(), query.limit, query.skip, query.like
    if query.reviewer:
        return asdict(site().desk.lend(query.reviewer, *wish))
    return {"leaves": review_queue(site().data_dir, *wish)}


@routes.get("/answer")
def last() -> Fields:
    answer = answers.last_answer(site().data_dir, asked(_Reviewer).reviewer)
    return {"last": answer and asdict(answer), "classes": _classes()}


@routes.put("/answer")
def give() -> Fields:
    name, body = asked(_AnswerName), sent(_AnswerBody)
    seen = [answers.Seen(**dict(leaf)) for leaf in body.leaves]
    outcome = answers.give(site().data_dir, name.reviewer, name.id, body.label, seen)
    return asdict(outcome) | {"classes": _classes()}


@routes.delete("/answer")
def take_back() -> Fields:
    name = asked(_AnswerName)
    outcome = answers.take_back(site().data_dir, name.reviewer, name.id)
    return asdict(outcome) | {"classes": _classes()}


def _classes() -> list[Fields]:
    """A person can see damage and not know its cause, whichever model logged the leaf."""
    classes = {one["label"]: one for one in examples_wanted(site().data_dir)}
    classes.setdefault(DAMAGED, {"label": DAMAGED, "examples": 0, "wanted": 0})
    return [
        one | {"name": display_name(label), "signs": signs(label)} for label, one in classes.items()
    ]
