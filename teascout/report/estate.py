"""What the estate tells the report: its cameras' sections, its thresholds and its diary."""

import datetime
import re
from collections.abc import Collection, Iterable
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from teascout.core.errors import TeascoutError
from teascout.core.text import printable, tidy
from teascout.log.labels import Labels
from teascout.survey.section_names import WITHIN, known_as

_SPRAYING = re.compile("spray|icide", re.IGNORECASE)  # also "acaricide" and "fungicide"
_OTHER_WORK = re.compile("manur|fertili|lim(e(?!.?sul)|ing)|mulch|pluck|prun", re.IGNORECASE)


def _share(text: object) -> float:
    """The sign is required, since 0.5 could be a half or half of one percent."""
    match = re.fullmatch(r"(\d+(?:[.,]\d+)?)\s*%", str(text).strip())
    if not match or not 0 < (percent := float(match[1].replace(",", "."))) < 100:
        raise ValueError(f'write {text!r} as a percentage above 0 and under 100, such as "10%"')
    return percent / 100


def _date(text: object) -> datetime.date:
    if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", str(text).strip()):
        return datetime.date(*map(int, match.groups()))
    raise ValueError(f"write {text!r} year first, such as 2026-03-01")


def _listed(given: object) -> object:
    return given if isinstance(given, list | tuple) else [given]


Name = Annotated[str, AfterValidator(tidy), AfterValidator(printable)]
Percentage = Annotated[float, BeforeValidator(_share)]


class _EstateTable(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True
    )


class Work(_EstateTable):
    date: Annotated[datetime.date, BeforeValidator(_date)]
    work: Name  # such as spraying, plucking or pruning
    sections: Annotated[tuple[Name, ...], BeforeValidator(_listed)] = ()  # none means all
    product: Name = ""

    @property
    def is_spray(self) -> bool:
        return bool(
            _SPRAYING.search(self.work) or (self.product and not _OTHER_WORK.search(self.work))
        )


class Estate(_EstateTable):
    name: Name = ""
    cameras: dict[Name, Name] = {}  # the section of each camera that has no GPS
    thresholds: dict[str, Percentage] = {}
    false_alarms: Percentage | None = None  # as measured on this estate, in place of the model's
    diary: Annotated[tuple[Work, ...], BeforeValidator(_listed)] = ()

    def with_diary(self, more: tuple[Work, ...]) -> "Estate":
        return self.model_copy(update={"diary": self.diary + more})

    def applied_to(
        self, sections: Collection[str], labels: Labels, flags: Collection[str]
    ) -> "Estate":
        """Spelt as the log's labels and the sections are. A misspelt name would lose an entry.

        Where a model has renamed a class, a threshold for either name holds for both.
        """
        given = {labels.spelt(name): share for name, share in self.thresholds.items()}
        if len(given) < len(self.thresholds):
            raise TeascoutError("the estate has one class twice under thresholds; keep one")
        healthy = {model.healthy for model in labels.models.values()}
        flags = dict.fromkeys([*flags, *(name for name in labels.known if name not in healthy)])
        pairs = [pair for model in labels.models.values() for pair in model.aliases.items()]
        pairs = [(a, b) for pair in pairs for a, b in (pair, pair[::-1]) if b in flags]
        renamed = {name for name, _ in pairs}
        _require((name for name in given if name not in renamed), flags, "thresholds")
        diary = tuple(
            work.model_copy(update={"sections": tuple(_among(n, sections) for n in work.sections)})
            for work in self.diary
        )
        _require((name for work in diary for name in work.sections), sections, "diary")
        cameras = {camera: known_as(name, sections) for camera, name in self.cameras.items()}
        shares = {other: given[name] for name, other in pairs if name in given} | given
        thresholds = {name: share for name, share in shares.items() if name in flags}
        return self.model_copy(
            update={"thresholds": thresholds, "diary": diary, "cameras": cameras}
        )

    def doubts(self, drawn: Collection[str], logged_cameras: Collection[str]) -> list[str]:
        """Names under `cameras` that may be slips, or may only be ahead of the map or the log."""
        used = {known_as(name, self.cameras) for name in logged_cameras}
        return [
            f"The estate file names a camera {camera!r}, of which the log has no record."
            for camera in self.cameras
            if camera not in used
        ] + [
            f"The estate file puts the camera {camera!r} in {name!r}, which is not on the map."
            for camera, name in self.cameras.items()
            if drawn and known_as(name, drawn) not in drawn
        ]


def _among(name: str, sections: Collection[str]) -> str:
    """A section's name has its division only where another division has the same name."""
    spellings = (known_as(each, sections) for each in (name, name.rpartition(WITHIN)[2]))
    return next((each for each in spellings if each in sections), name)


def _require(names: Iterable[str], known: Collection[str], key: str) -> None:
    for name in names:
        if name not in known:
            raise TeascoutError(
                f"the estate has {name!r} under {key}; use one of {', '.join(known)}"
            )
