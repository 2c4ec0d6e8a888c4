"""In a close-up, one leaf counts: the one that the scout aimed at.

The leaves behind it are cut off or out of focus. They get false diagnoses about ten times as often
as a model's measured rates say, and they would dilute the one sick leaf that was the photo's point.
"""

from dataclasses import dataclass

import numpy as np

from teascout.survey.arrays import Logged

_LEAST_AREA = 0.04  # of the picture, for its main leaf; a row camera's largest have half that
_NEAR_CENTRE = 0.15  # of the picture's side; so that size still counts among central leaves
_RIVAL, _MOST_RIVALS = 0.7, 3  # more leaves so prominent, and the photo was aimed at none
_CANOPY_LEAVES = 40  # in a picture; a close-up has about ten, and a row camera over a hundred
_FLAG_FIRST = 1.1  # of two leaves that are about as prominent, the flagged one counts
_CROWD, _CROWD_SHARE = 3, 1 / 3  # a disease on so many leaves of a photo counts wherever they are


@dataclass(frozen=True, eq=False)
class Aims:
    main: np.ndarray  # for each leaf, whether it is the one that counts if its frame is a close-up
    close: np.ndarray  # for each frame, whether it looks like a close-up
    wide: np.ndarray  # and whether it plainly is none: it is filmed, or shows a canopy


def aims(logged: Logged, assessed: np.ndarray) -> Aims:
    """`assessed` says of each leaf whether it was."""
    leaves, frame, frames = logged.leaves, logged.leaves["frame"], len(logged.frames)
    width, height = logged.frames["size_wh"][frame].clip(1).T
    area = leaves["area"].clip(0) / (width * height)
    off_centre = np.hypot(leaves["x"] / width - 0.5, leaves["y"] / height - 0.5)
    prominence = np.sqrt(area) / (_NEAR_CENTRE + off_centre)
    prominence[logged.among(logged.flags)] *= _FLAG_FIRST
    top = _greatest(prominence, frame)
    least = np.zeros(frames, "f4")
    least[frame[top]] = _RIVAL * prominence[top]
    close = np.zeros(frames, bool)
    close[frame[top]] = (area[top] >= _LEAST_AREA) & (leaves["track"][top] == 0)
    close &= np.bincount(frame[prominence >= least[frame]], minlength=frames) <= _MOST_RIVALS
    wide = ~close & (np.bincount(frame, minlength=frames) > _CANOPY_LEAVES)
    wide[frame[top]] |= leaves["track"][top] != 0

    named = np.flatnonzero(logged.among(logged.diseases))
    pairs = frame[named] * len(logged.verdicts) + logged.verdict[named]
    _, pair, alike = np.unique(pairs, return_inverse=True, return_counts=True)
    in_photo = np.bincount(frame[assessed], minlength=frames)[frame[named]]
    crowding = alike[pair] >= np.maximum(_CROWD, _CROWD_SHARE * in_photo)
    prominence[named[crowding]] += prominence.max(initial=0)
    main = np.zeros(len(leaves), bool)
    main[_greatest(prominence, frame)] = True
    return Aims(main, close, wide)


def _greatest(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The position of the greatest value in each run of one group."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    peaks = np.repeat(np.maximum.reduceat(values, starts), np.diff(starts, append=len(groups)))
    tied = np.flatnonzero(values == peaks)
    return tied[np.diff(groups[tied], prepend=-1) > 0]
