"""The outcome of one check."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from teascout.core.errors import TeascoutError


@dataclass(frozen=True)
class Finding:
    # warning: teascout runs, but slower or with less; skipped: it does not apply here
    state: Literal["ok", "warning", "failed", "skipped"]
    found: str
    fix: str = ""


def guarded(check: Callable[[], Finding]) -> Finding:
    try:
        return check()
    except TeascoutError as error:
        return Finding("failed", str(error))  # these carry their own fix
    except Exception as error:  # a broken native library can raise anything
        found = " ".join(f"{type(error).__name__}: {error}".split())
        return Finding("failed", found, "mend the failures above, or reinstall teascout")
