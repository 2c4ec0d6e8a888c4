"""What a request may say. A misspelt name is refused, since it would silently filter nothing."""

from datetime import datetime
from typing import Annotated, TypeVar

from flask import request
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from teascout.edge.web.site import site
from teascout.survey.browsing import Filter
from teascout.survey.reading import ALL_TIME, Period

M = TypeVar("M", bound=BaseModel)


def _plausible(time: datetime) -> datetime:
    if not 1971 <= time.year < 2200:
        raise ValueError(f"the year {time.year} is out of range")
    return time


Time = Annotated[datetime, AfterValidator(_plausible)]


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class PeriodQuery(Query):
    since: Time | None = None
    until: Time | None = None

    def period(self) -> Period:
        return Period(
            self.since.timestamp() if self.since else ALL_TIME.since_s,
            self.until.timestamp() if self.until else ALL_TIME.until_s,
        )


class LogQuery(PeriodQuery):
    label: str | None = None


class LeafQuery(LogQuery):
    camera: str | None = None
    section: str | None = None
    reviewed: bool = False
    limit: int = Field(60, ge=1, le=500)

    def filter(self) -> Filter:
        return Filter(
            period=self.period(),
            label=self.label,
            camera=self.camera,
            section=self.section,
            outlines=site().outlines,
            cameras=site().estate.cameras,
            reviewed=self.reviewed,
        )


def asked(model: type[M]) -> M:
    """The query string. An empty value is none, as a form sends it."""
    return model.model_validate({name: value for name, value in request.args.items() if value})


def sent(model: type[M]) -> M:
    """The JSON body."""
    return model.model_validate_json(request.get_data())
