"""Reading a TOML file that a person typed into a pydantic model."""

import sys
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from teascout.core.errors import TeascoutError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_BYTES = 1_000_000

M = TypeVar("M", bound=BaseModel)


class SettingsError(TeascoutError):
    """A file of settings cannot be read or used."""


def read_toml(path: Path, model: type[M]) -> M:
    # Each error is raised from None, because its cause may quote a password.
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise SettingsError(f"{path} is over {MAX_BYTES // 10**6} MB; is it the right file?")
        return model.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise SettingsError(f"{path}: {explained(error)}") from None


def explained(error: ValidationError) -> str:
    """The first fault, and where it is."""
    first = error.errors()[0]
    where = " ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
    what = first["msg"].removeprefix("Value error, ").replace("valid tuple", "list in [ ]")
    what = "no such key belongs here" if first["type"] == "extra_forbidden" else what
    return f"{where}: {what}" if where else what
