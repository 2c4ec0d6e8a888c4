"""The API's photos from a phone: judged at once, and on a walk also logged."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from flask import Blueprint, abort, request
from pydantic import AfterValidator, Field

from teascout.bundle.store import check_owner
from teascout.core.errors import ImageError, LogError, TeascoutError
from teascout.core.text import bare, printable, tidy
from teascout.edge.files import log_upload
from teascout.edge.web.access import MAX_UPLOAD_BYTES
from teascout.edge.web.api import is_plausible
from teascout.edge.web.pictures import data_url, for_phone
from teascout.edge.web.queries import Query, asked
from teascout.edge.web.site import site
from teascout.inference.judging import Judged
from teascout.log.schema import Fields
from teascout.survey.browsing import choices
from teascout.survey.sections import OUTSIDE, UNNAMED, natural_order

routes = Blueprint("photos", __name__, url_prefix="/api")


def _section_name(typed: str) -> str:
    if not bare(name := printable(tidy(typed))):
        raise ValueError("the section's name is blank")
    return name


class _ScanQuery(Query):
    name: Annotated[str, Field(max_length=255), AfterValidator(printable)] = "photo"


class _WalkQuery(_ScanQuery):
    section: Annotated[str, Field(max_length=255), AfterValidator(_section_name)] | None = None
    time_s: float | None = None


@routes.post("/scan")
def scan() -> Fields:
    name = asked(_ScanQuery).name
    with _received() as photo:
        return _answer(site().examiner.examine(photo, name)[1])


@routes.post("/walk")
def walk() -> Fields:
    here, query = site(), asked(_WalkQuery)
    time_s = query.time_s if query.time_s and is_plausible(query.time_s) else None
    with _received() as photo:
        check_owner(here.data_dir)
        scout, judged = here.examiner.examine(photo, query.name)
        upload = log_upload(
            here.data_dir, scout, judged, photo, query.name, query.section, time_s=time_s
        )
    logged = {"new": upload.is_new, "section": query.section, "leaves": upload.leaves}
    return _answer(judged) | {"logged": logged}


def walkable_sections() -> list[str]:
    """Those of the estate's files, and those that earlier walks have named."""
    here = site()
    names = {*here.outlines, *here.estate.cameras.values()}
    with suppress(LogError):
        names.update(choices(here.data_dir, here.outlines, here.estate.cameras).sections)
    return sorted(names - {OUTSIDE, UNNAMED}, key=natural_order)


@contextmanager
def _received() -> Iterator[Path]:
    """Only the photo's own faults are a 400, since on any other status its sender tries again."""
    request.max_content_length = MAX_UPLOAD_BYTES
    with site().workshop() as folder:
        photo = folder / "upload"  # the sender's name for it never reaches the disk
        with photo.open("wb") as file:
            shutil.copyfileobj(request.stream, file)
        try:
            yield photo
        except TeascoutError as error:
            abort(400 if isinstance(error, ImageError) else 503, str(error))


def _answer(judged: Judged) -> Fields:
    advice = {"advice": flaw.advice} if (flaw := judged.result.flaw) else {}
    picture = data_url(for_phone(judged.frame.image_bgr))
    return judged.result.record() | advice | {"picture": picture}
