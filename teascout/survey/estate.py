"""What the estate tells the report: its cameras' sections, its thresholds and its diary."""

import datetime
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from teascout.core.errors import TeascoutError

MAX_BYTES = 1_000_000


def _share(text: object) -> float:
    """The sign is required, since 0.5 could be a half or half of one percent."""
    match = re.fullmatch(r"(\d+(?:[.,]\d+)?)\s*%", str(text).strip())
    if not match or not 0 < (percent := float(match[1].replace(",", "."))) < 100:
        raise ValueError(f"write {text!r} as a percentage above 0 and under 100, such as 10%")
    return percent / 100


def _date(text: object) -> datetime.date:
    if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", str(text).strip()):
        return datetime.date(*map(int, match.groups()))
    raise ValueError(f"write {text!r} year first, such as 2026-03-01")


Percentage = Annotated[float, BeforeValidator(_share)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value not in ("", "null", "~")}


class Work(_Section):
    date: Annotated[datetime.date, BeforeValidator(_date)]
    work: str  # such as spraying, plucking or pruning
    sections: Annotated[
        tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
    ] = ()  # none means all


class Estate(_Section):
    name: str = ""
    cameras: dict[str, str] = {}  # the section of each camera that has no GPS
    thresholds: dict[str, Percentage] = {}
    false_alarms: Percentage | None = None  # as measured on this estate, in place of the model's
    diary: tuple[Work, ...] = ()

    def check(self, sections: Collection[str], diseases: Collection[str]) -> None:
        """A misspelt name would silently lose a threshold or a date."""
        _require(self.thresholds, diseases, "thresholds")
        _require((name for work in self.diary for name in work.sections), sections, "diary")


class _TextLoader(yaml.BaseLoader):
    """Leaves sections such as 01, 1.10 and NO as they were typed, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(None, None, "a key is given twice", node.start_mark)
        return mapping


def read_estate(path: Path) -> Estate:
    if path.stat().st_size > MAX_BYTES:
        raise TeascoutError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB")
    try:
        return Estate.model_validate(yaml.load(path.read_bytes(), _TextLoader) or {})
    except (yaml.YAMLError, RecursionError) as error:
        problem = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise TeascoutError(f"{path} is not valid UTF-8 YAML: {problem}") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = [f"entry {part + 1}" if isinstance(part, int) else part for part in first["loc"]]
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            known = (Work if len(where) > 1 else Estate).model_fields
            problem = f"no such key; use {', '.join(known)}"
        raise TeascoutError(": ".join([str(path), *where, problem])) from error


def _require(names: Iterable[str], known: Collection[str], key: str) -> None:
    for name in names:
        if name not in known:
            raise TeascoutError(
                f"the estate file has {name!r} under {key}; use one of {', '.join(known)}"
            )
