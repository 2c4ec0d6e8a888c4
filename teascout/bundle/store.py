"""The model store: the models installed in a data directory, and which of them is used.

`models/` holds a zip a bundle and `state.json`. Replacing that one file is the whole switch.
Models that have learnt differ in a few small files, so they keep theirs in one shared folder.
People keep files of their own there too, so the store touches only the names that it gave.
"""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from teascout.bundle.files import SHARED, STARTER, TAUGHT, Bundle, manifest_at
from teascout.core.data_dir import default_data_dir
from teascout.core.errors import BundleError, TeascoutError
from teascout.core.files import write_atomically
from teascout.core.progress import logger

KEPT = 5  # installed models, and as many withdrawn ones


class Withdrawal(BaseModel):
    model_config = ConfigDict(defer_build=True)

    id: str
    reason: str


class State(BaseModel):
    model_config = ConfigDict(defer_build=True, extra="forbid")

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
        return State(installed=_stored_ids(data_dir))


def active_id(data_dir: Path) -> str | None:
    """The `Bundle.id` of the active model; None for the starter. Cheap enough to poll."""
    return read_state(data_dir).active


def bundle_path(model: str | os.PathLike[str]) -> Path:
    """`starter` names the bundle inside the package, unless a file here has that name."""
    path = Path(model)
    return STARTER if path == Path("starter") and not path.exists() else path


def candidates(data_dir: Path) -> list[tuple[str | None, Path]]:
    """Id and place of the active model, then of those before it, and last of the starter."""
    installed = reversed(read_state(data_dir).installed)
    return [*((i, stored_path(data_dir, i)) for i in installed), (None, STARTER)]


def resolve_model(model: str | os.PathLike[str] | None, data_dir: Path | None = None) -> Bundle:
    """The one asked for, else the data directory's newest sound one, else the starter."""
    if model:
        return Bundle.open(bundle_path(model))
    usual = default_data_dir()
    try:
        installed = candidates(data_dir or usual)[:-1]
    except PermissionError as error:
        if data_dir:
            raise
        logger.warning(f"using the starter, since this user may not read {error.filename}")
        installed = []
    for model_id, path in installed:
        try:
            return Bundle.open(path)
        except BundleError as error:
            logger.warning(f"using the model before {model_id}: {error}")
    with suppress(OSError):
        if data_dir and not installed and (elsewhere := active_id(usual)):
            logger.warning(
                f"using the starter: {elsewhere} is installed in {usual}, not in {data_dir}"
            )
    return Bundle.open(STARTER)


def listing(data_dir: Path) -> list[tuple[str, str, str]]:
    """Standing, id and detail of each model, in the order of rollbacks; then the withdrawn."""
    rows: list[tuple[str, str, str]] = []
    for model_id, path in candidates(data_dir):
        try:
            bundle = Bundle.open(path)
        except BundleError as error:
            rows.append(("damaged", model_id or "starter", str(error)))
            continue
        standing = "earlier" if any(row[0] == "active" for row in rows) else "active"
        detail = f"{'/'.join(bundle.manifest.precisions)}: {', '.join(bundle.manifest.classes)}"
        rows.append((standing, bundle.id, detail))
    for note in reversed(read_state(data_dir).withdrawn):
        kept = _withdrawn_path(data_dir, note.id)
        rows.append(("rolled back", note.id, note.reason + f"; kept as {kept}" * kept.exists()))
    return rows


def activate(data_dir: Path, bundle: Bundle) -> None:
    """Store a bundle, switch to it, and delete the oldest copies. `install` proves it first."""
    with _locked(data_dir) as state:
        before = _copies(data_dir, state)
        if TAUGHT in bundle.contents:
            bundle.save_shared(stored_path(data_dir, bundle.id))
        else:
            write_atomically(stored_path(data_dir, bundle.id), bundle.zipped())
        state.installed = [*(i for i in state.installed if i != bundle.id), bundle.id][-KEPT:]
        state.withdrawn = [note for note in state.withdrawn if note.id != bundle.id][-KEPT:]
        _write_state(data_dir, state)
        folder, kept = data_dir / "models", _copies(data_dir, state)
        for path in [*before - kept, *_unused(folder / SHARED, kept)]:
            path.unlink(missing_ok=True)


def roll_back(data_dir: Path, reason: str, failed: str | None = None) -> str | None:
    """Withdraw the active model, keeping its file, and return the id of the one now active.

    With `failed`, act only while that model is the active one: another may just have come in.
    """
    if active_id(data_dir) is None:
        raise TeascoutError(f"no model is installed in {data_dir}; the starter is in use")
    with _locked(data_dir) as state:
        if state.installed and failed in (None, state.active):
            model_id = state.installed.pop()
            state.withdrawn.append(Withdrawal(id=model_id, reason=reason))
            _write_state(data_dir, state)
            with suppress(FileNotFoundError):  # renamed, or a rebuilt state would bring it back
                stored_path(data_dir, model_id).replace(_withdrawn_path(data_dir, model_id))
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


def _withdrawn_path(data_dir: Path, model_id: str) -> Path:
    return stored_path(data_dir, model_id).with_suffix(".withdrawn.zip")


def _copies(data_dir: Path, state: State) -> set[Path]:
    withdrawn = {_withdrawn_path(data_dir, note.id) for note in state.withdrawn}
    return withdrawn | {stored_path(data_dir, model_id) for model_id in state.installed}


def _unused(shared: Path, copies: set[Path]) -> list[Path]:
    used: set[str] = set()
    for path in copies:
        with suppress(BundleError):
            used.update(manifest_at(path).files.values())
    return [file for file in shared.glob("[0-9a-f]" * 64) if file.name not in used]


def _stored_ids(data_dir: Path) -> list[str]:
    """In the order of their install, in which they were written."""
    ids = []
    for path in sorted((data_dir / "models").glob("*.zip"), key=os.path.getmtime):
        with suppress(BundleError):
            if path == stored_path(data_dir, model_id := Bundle.open(path).id):
                ids.append(model_id)
    return ids


def _write_state(data_dir: Path, state: State) -> None:
    file = _state_file(data_dir)
    try:
        with suppress(FileNotFoundError):
            State.model_validate_json(file.read_bytes())
    except ValueError:  # damaged, or someone else's
        aside = file.with_name(f"state-{uuid.uuid4().hex[:8]}.json")
        write_atomically(aside, file.read_bytes())
        logger.warning(f"{file} held no list of models; its content is kept as {aside.name}")
    write_atomically(file, state.model_dump_json(indent=1).encode())


@contextmanager
def _locked(data_dir: Path) -> Iterator[State]:
    from filelock import FileLock  # slow to import, and readers need no lock

    (data_dir / "models").mkdir(parents=True, exist_ok=True)
    with FileLock(data_dir / "models" / ".teascout-lock"):
        yield read_state(data_dir)
