"""The daemon's TOML file. `edge/configs/` holds commented examples."""

import difflib
import re
import zoneinfo
from datetime import time
from pathlib import Path, PosixPath
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from teascout.bundle.manifest import Precision
from teascout.core.data_dir import default_data_dir
from teascout.core.settings import SettingsError, read_toml
from teascout.core.text import printable

EXAMPLES = Path(__file__).parent / "configs"
MAX_NAME = 40  # it leads each SMS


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


def unit_name(given: str) -> str:
    name = " ".join(given.split())
    if not 0 < len(name) <= MAX_NAME or printable(name) != name:
        raise ValueError(f"a name has 1 to {MAX_NAME} characters, none of them a control character")
    return name


def _words(given: object) -> object:
    is_one_line = isinstance(given, list) and re.search(r"\s-\S", str(given[:1]))
    if isinstance(given, str) or is_one_line:
        raise ValueError('no shell splits it, so write it as a list: ["program", "argument"]')
    if isinstance(given, list) and any("\0" in str(word) for word in given):
        raise ValueError("a command cannot hold \\u0000")
    return given


TimeOfDay = Annotated[time, BeforeValidator(_time_of_day)]
_Word = Annotated[str, StringConstraints(strip_whitespace=False)]
Command = Annotated[tuple[_Word, ...], BeforeValidator(_words)]


class _ConfigTable(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, str_strip_whitespace=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("write it as a [heading], with its keys on the lines below")
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key in keys:
                continue
            # A key below the wrong [heading] is the commonest slip in TOML.
            places = [place for place, table in _PLACES.items() if key in table.model_fields]
            if places and key != "cameras":
                raise ValueError(f"'{key}' belongs {' or '.join(places)}")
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

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any) -> Any:
        """TOML reads the Windows path "D:\\new" as D:, a line break and ew, without complaint."""
        if isinstance(value, str) and re.search(r"[\x00-\x1f]", value):
            raise ValueError(
                "it holds a tab or a line break, as \\t or \\n do between double quotes; "
                "write a path with / or between 'single quotes'"
            )
        return value

    @field_validator("*")
    @classmethod
    def _path_of_this_system(cls, value: Any) -> Any:
        """Elsewhere, a Windows path would quietly name a new folder with a backslash in it."""
        if isinstance(value, PosixPath) and re.search(r"\\|^[A-Za-z]:(/|$)", str(value)):
            raise ValueError(f"'{value}' is a Windows path; give this machine's, written with /")
        return value

    def paths(self) -> dict[str, Path]:
        """Those that were given, by their keys."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return {name: value for name, value in given.items() if isinstance(value, Path)}


class Camera(_ConfigTable):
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


class CameraSchedule(_ConfigTable):
    every_minutes: float | None = Field(None, gt=0, le=1440)  # None: no bursts, but continuous
    burst_seconds: float = Field(10, gt=0)
    daylight: tuple[TimeOfDay, TimeOfDay] | None = None
    timezone: Annotated[str, AfterValidator(_known_zone)] | None = None
    suspend_command: Command = ()
    max_fps: float | None = Field(None, ge=0.01)
    hot_celsius: float = Field(80, ge=30, le=120)

    @model_validator(mode="after")
    def _coherent(self) -> "CameraSchedule":
        if self.daylight and not self.timezone:
            raise ValueError('daylight needs the estate\'s timezone, such as "Asia/Kolkata"')
        if self.daylight and self.daylight[0] >= self.daylight[1]:
            raise ValueError('daylight must end after it starts; 6 pm is "18:00"')
        if self.every_minutes and self.burst_seconds >= self.every_minutes * 60:
            raise ValueError("burst_seconds must be shorter than every_minutes")
        return self


class ReportFiles(_ConfigTable):
    """As the options of `teascout report`."""

    sections: Path | None = None
    name_field: str | None = None
    estate: Path | None = None


class Web(ReportFiles):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8080, ge=0, le=65535)  # 0: any that is free


class Alerts(ReportFiles):
    command: Command = Field(min_length=1, repr=False)  # it may hold a password
    timeout_seconds: float = Field(120, gt=0, le=3600)
    settle_seconds: float = Field(10, ge=0, le=86_400)


class Config(_ConfigTable):
    name: Annotated[str, AfterValidator(unit_name)] | None = None  # None: as the log has it
    data_dir: Path = Field(default_factory=default_data_dir)
    model: Path | None = None
    backend: Literal["tensorrt", "openvino", "onnxruntime"] | None = None
    precision: Precision | None = None
    trust_clock: bool = False
    repeat_minutes: float = Field(60, gt=0)
    schedule: CameraSchedule = CameraSchedule.model_construct()
    web: Web | None = None  # None: the daemon serves no page
    alerts: Alerts | None = None  # None: nothing is sent
    cameras: tuple[Camera, ...] = Field((), alias="camera", max_length=16)

    @field_validator("cameras", mode="before")
    @classmethod
    def _lone_camera(cls, given: Any) -> Any:
        return [given] if isinstance(given, dict) else given  # [camera], for [[camera]]

    def overridden(self, source: str | None = None, **options: object) -> "Config":
        """With these options. `source` replaces the cameras, keeping a lone one's name."""
        changes = _given(options)
        if source is not None:
            lone = self.cameras[0] if len(self.cameras) == 1 else Camera.model_construct()
            changes["cameras"] = (lone.model_copy(update={"source": source}),)
        return self.model_copy(update=changes)

    def outbreak_files(self) -> ReportFiles:
        """Those under [alerts], else those under [web], so that the page's report agrees."""
        tables = [table for table in (self.web, self.alerts) if table]
        files = (table.model_dump(include=set(ReportFiles.model_fields)) for table in tables)
        given = {key: value for each in files for key, value in _given(each).items()}
        return ReportFiles.model_validate(given)

    def serving(self, **options: object) -> "Config":
        """With a web page, and these options for it."""
        return self.overridden(
            web=(self.web or Web.model_construct()).model_copy(update=_given(options))
        )


def _given(options: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


_PLACES: dict[str, type[_ConfigTable]] = {
    "at the top, above the first [heading]": Config,
    "under [schedule]": CameraSchedule,
    "under [web]": Web,
    "under [alerts]": Alerts,
    "under [[camera]]": Camera,
}


def load_config(path: Path | None) -> Config:
    """Defaults without a path. The paths that a file gives are relative to it."""
    if path is None:
        return Config.model_validate({})
    config = read_toml(path, Config)

    def placed(section: _ConfigTable) -> dict[str, Any]:
        return {name: _beside(path, given) for name, given in section.paths().items()}

    paths = placed(config)
    if config.model == Path("starter") and not paths["model"].exists():
        del paths["model"]  # as for --model, the bundle inside the package
    config = config.overridden(**paths)
    if alerts := config.alerts:
        program, *words = alerts.command
        if "/" in program:  # else it is looked for on the PATH
            program = str(_beside(path.absolute(), Path(program)))
        changes = placed(alerts) | {"command": (program, *words)}
        config = config.overridden(alerts=alerts.model_copy(update=changes))
    return config.serving(**placed(config.web)) if config.web else config


def _beside(config: Path, given: Path) -> Path:
    try:
        return config.parent / given.expanduser()
    except RuntimeError:
        raise SettingsError(f"{config}: '{given}' names no user's home; give a full path") from None
