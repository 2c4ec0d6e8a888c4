"""Installing a model: nothing changes until the new one has run on this machine."""

from pathlib import Path

import numpy as np
import onnx

from teascout.bundle.files import CASES, FOREST, MANIFEST, STARTER, Bundle
from teascout.bundle.forest import FlatForest
from teascout.bundle.plain import check_plain
from teascout.bundle.store import activate, check_owner, read_state, roll_back, stored_path
from teascout.core.errors import BundleError, TeascoutError
from teascout.core.progress import logger
from teascout.inference.scout import Scout
from teascout.inference.selection import Choice
from teascout.inference.selftest import Cases


def install(source: Path, data_dir: Path) -> tuple[Bundle, Choice]:
    """Verify, build, self-test, then switch. `source` is a bundle, or a stick that holds one."""
    check_owner(data_dir)
    path = find_bundle(source)
    logger.info(f"verifying {path}")
    bundle = Bundle.open(path)
    logger.info(f"building and self-testing {bundle.id}")
    choice = prove(bundle)
    logger.info(f"switching to {bundle.id}")
    activate(data_dir, bundle)
    return bundle, choice


def withdraw(data_dir: Path) -> tuple[Bundle, Choice]:
    """Roll back by hand, once the model before has shown that it still runs here."""
    check_owner(data_dir)
    state = read_state(data_dir)
    earlier = [stored_path(data_dir, model_id) for model_id in state.installed[:-1]]
    scout = Scout(earlier[-1] if earlier else STARTER)
    roll_back(data_dir, "by hand", failed=state.active)
    return scout.bundle, scout.choice


def find_bundle(source: Path) -> Path:
    """`source` itself, or the one bundle within two folders of it."""
    if not source.is_dir() or (source / MANIFEST).exists():
        return source
    folders = [m.parent for depth in ("*", "*/*") for m in source.glob(f"{depth}/{MANIFEST}")]
    zips = [path for depth in ("", "*/") for path in source.glob(f"{depth}*.[zZ][iI][pP]")]
    found, faults = {}, []
    for path in sorted(folders + zips):
        # Hidden files and bins hold what a person did not put there, or threw away.
        if not any(part.startswith((".", "$")) for part in path.relative_to(source).parts):
            try:
                found[Bundle.open(path).id] = path
            except BundleError as error:
                faults.append(str(error))
    if not found:
        raise BundleError(f"{source} holds no sound bundle" + "".join(f"; {f}" for f in faults))
    if len(found) > 1:
        listed = ", ".join(map(str, found.values()))
        raise BundleError(f"{source} holds several bundles; name one of {listed}")
    for fault in faults:
        logger.warning(f"passing over: {fault}")
    return next(iter(found.values()))


def prove(bundle: Bundle) -> Choice:
    """Run every part of a bundle. Hashes show that it arrived whole, not that it was ever sound."""
    if CASES not in bundle.contents:
        raise BundleError(f"{bundle.id} has no self-test cases; run `teascout calibrate` on it")
    try:
        for name in filter(None, (*bundle.manifest.graphs, bundle.manifest.trunk)):
            check_plain(onnx.load_from_string(bundle.contents[name]), name)
        cases = Cases.of(bundle)
        _check_forest(FlatForest.from_bytes(bundle.contents[FOREST]), cases.features.shape[1])
        scout = Scout(bundle)
        scout(cases.squares_bgr[0])
        scout.pipeline.vote(cases.crops_bgr)
    except (TeascoutError, OSError):
        raise
    except Exception as error:  # its files can be wrong in any way
        raise BundleError(f"{bundle.id} does not run ({error!r}); export it again") from error
    return scout.choice


def _check_forest(forest: FlatForest, width: int) -> None:
    """Children follow their parents, so every walk ends."""
    nodes = np.arange(len(forest.children))[:, None]
    ends = (forest.children == nodes).all(1) | (forest.children > nodes).all(1)
    if not ends.all() or not 0 <= forest.feature.min() <= forest.feature.max() < width:
        raise BundleError(f"{FOREST} is not a forest over this bundle's features; export it again")
