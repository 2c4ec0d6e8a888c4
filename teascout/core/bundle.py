"""A model bundle: a folder of graphs and arrays that is safe to open, since it holds no code."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from teascout.core.errors import BundleError
from teascout.core.files import write_atomically
from teascout.core.manifest import FORMAT, Manifest

STARTER = Path(__file__).parents[1] / "starter"
MANIFEST = "manifest.json"
FOREST = "forest.npz"
PROTOTYPES = "prototypes.npz"
SCALES = "scales.json"
CARD = "MODEL_CARD.md"


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    contents: Mapping[str, bytes]  # by file name, each checked against its hash

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        try:
            fields = json.loads((folder / MANIFEST).read_bytes())
            if fields["format"] > FORMAT:
                raise BundleError(f"{folder} is in a newer format than this teascout; upgrade it")
            manifest = Manifest.model_validate(fields)
            contents = {name: (folder / name).read_bytes() for name in manifest.files}
        except OSError as error:
            raise BundleError(f"{error.filename}: {error.strerror}; not a whole bundle") from error
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise BundleError(f"{folder / MANIFEST}: {where}: {first['msg']}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise BundleError(f"{folder / MANIFEST} is damaged; copy the bundle again") from error
        for name in {*manifest.files, *manifest.graphs, FOREST}:
            if name not in contents or _digest(contents[name]) != manifest.files[name]:
                raise BundleError(f"{folder / name} is damaged; copy the bundle again")
        return cls(manifest, contents)

    @classmethod
    def of(cls, manifest: Manifest, contents: Mapping[str, bytes]) -> "Bundle":
        files = {name: _digest(content) for name, content in sorted(contents.items())}
        return cls(manifest.model_copy(update={"files": files}), contents)

    def with_files(self, contents: Mapping[str, bytes]) -> "Bundle":
        return Bundle.of(self.manifest, {**self.contents, **contents})

    def with_manifest(self, **changes: Any) -> "Bundle":
        return replace(self, manifest=self.manifest.model_copy(update=changes))

    def save(self, folder: Path) -> None:
        for name, content in self.contents.items():
            write_atomically(folder / name, content)
        write_atomically(folder / MANIFEST, self.manifest.model_dump_json(indent=1).encode())

    @property
    def id(self) -> str:
        """The name, and a hash of everything in the bundle."""
        return f"{self.manifest.name}-{_digest(self.manifest.model_dump_json().encode())[:8]}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
