"""teascout tells a tea estate which leaves are sick, where, with no network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from teascout.core.errors import TeascoutError
    from teascout.core.results import Leaf, Result
    from teascout.inference.scout import Scout

__all__ = ["Leaf", "Result", "Scout", "TeascoutError"]

_HOMES = {
    "Leaf": "core.results",
    "Result": "core.results",
    "Scout": "inference.scout",
    "TeascoutError": "core.errors",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without numpy."""
    if name not in _HOMES:
        raise AttributeError(f"module 'teascout' has no attribute {name!r}")
    return getattr(import_module(f"teascout.{_HOMES[name]}"), name)
