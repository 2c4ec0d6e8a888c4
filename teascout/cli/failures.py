"""One sentence, with the fix, for each kind of failure that a user can mend."""

import errno
import os
from pathlib import Path

from teascout.core.errors import ONNXRUNTIME_FIX, TeascoutError

_EXTRAS = {
    "cpu": {"cv2", "matplotlib"},
    "train": {"torch", "torchvision", "timm", "sklearn", "onnxscript", "transformers"},
    "drone": {"pymavlink", "serial"},
    "parquet": {"pyarrow"},
}
_FILE_FOR_FOLDER = "a file stands where a folder is needed, so choose another path"
_FIXES = {
    errno.ENOENT: "check the path",
    errno.EISDIR: "give a file's name",
    errno.ENOTDIR: _FILE_FOR_FOLDER,
    errno.EEXIST: _FILE_FOR_FOLDER,
    errno.EACCES: "choose another place, or run this as its owner",
    errno.EPERM: "choose another place, or run this as its owner",
    errno.EROFS: "choose another place",
    errno.ENOSPC: "free some, or choose another disk",
    errno.EDQUOT: "free some space, or choose another disk",
}


def in_words(error: BaseException) -> str | None:
    """None for a fault of teascout's own, whose traceback belongs in a bug report."""
    match error:
        case TeascoutError():
            return str(error)
        case OSError():
            return _of_file(error)
        case ImportError():
            return _of_library(error)
        case MemoryError():
            return "out of memory; close other programs, or give it less at a time"
    return None


def _of_file(error: OSError) -> str:
    from teascout.core.files import cache_dir

    cause, fix = error.strerror or str(error), _FIXES.get(error.errno or 0)
    if isinstance(error.filename, str | os.PathLike):
        cause = f"{error.filename}: {cause}"
        if Path(error.filename).is_relative_to(cache_dir("")):
            fix = "set TEASCOUT_CACHE to a folder that this user can write to"
    return f"{cause}; {fix}" if fix else cause


def _of_library(error: ImportError) -> str | None:
    library = (error.name or "").partition(".")[0]
    if library == "teascout":
        return None
    if library == "onnxruntime" and isinstance(error, ModuleNotFoundError):
        return f"this needs onnxruntime; {ONNXRUNTIME_FIX}"
    extra = next((name for name, libraries in _EXTRAS.items() if library in libraries), None)
    if not (extra and isinstance(error, ModuleNotFoundError)):
        return f"a library does not load ({' '.join(str(error).split())}); run `teascout doctor`"
    fix = f'install the [{extra}] extra: pip install ".[{extra}]" in teascout\'s folder'
    # There, the OpenCV wheel of these two would hide JetPack's.
    caution = ", but never on a Jetson (see `teascout doctor`)" * (extra in ("cpu", "train"))
    return f"this needs {library}; {fix}{caution}"
