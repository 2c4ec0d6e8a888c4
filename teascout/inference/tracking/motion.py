"""How the camera moved between two frames, judged from small grey copies of them."""

import cv2
import numpy as np

from teascout.core.preprocess import resize

THUMBNAIL_PX = 160
_GRID_PX = 14
_SWAY_PX = 2.0  # a point may be this far off the camera's motion, as leaves in wind are
_MIN_POINTS = 8
_MIN_OVERLAP = 0.2
_MIN_LIKENESS, _SURE_LIKENESS = 0.5, 0.85
_FINE_PX, _BROAD_PX = 5, 11
_REFERENCE_PX, _REFERENCE_FRAMES = 12, 200


def thumbnail(grey: np.ndarray) -> np.ndarray:
    scale = THUMBNAIL_PX / max(grey.shape)
    height, width = (max(2 * _GRID_PX, round(side * scale)) for side in grey.shape)
    return resize(grey, width, height)


class Odometer:
    """Follows a camera. It measures from one reference for as long as it can, because from frame
    to frame the errors add up: gusts that roll over a bush would pass for a slow pan."""

    def __init__(self, first: np.ndarray) -> None:
        # Equalised, so that a cloud or a change of exposure is not taken for motion.
        self.latest = self._reference = cv2.equalizeHist(first)
        self._total: np.ndarray = np.eye(3)  # from the reference to the latest
        self._motion: np.ndarray = np.eye(3)  # of the latest step
        self._frames = 0  # since the reference

    def step(self, thumbnail: np.ndarray) -> np.ndarray | None:
        """The (3, 3) motion since the latest thumbnail; None for another scene."""
        thumbnail = cv2.equalizeHist(thumbnail)
        total = camera_motion(self._reference, thumbnail, (self._motion @ self._total)[:2, 2])
        if total is None and self._frames:
            self._rebase()
            total = camera_motion(self._reference, thumbnail)
        if total is None:
            return None
        total = np.vstack([total, (0, 0, 1)])
        self._motion = total @ np.linalg.inv(self._total)
        self.latest, self._total, self._frames = thumbnail, total, self._frames + 1
        centre = np.array([thumbnail.shape[1] / 2, thumbnail.shape[0] / 2, 1])
        if (
            np.abs(total @ centre - centre).max() > _REFERENCE_PX
            or self._frames > _REFERENCE_FRAMES
        ):
            self._rebase()
        return self._motion

    def _rebase(self) -> None:
        self._reference, self._total, self._frames = self.latest, np.eye(3), 0


def camera_motion(
    before: np.ndarray, after: np.ndarray, expected_shift: np.ndarray | None = None
) -> np.ndarray | None:
    """The (2, 3) shift, turn and zoom from one thumbnail to the next; None for another scene."""
    if expected_shift is not None:
        motion = _refined(before, after, expected_shift.astype(np.float32), levels=0)
        if _likeness(before, after, motion, _FINE_PX) >= _SURE_LIKENESS:
            return motion
    height, width = after.shape
    window = cv2.createHanningWindow((width, height), cv2.CV_32F)
    shift, _ = cv2.phaseCorrelate(_centred(before), _centred(after), window)
    # The correlation finds shifts too long for optical flow, but a turn can mislead it.
    for start in (shift, (0, 0)):
        motion = _refined(before, after, np.array(start, np.float32), levels=2)
        if _likeness(before, after, motion, _FINE_PX) >= _MIN_LIKENESS:
            return motion
    # A gale moves each leaf its own way, but the bush's broad shapes stay where they are.
    still = np.eye(2, 3)
    return still if _likeness(before, after, still, _BROAD_PX) >= _MIN_LIKENESS else None


def carried(boxes_xyxy: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Where boxes are after a motion. They stay upright, and do not swell as the camera turns."""
    centres = (boxes_xyxy[:, :2] + boxes_xyxy[:, 2:]) / 2 @ motion[:2, :2].T + motion[:2, 2]
    halves = (boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]) / 2 * np.hypot(*motion[:2, 0])
    return np.hstack([centres - halves, centres + halves])


def _refined(before: np.ndarray, after: np.ndarray, shift: np.ndarray, levels: int) -> np.ndarray:
    height, width = after.shape
    grid = np.mgrid[_GRID_PX // 2 : width : _GRID_PX, _GRID_PX // 2 : height : _GRID_PX]
    points = grid.reshape(2, -1).T.astype(np.float32)
    points = points[((points + shift > 0) & (points + shift < (width, height))).all(1)]
    motion = None
    if len(points) >= _MIN_POINTS:
        ends, found, _ = cv2.calcOpticalFlowPyrLK(
            before,
            after,
            points,
            points + shift,
            winSize=(13, 13),
            maxLevel=levels,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        if (found := found.ravel() > 0).sum() >= _MIN_POINTS:
            motion, _ = cv2.estimateAffinePartial2D(
                points[found], ends[found], ransacReprojThreshold=_SWAY_PX, maxIters=100
            )
    if motion is None or not 0.5 < np.hypot(*motion[:, 0]) < 2:  # no lens zooms so fast
        return np.column_stack([np.eye(2), shift])
    return motion


def _likeness(before: np.ndarray, after: np.ndarray, motion: np.ndarray, px: int) -> float:
    """The correlation of detail from `px` to four times that size, where the two overlap."""
    size = after.shape[::-1]
    shared = cv2.warpAffine(np.ones_like(before), motion, size, flags=cv2.INTER_NEAREST) > 0
    if shared.mean() < _MIN_OVERLAP:
        return 0.0
    a, b = cv2.warpAffine(_detail(before, px), motion, size)[shared], _detail(after, px)[shared]
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-6))


def _detail(grey: np.ndarray, px: int) -> np.ndarray:
    small, large = (cv2.boxFilter(grey, cv2.CV_32F, (side, side)) for side in (px, 4 * px + 1))
    return small - large


def _centred(grey: np.ndarray) -> np.ndarray:
    return grey.astype(np.float32) - np.float32(grey.mean())
