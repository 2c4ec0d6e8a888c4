"""Finding the files in a folder, as cards, phones, shares and archives leave it."""

import os
from collections.abc import Container
from pathlib import Path

# Bins and thumbnail stores that no leading dot hides: Windows', Synology's and Sony's.
_HOUSEKEEPING = frozenset(
    {"$recycle.bin", "recycler", "system volume information", "lost+found"}
    | {"@eadir", "#recycle", "#snapshot", "thmbnl"}
)


def files_under(folder: Path, suffixes: Container[str] | None = None) -> list[Path]:
    """The files at any depth, sorted; none hidden or in a bin. `suffixes` are in lower case.

    A folder that cannot be listed is given as if it were a file, so that its reader names it.
    """
    found: list[Path] = []
    walked = [folder.resolve()]

    def is_wanted(name: str) -> bool:
        return not name.startswith(".") and name.lower() not in _HOUSEKEEPING

    def is_new(link: Path) -> bool:
        target = link.resolve()
        if any(target.is_relative_to(other) or other.is_relative_to(target) for other in walked):
            return False
        walked.append(target)
        return True

    def unlisted(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            found.append(Path(error.filename))

    for top, folders, names in os.walk(folder, onerror=unlisted, followlinks=True):
        place = Path(top)
        inner = (place / name for name in sorted(folders) if is_wanted(name))
        # Before Python 3.14, Path.is_symlink raises in a folder that cannot be entered.
        folders[:] = [path.name for path in inner if not os.path.islink(path) or is_new(path)]  # noqa: PTH114
        files = (place / name for name in names if is_wanted(name))
        found += (file for file in files if suffixes is None or file.suffix.lower() in suffixes)
    return sorted(found, key=lambda file: file.parts)
