"""A log's corrections as examples: which are new to a bundle, and which of its own no longer hold.

An example is known by its correction's id, which every copy of a log shares. One that this log has
never had came from another unit, and stays.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from teascout.bundle.files import Bundle
from teascout.bundle.manifest import Manifest
from teascout.core.class_names import label_key, spelt_as
from teascout.core.preprocess import resize
from teascout.core.progress import track
from teascout.core.results import DAMAGED
from teascout.inference.scout import Scout
from teascout.learning.examples import Examples, describe
from teascout.log.database import open_log
from teascout.log.schema import Fields
from teascout.survey.reviewed import (
    Reviewed,
    correction_ids,
    latest_correction_ids,
    reviewed_frames,
    scenes_of,
)

OVERRULED = "overruled.txt"  # ids, so that a unit with an older copy of the log revives none

_VIEWS = 8  # a square's turns and their mirror images
_ROWS_A_CLASS = 400  # a class with many leaves needs fewer views of each


@dataclass(frozen=True, eq=False)
class Changes:
    kept: Examples  # those of the bundle that still hold
    untaught: int  # leaves
    waiting: list[tuple[Reviewed, Fields]]  # leaves with `corrected` as the bundle spells it
    overruled: set[str]
    reviewed: int  # leaves in the log


def changes_to(bundle: Bundle, data_dir: Path) -> Changes:
    with open_log(data_dir) as db:
        db.execute("BEGIN")  # people may be reviewing, and these must agree
        frames = reviewed_frames(db, data_dir)
        logged, latest = correction_ids(db), latest_correction_ids(db)
    earlier = set(bundle.contents.get(OVERRULED, b"").decode().split())
    stale, holding = earlier & latest, {}
    for frame, scene in zip(frames, scenes_of(frames), strict=True):
        for leaf in frame.corrected:
            label = _as_class(leaf["corrected"], bundle.manifest)
            if leaf["correction"] not in stale:
                named = leaf | {"corrected": label, "scene": frames[scene].id}
                holding[leaf["correction"]] = frame, named
    taught, overruled = Examples.of(bundle), (earlier | logged) - {*holding}
    kept = taught[~np.isin(taught.ids, [*overruled])]
    # Later reviews can join two scenes.
    pairs = zip(kept.ids, kept.scenes, strict=True)
    scenes = [holding[one][1]["scene"] if one in holding else scene for one, scene in pairs]
    known = set(kept.ids.tolist())
    return Changes(
        kept=replace(kept, scenes=np.array(scenes, str)),
        untaught=len(taught.firsts) - len(known),
        waiting=[pair for one, pair in holding.items() if one not in known],
        overruled=overruled,
        reviewed=len(holding),
    )


def new_examples(changes: Changes, scout: Scout) -> Examples:
    """Of the waiting leaves, but for those that have no picture."""
    counts = Counter(leaf["corrected"] for _, leaf in changes.waiting)
    counts.update(changes.kept.labels[changes.kept.firsts].tolist())
    side_px = scout.bundle.manifest.crop_px

    def example(waiting: tuple[Reviewed, Fields]) -> Examples:
        frame, leaf = waiting
        if (crop_bgr := frame.crop_bgr(leaf)) is None:
            return Examples.none()
        count = min(_VIEWS, -(-_ROWS_A_CLASS // counts[leaf["corrected"]]))
        views = np.stack([*_turned(resize(crop_bgr, side_px, side_px))][:count])
        facts = (
            leaf["corrected"],
            leaf["correction"],
            leaf["track"] or f"{frame.id}-{leaf['number']}",
            leaf["scene"],
            leaf["reason"] != "unreadable",
        )
        return Examples(describe(scout, views), *(np.full(count, fact) for fact in facts))

    made = scout.map(example, changes.waiting)
    return Examples.joined(*track(made, "describing leaves", len(changes.waiting)))


def _turned(square_bgr: np.ndarray) -> Iterator[np.ndarray]:
    for number in range(_VIEWS):
        yield np.rot90(square_bgr[:, ::-1] if number >= _VIEWS // 2 else square_bgr, number)


def _as_class(label: str, manifest: Manifest) -> str:
    aliases = {DAMAGED: manifest.damaged or DAMAGED}
    aliases |= {label_key(alias): name for alias, name in manifest.aliases.items()}
    return spelt_as(aliases.get(label_key(label), label), manifest.classes)
