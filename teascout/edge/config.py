"""The daemon's TOML file. `edge/configs/` holds commented examples."""

import difflib
import zoneinfo
from datetime import time
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from teascout.core.manifest import Precision
from teascout.core.settings import read_toml

EXAMPLES = Path(__file__).parent / "configs"
SERVICE_DATA_DIR = Path("/var/lib/teascout")


def default_data_dir() -> Path:
    """The service's, on a device that has one; else this user's."""
    return (
        SERVICE_DATA_DIR if SERVICE_DATA_DIR.is_dir() else platformdirs.user_data_path("teascout")
    )


def _nearest(word: object, choices: list[str]) -> str:
    by_lower = {choice.lower(): choice for choice in choices}
    return by_lower[difflib.get_close_matches(str(word).lower(), by_lower, 1, 0)[0]]


def _known_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        nearest = _nearest(name, sorted(zoneinfo.available_timezones()))
        raise ValueError(f"no time zone is named '{name}'; did you mean '{nearest}'?") from None
    return name


def _time_of_day(value: object) -> time:
    try:
        parsed = time.fromisoformat(str(value).zfill(5)) if ":" in str(value) else None
    except ValueError:
        parsed = None
    if parsed is None or parsed.tzinfo:
        raise ValueError(f'\'{value}\' is not a time of day; write it like "06:00" or "18:30"')
    return parsed


TimeOfDay = Annotated[time, BeforeValidator(_time_of_day)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key in keys:
                continue
            # A key below the wrong [heading] is the commonest slip in TOML.
            for place, section in _PLACES.items():
                if key in section.model_fields and key != "cameras":
                    raise ValueError(f"'{key}' belongs {place}")
            raise ValueError(f"unknown key '{key}'; did you mean '{_nearest(key, keys)}'?")
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _known_choice(cls, value: Any, info: Any) -> Any:
        kinds = get_args(cls.model_fields[info.field_name].annotation)
        choices = [choice for kind in kinds for choice in get_args(kind) if isinstance(choice, str)]
        if choices and value is not None and value not in choices:
            raise ValueError(f"'{value}' is no choice; did you mean '{_nearest(value, choices)}'?")
        return value


class Camera(_Section):
    source: str = Field(min_length=1, repr=False)  # it may hold a password
    name: str | None = Field(None, min_length=1)
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    position: str | None = None  # "gpsd" or "mavlink:LINK"
    height_m: float | None = Field(None, gt=0)  # above the canopy
    focal_35mm: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _one_position(self) -> "Camera":
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("give both latitude and longitude, or neither")
        if self.position and self.latitude is not None:
            raise ValueError("give either position, or latitude and longitude")
        return self


class Schedule(_Section):
    every_minutes: float | None = Field(None, gt=0, le=1440)  # None: no bursts, but continuous
    burst_seconds: float = Field(10, gt=0)
    daylight: tuple[TimeOfDay, TimeOfDay] | None = None
    timezone: Annotated[str, AfterValidator(_known_zone)] | None = None
    suspend_command: tuple[str, ...] = ()
    max_fps: float | None = Field(None, ge=0.01)
    hot_celsius: float = Field(80, ge=30, le=120)

    @model_validator(mode="after")
    def _coherent(self) -> "Schedule":
        if self.daylight and not self.timezone:
            raise ValueError('daylight needs the estate\'s timezone, such as "Asia/Kolkata"')
        if self.daylight and self.daylight[0] >= self.daylight[1]:
            raise ValueError('daylight must end after it starts; 6 pm is "18:00"')
        if self.every_minutes and self.burst_seconds >= self.every_minutes * 60:
            raise ValueError("burst_seconds must be shorter than every_minutes")
        return self


class Config(_Section):
    data_dir: Path = Field(default_factory=default_data_dir)
    model: Path | None = None
    backend: Literal["tensorrt", "openvino", "onnxruntime"] | None = None
    precision: Precision | None = None
    trust_clock: bool = False
    repeat_minutes: float = Field(60, gt=0)
    schedule: Schedule = Schedule.model_construct()
    cameras: tuple[Camera, ...] = Field((), alias="camera", max_length=16)

    @field_validator("cameras", mode="before")
    @classmethod
    def _lone_camera(cls, given: Any) -> Any:
        return [given] if isinstance(given, dict) else given  # [camera], for [[camera]]

    def overridden(self, source: str | None = None, **options: object) -> "Config":
        """With these options. `source` replaces the cameras, keeping a lone one's name."""
        changes = {name: value for name, value in options.items() if value is not None}
        if source is not None:
            lone = self.cameras[0] if len(self.cameras) == 1 else Camera.model_construct()
            changes["cameras"] = (lone.model_copy(update={"source": source}),)
        return self.model_copy(update=changes)


_PLACES: dict[str, type[_Section]] = {
    "at the top, above the first [heading]": Config,
    "under [schedule]": Schedule,
    "under [[camera]]": Camera,
}


def load_config(path: Path | None) -> Config:
    """Defaults without a path. `data_dir` and `model` are relative to the file."""
    if path is None:
        return Config.model_validate({})
    config = read_toml(path, Config)
    written = {
        name: getattr(config, name) for name in config.model_fields_set & {"data_dir", "model"}
    }
    return config.overridden(**{name: path.parent / p.expanduser() for name, p in written.items()})
