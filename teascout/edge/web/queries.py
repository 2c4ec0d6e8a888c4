"""What a request may say. A misspelt name is refused, since it would silently filter nothing."""

from datetime import datetime
from typing import Annotated, TypeVar

from flask import request
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from teascout.core.results import Doubt
from teascout.edge.web.site import site
from teascout.survey.filters import ALL_TIME, Filter, Period

M = TypeVar("M", bound=BaseModel)


def _plausible(time: datetime) -> datetime:
    if not 1971 <= time.year < 2200:
        raise ValueError(f"the year {time.year} is out of range")
    return time


def _split(text: str) -> list[str]:
    return text.split(",")


Time = Annotated[datetime, AfterValidator(_plausible)]
Ids = Annotated[tuple[str, ...], BeforeValidator(_split)]
Token = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]  # a name that the sender makes up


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
    reason: Annotated[tuple[Doubt, ...], BeforeValidator(_split)] = ()
    camera: str | None = None
    section: str | None = None
    reviewed: bool = False

    def filter(self) -> Filter:
        return Filter(
            period=self.period(),
            label=self.label,
            camera=self.camera,
            section=self.section,
            outlines=site().outlines,
            cameras=site().estate.cameras,
            reviewed=self.reviewed,
            reasons=self.reason,
        )


class LeafQuery(LogQuery):
    limit: int = Field(60, ge=1, le=500)


def asked(model: type[M]) -> M:
    """The query string. An empty value is none, as a form sends it."""
    return model.model_validate({name: value for name, value in request.args.items() if value})


def sent(model: type[M]) -> M:
    """The JSON body."""
    return model.model_validate_json(request.get_data())
