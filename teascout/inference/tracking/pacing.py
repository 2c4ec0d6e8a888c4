"""Which of a camera's frames are worth searching. The others show nothing new."""

import cv2
import numpy as np

from teascout.core.preprocess import resize

STRIDE = 1 / 3  # of the picture, between searches: a passing leaf is sought about three times
LATEST_S = 2.0  # after the last search
_FIRST_S = (0.2, 0.4, 1.0, 2.0)  # into a new scene, whose leaves all wait for further looks
_CHANGED_S = 0.5  # between searches of a view that keeps changing, as in wind
_CELL_PX = 10  # of a thumbnail
_CHANGED_LEVELS = 20  # of grey, over a cell
_STILL = 0.01  # of the picture


class Pacer:
    """Motions are (3, 3), in the thumbnails' pixels, since the last search."""

    def __init__(self, time_s: float) -> None:
        self._began_s = self._searched_s = time_s
        self._searched = np.zeros(0)
        self._travelled = 0.0

    def searched(self, time_s: float, thumbnail: np.ndarray) -> None:
        self._searched_s, self._searched, self._travelled = time_s, thumbnail, 0.0

    def is_due(self, time_s: float, thumbnail: np.ndarray, motion: np.ndarray) -> bool:
        waited_s, early = time_s - self._searched_s, (self._began_s + each for each in _FIRST_S)
        if waited_s >= LATEST_S or any(self._searched_s < each <= time_s for each in early):
            return True
        before, self._travelled = self._travelled, self._travel(motion)
        if 2 * self._travelled - before > STRIDE:  # by the next frame
            return True
        changed = self._changes(thumbnail, motion) > _CHANGED_LEVELS
        return bool(changed.mean() > 0.5 or (changed.any() and waited_s >= _CHANGED_S))

    def has_moved(self, motion: np.ndarray) -> bool:
        return self._travel(motion) > _STILL

    def _travel(self, motion: np.ndarray) -> float:
        """How far a corner has gone, as a share of the picture in that direction."""
        size = self._searched.shape[::-1]
        corners = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 1], [1, 1, 1]]) * (*size, 1)
        return float(np.abs((corners @ motion.T - corners)[:, :2] / size).max())

    def _changes(self, thumbnail: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """Each cell's mean difference from the searched frame; none where that did not reach."""
        height, width = thumbnail.shape
        then = thumbnail.copy()
        keep = cv2.BORDER_TRANSPARENT
        cv2.warpAffine(self._searched, motion[:2], (width, height), then, borderMode=keep)
        return resize(cv2.absdiff(then, thumbnail), width // _CELL_PX, height // _CELL_PX)
