"""A model bundle: a folder or zip of graphs and arrays, safe to open since it holds no code."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import ValidationError

from teascout.bundle.manifest import FORMAT, Manifest
from teascout.core.errors import BundleError
from teascout.core.files import write_atomically
from teascout.core.settings import explained

STARTER = Path(__file__).parents[1] / "starter"
MANIFEST = "manifest.json"
TRUNK, FEATURES = "trunk.onnx", "features.onnx"
FOREST = "forest.npz"
PROTOTYPES = "prototypes.npz"
TAUGHT, EXAMPLES = "taught.npz", "examples.npz"
SCALES = "scales.json"
CASES = "selftest.npz"
CARD = "MODEL_CARD.md"
REPORT = "CALIBRATION.md"

# Beside a zip that holds only a manifest, this folder has its files, each named by its hash.
SHARED = "shared"

MAX_BYTES = 10**9  # two of the largest YOLO detectors come to 0.7 GB
MAX_MANIFEST_BYTES = 10**6

_GIVE_A_BUNDLE = "give the folder or zip that `teascout export` wrote"
# What zipfile raises for an archive that is cut short, altered, encrypted or oddly compressed.
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    contents: Mapping[str, bytes]  # by file name, each checked against its hash

    @classmethod
    def open(cls, path: Path) -> "Bundle":
        """Read a folder or a zip into memory; nothing is ever unpacked."""
        with _opened(path) as files:
            manifest = _parsed(files.read(MANIFEST, MAX_MANIFEST_BYTES), path / MANIFEST)
            files.find_shared(manifest)
            if sum(map(files.size, manifest.files)) > MAX_BYTES:
                raise BundleError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
            contents = {name: files.read(name, MAX_BYTES) for name in manifest.files}
        scales = [SCALES] if "int8" in manifest.precisions else []
        trunk = [manifest.trunk] if manifest.trunk else []
        for name in (*manifest.files, *manifest.graphs, *trunk, FOREST, *scales):
            if name not in contents or _digest(contents[name]) != manifest.files[name]:
                raise BundleError(f"{path / name} is damaged; copy the bundle again")
        return cls(manifest, contents)

    @classmethod
    def of(cls, manifest: Manifest, contents: Mapping[str, bytes]) -> "Bundle":
        files = {name: _digest(content) for name, content in sorted(contents.items())}
        return cls(manifest.model_copy(update={"files": files}), contents)

    def with_files(self, contents: Mapping[str, bytes]) -> "Bundle":
        return Bundle.of(self.manifest, {**self.contents, **contents})

    def with_manifest(self, **changes: Any) -> "Bundle":
        return replace(self, manifest=self.manifest.model_copy(update=changes))

    def save(self, path: Path) -> None:
        """Write a folder, or a zip if `path` ends in `.zip`, in place of any bundle there."""
        stale = files_to_replace(path)
        if _is_zip(path):
            write_atomically(path, self.zipped())
            return
        # All is written before anything is replaced, so a full disk leaves the old bundle whole.
        staged = {name: path / f".{name}.new" for name in self._files}
        for name, content in self._files.items():
            write_atomically(staged[name], content)
        for name, file in staged.items():
            file.replace(path / name)
        for name in stale - set(staged):
            (path / name).unlink(missing_ok=True)

    def save_shared(self, path: Path) -> None:
        """Write a zip of the manifest alone, and those files that SHARED beside it lacks."""
        for name, content in self.contents.items():
            file = path.parent / SHARED / self.manifest.files[name]
            if not file.exists() or file.read_bytes() != content:
                write_atomically(file, content)
        write_atomically(path, _zipped({MANIFEST: self._files[MANIFEST]}))

    def zipped(self) -> bytes:
        return _zipped(self._files)

    @property
    def _files(self) -> dict[str, bytes]:
        written = self.manifest.model_copy(update={"format": FORMAT})
        return {**self.contents, MANIFEST: written.model_dump_json(indent=1).encode()}

    @property
    def id(self) -> str:
        """The name, and a hash of everything in the bundle."""
        # Without defaults, a field that a later release adds leaves every id as it was.
        fields = json.loads(
            self.manifest.model_dump_json(exclude={"format"}, exclude_defaults=True)
        )
        described = json.dumps(fields, sort_keys=True)
        return f"{self.manifest.name}-{_digest(described.encode())[:8]}"


def manifest_at(path: Path) -> Manifest:
    with _opened(path) as files:
        return _parsed(files.read(MANIFEST, MAX_MANIFEST_BYTES), path)


def files_to_replace(path: Path) -> set[str]:
    """The files of the bundle at `path`, if any. Refuses a path that holds anything else."""
    if not path.exists() or (path.is_dir() and not any(path.glob("[!.]*"))):
        return set()
    try:
        return set(manifest_at(path).files)
    except BundleError as error:
        raise BundleError(
            f"{path} holds something other than a bundle of this teascout; choose a new path"
        ) from error


class _Files:
    """The files in a folder, or beside the manifest in a zip."""

    def __init__(self, path: Path, archive: zipfile.ZipFile | None = None) -> None:
        self._path, self._archive = path, archive
        # Zipping a folder keeps its name in front; Windows PowerShell joins it with a backslash.
        listed = archive.infolist() if archive else []
        members = {PurePosixPath(m.filename.replace("\\", "/")): m for m in listed}
        homes = [name.parent for name in members if name.name == MANIFEST]
        if len(homes) > 1:
            raise BundleError(f"{path} holds {len(homes)} bundles; zip each on its own")
        self._members = {name.name: m for name, m in members.items() if name.parent in homes}
        self._shared: dict[str, Path] = {}

    def find_shared(self, manifest: Manifest) -> None:
        if [*self._members] != [MANIFEST]:
            return
        if not (folder := self._path.parent / SHARED).is_dir():
            raise BundleError(
                f"{self._path} holds only a manifest, as a learnt model does in its data "
                "directory; carry one with `teascout model save`"
            )
        present = {file.name: file for file in folder.iterdir()}
        self._shared = {n: present[h] for n, h in manifest.files.items() if h in present}

    def size(self, name: str) -> int:
        if name in self._members:
            return self._members[name].file_size
        if not self._file(name).is_file():
            fix = _GIVE_A_BUNDLE if name == MANIFEST else "copy the bundle again"
            raise BundleError(f"{self._path} has no {name}, so it is not a whole bundle; {fix}")
        return self._file(name).stat().st_size

    def read(self, name: str, limit: int) -> bytes:
        if (size := self.size(name)) > limit:
            raise BundleError(f"{self._path / name} is over the limit of {limit // 10**6} MB")
        if self._archive is None or name in self._shared:
            return self._file(name).read_bytes()
        with self._archive.open(self._members[name]) as file:
            return file.read(size)

    def _file(self, name: str) -> Path:
        return self._shared.get(name, self._path / name)


@contextmanager
def _opened(path: Path) -> Iterator[_Files]:
    try:
        if path.is_dir():
            yield _Files(path)
        else:
            with zipfile.ZipFile(path) as archive:
                yield _Files(path, archive)
    except OSError as error:
        raise BundleError(f"{error.filename or path}: {error.strerror}") from error
    except _BAD_ZIP as error:
        if path.suffix.lower() != ".zip":
            raise BundleError(f"{path} is not a bundle; {_GIVE_A_BUNDLE}") from error
        raise BundleError(f"{path} is not a sound zip ({error}); copy the bundle again") from error


def _parsed(content: bytes, file: Path) -> Manifest:
    try:
        fields = json.loads(content)
        if fields["format"] > FORMAT:
            raise BundleError(f"{file} is in a newer format than this teascout; upgrade teascout")
        return Manifest.model_validate(fields)
    except ValidationError as error:
        raise BundleError(f"{file}: {explained(error)}") from error
    except json.JSONDecodeError as error:
        cause = f"not valid JSON ({error.msg}); mend it, or copy the bundle again"
        raise BundleError(f"{file}, line {error.lineno}: {cause}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise BundleError(f"{file} is damaged; copy the bundle again") from error


def _zipped(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def _is_zip(path: Path) -> bool:
    return path.is_file() or (path.suffix.lower() == ".zip" and not path.is_dir())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
