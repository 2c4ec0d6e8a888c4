"""The models installed in a data directory, and which of them a command uses.

`models/` holds a zip a bundle and `state.json`. Replacing that one file is the whole switch.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from teascout.core.bundle import STARTER, Bundle
from teascout.core.errors import BundleError, TeascoutError
from teascout.core.files import write_atomically
from teascout.core.progress import say

KEPT = 5  # installed models, and notes of withdrawn ones


class Withdrawal(BaseModel):
    model_config = ConfigDict(defer_build=True)

    id: str
    reason: str


class State(BaseModel):
    model_config = ConfigDict(defer_build=True)

    installed: list[str] = []  # oldest first; the last is active
    withdrawn: list[Withdrawal] = []  # rolled back; oldest first

    @property
    def active(self) -> str | None:
        return self.installed[-1] if self.installed else None


def read_state(data_dir: Path) -> State:
    file = _state_file(data_dir)
    try:
        return State.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return State()
    except ValueError:
        # Bundles are written in the order of their install, and withdrawn ones are deleted.
        return State(installed=_stored_ids(data_dir))


def active_id(data_dir: Path) -> str | None:
    """The `Bundle.id` of the active model; None for the starter. Cheap enough to poll."""
    return read_state(data_dir).active


def resolve_model(model: Path | None, data_dir: Path | None) -> Bundle:
    """The one asked for, else the data directory's newest sound one, else the starter."""
    if model is None and data_dir is not None:
        for model_id in reversed(read_state(data_dir).installed):
            try:
                return Bundle.open(stored_path(data_dir, model_id))
            except BundleError as error:
                say(f"using the model before {model_id}: {error}")
    return Bundle.open(model or STARTER)


def listing(data_dir: Path) -> list[tuple[str, str, str]]:
    """Standing, id and detail of each model, in the order of rollbacks; then the withdrawn."""
    state = read_state(data_dir)
    places = [(i, stored_path(data_dir, i)) for i in reversed(state.installed)]
    rows: list[tuple[str, str, str]] = []
    for model_id, path in [*places, ("starter", STARTER)]:
        try:
            bundle = Bundle.open(path)
        except BundleError as error:
            rows.append(("damaged", model_id, str(error)))
            continue
        standing = "earlier" if any(row[0] == "active" for row in rows) else "active"
        detail = f"{'/'.join(bundle.manifest.precisions)}: {', '.join(bundle.manifest.classes)}"
        rows.append((standing, bundle.id, detail))
    return rows + [("rolled back", note.id, note.reason) for note in reversed(state.withdrawn)]


def activate(data_dir: Path, bundle: Bundle) -> None:
    """Store a bundle and switch to it. `install` proves it first."""
    with _changing(data_dir) as state:
        write_atomically(stored_path(data_dir, bundle.id), bundle.zipped())
        state.installed = [*(i for i in state.installed if i != bundle.id), bundle.id][-KEPT:]
        state.withdrawn = [note for note in state.withdrawn if note.id != bundle.id]


def roll_back(data_dir: Path, reason: str, failed: str | None = None) -> str | None:
    """Withdraw the active model, and return the id of the one now active.

    With `failed`, act only while that model is the active one: another may just have come in.
    """
    if active_id(data_dir) is None:
        raise TeascoutError(f"no model is installed in {data_dir}; the starter is in use")
    with _changing(data_dir) as state:
        if state.installed and failed in (None, state.active):
            note = Withdrawal(id=state.installed.pop(), reason=reason)
            state.withdrawn = [*state.withdrawn, note][-KEPT:]
    return state.active


def stored_path(data_dir: Path, model_id: str) -> Path:
    """Named by a hash, since an id holds whatever name its maker chose."""
    return data_dir / "models" / f"{hashlib.sha256(model_id.encode()).hexdigest()[:16]}.zip"


def check_owner(data_dir: Path) -> None:
    """Files that root leaves here would keep the service from rolling back."""
    if os.name == "posix" and os.geteuid() == 0 and data_dir.exists() and data_dir.stat().st_uid:
        raise TeascoutError(
            f"{data_dir} belongs to another user, who could not change what root writes there; "
            f"run this with: sudo -u '#{data_dir.stat().st_uid}'"
        )


def _state_file(data_dir: Path) -> Path:
    return data_dir / "models" / "state.json"


def _stored_ids(data_dir: Path) -> list[str]:
    ids = []
    for path in sorted((data_dir / "models").glob("*.zip"), key=os.path.getmtime):
        try:
            ids.append(Bundle.open(path).id)
        except BundleError:
            continue
    return ids


@contextmanager
def _changing(data_dir: Path) -> Iterator[State]:
    from filelock import FileLock  # slow to import, and readers need no lock

    folder = _state_file(data_dir).parent
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        state = read_state(data_dir)
        yield state
        write_atomically(_state_file(data_dir), state.model_dump_json(indent=1).encode())
        wanted = {stored_path(data_dir, model_id) for model_id in state.installed}
        for path in {*folder.glob("*.zip"), *folder.glob(".*.part")} - wanted:
            path.unlink()
