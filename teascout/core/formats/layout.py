"""Where things lie in an export: which split a name means, and which photo."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from teascout.core.errors import DatasetError
from teascout.core.images import PHOTO_SUFFIXES
from teascout.core.text import folded

MISSING_PHOTOS = "export with the images, or copy the photos into the data set's folder"

_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= {"val": "val", "valid": "val", "validation": "val"}
_SPLIT_NAME = re.compile(r"(?:obj_)?([a-z]+)(?:\d{4}|_data)?")  # val, val2017, obj_val_data
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio's


@lru_cache(maxsize=4096)
def split_named(name: str) -> str | None:
    """The split that a folder, list or key of this name holds."""
    match = _SPLIT_NAME.fullmatch(name.casefold())
    return _SPLITS.get(match[1]) if match else None


def split_among(names: Iterable[str]) -> str | None:
    return next(filter(None, map(split_named, names)), None)


def split_of(file: Path, root: Path) -> str | None:
    """By the folders between `root` and the file."""
    return split_among(file.parts[len(root.parts) : -1])


def bare_name(name: str) -> str:
    """A photo's name without what tools add or change: suffix, case and an upload's prefixes."""
    name = without_suffix(folded(unquote(name)))
    return _UPLOAD_PREFIX.sub("", _UPLOAD_PREFIX.sub("", name))


def without_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in PHOTO_SUFFIXES else name


class PhotoFinder:
    """Finds the photo that a label names, often by a path of the machine that it was made on."""

    def __init__(self, root: Path, photos: Iterable[Path]) -> None:
        self._root, self._photos = root, photos

    def find(self, written: str, label: Path, split: str | None = None) -> Path | None:
        """Of several: the one with most of the written path, in the split, nearest the label."""
        *folders, name = re.split(r"[/\\]|\?d=", written.strip())
        named = self._by_name.get(folded(name), [])
        found = named or self._by_bare_name.get(bare_name(name), [])
        if len(found) < 2:
            return found[0] if found else None
        backwards = [folded(folder) for folder in reversed(folders)]
        if not named:  # the same name but for its suffix beats one that differs by a prefix too
            stem = folded(without_suffix(name))
            found = [photo for photo in found if folded(photo.stem) == stem] or found

        def fit(photo: Path) -> tuple[int, bool, int]:
            return (
                _shared(backwards, map(folded, photo.parts[-2::-1])) if backwards else 0,
                split is not None and split == split_of(photo, self._root),
                _shared(label.parts, photo.parts),
            )

        (best, first), (next_best, second), *_ = sorted(
            ((fit(photo), photo) for photo in found), key=lambda pair: pair[0], reverse=True
        )
        if best == next_best:
            raise DatasetError(f"{label}: `{written}` could be {first} or {second}; remove one")
        return first

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for photo in self._photos:
            index[folded(photo.name)].append(photo)
        return index

    @cached_property
    def _by_bare_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for name, photos in self._by_name.items():
            index[bare_name(name)] += photos
        return index


def _shared(first: Iterable[str], second: Iterable[str]) -> int:
    """How many leading parts are the same."""
    return sum(takewhile(bool, map(str.__eq__, first, second)))
