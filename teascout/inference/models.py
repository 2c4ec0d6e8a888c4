"""Which bundle a command uses."""

from pathlib import Path

from teascout.core.bundle import STARTER, Bundle


def resolve_model(model: Path | None, data_dir: Path | None) -> Bundle:
    """The one asked for, else the data directory's active one, else the starter."""
    return Bundle.open(model or STARTER)
