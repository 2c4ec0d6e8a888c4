"""One camera's frames to log entries: tracked leaves, and tallies of the frames between them."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from teascout.core.geo import UNKNOWN_POSE, Pose, offsets_m
from teascout.core.results import Flaw
from teascout.inference.decision import decide
from teascout.inference.evidence import Evidence
from teascout.inference.ground import place
from teascout.inference.judging import Judged
from teascout.inference.scout import Scout
from teascout.inference.tracking.follower import Follower, Shot
from teascout.inference.tracking.motion import carried
from teascout.inference.tracking.track import Settled
from teascout.inference.tracking.tracker import PROMPT_S
from teascout.log.writer import Entry
from teascout.media.frames import Frame

TALLY_EVERY_S = 60.0
TALLY_EVERY_M = 5.0

_Shot = Shot[Callable[[Judged], Entry]]


def entry_of(scout: Scout, judged: Judged, **circumstances: Any) -> Entry:
    """`circumstances` are fields of Entry."""
    time_s = judged.frame.time_s
    return Entry(judged.result, scout.bundle, str(scout.choice), time_s=time_s, **circumstances)


class Recorder:
    """Whenever it returns entries, their counts take in every frame that it has been given."""

    latest: Judged  # of the last frame taken, with no leaves

    def __init__(self, repeat_s: float) -> None:
        self._follower: Follower[Callable[[Judged], Entry]] = Follower(repeat_s)
        self.tracker = self._follower.tracker
        self._counts: Counter[Flaw | None] = Counter()
        self._shots: dict[Flaw | None, _Shot] = {}  # the latest of each kind
        self._written: dict[Flaw | None, tuple[float, Pose]] = {}
        self._assessed_s = 0.0
        self.names: dict[str, dict[str, Any]] = {}  # what was logged of each track still known

    def take(
        self,
        scout: Scout,
        frame: Frame,
        time_s: float,
        stated: Pose = UNKNOWN_POSE,
        **circumstances: Any,
    ) -> list[Entry]:
        """Judge a frame as far as it shows anything new. `circumstances` are fields of Entry."""
        frame = replace(frame, pose=frame.pose.with_stated(stated))
        to_entry = partial(entry_of, scout, **circumstances)
        shot, settled = self._follower.take(scout.pipeline, frame, time_s, to_entry)
        self.latest = Judged(frame, shot.result)
        if (kind := shot.result.flaw) is None:
            self._assessed_s = time_s
        else:
            settled += self._given_up(time_s)
        self._counts[kind] += 1
        self._shots[kind] = shot
        return self._entries(settled, time_s) if settled or self._is_due(kind, time_s) else []

    def idle(self, time_s: float) -> list[Entry]:
        """What is due although no frame has come."""
        settled = self._given_up(time_s)
        due = any(self._is_due(kind, time_s) for kind in self._counts)
        return self._entries(settled, time_s) if settled or due else []

    def flush(self, time_s: float) -> list[Entry]:
        return self._entries(self._follower.flush(time_s), time_s)

    def in_view(self) -> Callable[[], list[dict[str, Any]]]:
        """Gives the latest frame's leaves, to any thread. Those not yet logged have only a box.

        A box may lie beyond the picture's edge.
        """
        return partial(_in_view, self.tracker.detected, self.tracker.moved_px(), self.names)

    def forget_tallies(self) -> None:
        """For frames that are replayed, and so were counted before."""
        self._counts.clear()

    def _given_up(self, time_s: float) -> list[Settled[_Shot]]:
        return self._follower.flush(time_s) if time_s - self._assessed_s > PROMPT_S else []

    def _is_due(self, kind: Flaw | None, time_s: float) -> bool:
        if kind not in self._written:
            return True
        (then_s, there), here = self._written[kind], self._shots[kind].result.pose
        if time_s - then_s >= TALLY_EVERY_S:
            return True
        if not (here.place and there.place):
            return here.place != there.place
        return np.hypot(*offsets_m(np.array(here.place[::-1]), *there.place)) >= TALLY_EVERY_M

    def _entries(self, settled: list[Settled[_Shot]], time_s: float) -> list[Entry]:
        by_shot: dict[_Shot, list[Settled[_Shot]]] = {}
        for leaf in settled:
            by_shot.setdefault(leaf.origin, []).append(leaf)
        entries = [_with_leaves(shot, leaves) for shot, leaves in by_shot.items()]
        names = self.names | {
            track: leaf.record()
            for entry in entries
            for track, leaf in zip(entry.tracks, entry.result.leaves, strict=True)
        }
        self.names = {t.id: names[t.id] for t in self.tracker.tracks if t.id in names}
        for kind, count in self._counts.items():
            if by_shot and not kind:  # no row of its own, to spare the disk
                entries[0] = replace(entries[0], count=count)
            else:
                entries.append(replace(_bare(self._shots[kind]), count=count))
            self._written[kind] = time_s, self._shots[kind].result.pose
        self._counts.clear()
        return entries


def _bare(shot: _Shot) -> Entry:
    return shot.note(Judged(shot.frame, shot.result))


def _with_leaves(shot: _Shot, settled: list[Settled[_Shot]]) -> Entry:
    entry = _bare(shot)
    leaves = decide(Evidence.joined([leaf.evidence for leaf in settled]), entry.model.manifest)
    return replace(
        entry,
        result=place(replace(shot.result, leaves=leaves), shot.result.pose),
        count=0,
        image_bgr=shot.frame.image_bgr,
        tracks=tuple(leaf.track for leaf in settled),
    )


def _in_view(
    detected: Mapping[str, np.ndarray], motion: np.ndarray, names: Mapping[str, dict[str, Any]]
) -> list[dict[str, Any]]:
    boxes = carried(np.reshape(list(detected.values()), (-1, 4)), motion).tolist()
    return [names.get(track, {}) | {"box": box} for track, box in zip(detected, boxes, strict=True)]
