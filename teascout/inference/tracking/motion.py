"""How the camera moved between two frames, judged from small grey copies of them."""

import cv2
import numpy as np

from teascout.core.preprocess import resize

THUMBNAIL_PX = 160
_GRID_PX = 14
_SWAY_PX = 2.0  # a point may be this far off the camera's motion, as leaves in wind are
_MIN_POINTS = 8
_MIN_OVERLAP = 0.2
_MIN_LIKENESS = 0.5


def thumbnail(image_bgr: np.ndarray) -> np.ndarray:
    scale = THUMBNAIL_PX / max(image_bgr.shape[:2])
    height, width = (max(2 * _GRID_PX, round(side * scale)) for side in image_bgr.shape[:2])
    # Equalised, so that a cloud or a change of exposure is not taken for motion.
    return cv2.equalizeHist(cv2.cvtColor(resize(image_bgr, width, height), cv2.COLOR_BGR2GRAY))


def camera_motion(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """The (2, 3) shift, turn and zoom from one thumbnail to the next; None for another scene."""
    height, width = after.shape
    window = cv2.createHanningWindow((width, height), cv2.CV_32F)
    shift, _ = cv2.phaseCorrelate(_centred(before), _centred(after), window)
    # The correlation finds shifts too long for optical flow, but a turn can mislead it.
    for start in (shift, (0, 0)):
        motion = _refined(before, after, np.array(start, np.float32))
        if _likeness(before, after, motion) >= _MIN_LIKENESS:
            return motion
    return None


def carried(boxes_xyxy: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Where boxes are after a motion. They stay upright, and do not swell as the camera turns."""
    centres = (boxes_xyxy[:, :2] + boxes_xyxy[:, 2:]) / 2 @ motion[:, :2].T + motion[:, 2]
    halves = (boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]) / 2 * np.hypot(*motion[:, 0])
    return np.hstack([centres - halves, centres + halves])


def _refined(before: np.ndarray, after: np.ndarray, shift: np.ndarray) -> np.ndarray:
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
            maxLevel=2,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        if (found := found.ravel() > 0).sum() >= _MIN_POINTS:
            motion, _ = cv2.estimateAffinePartial2D(
                points[found], ends[found], ransacReprojThreshold=_SWAY_PX, maxIters=100
            )
    return np.column_stack([np.eye(2), shift]) if motion is None else motion


def _likeness(before: np.ndarray, after: np.ndarray, motion: np.ndarray) -> float:
    """The correlation of leaf-sized detail, where the two pictures overlap."""
    size = after.shape[::-1]
    shared = cv2.warpAffine(np.ones_like(before), motion, size, flags=cv2.INTER_NEAREST) > 0
    if shared.mean() < _MIN_OVERLAP:
        return 0.0
    a, b = cv2.warpAffine(_detail(before), motion, size)[shared], _detail(after)[shared]
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-6))


def _detail(grey: np.ndarray) -> np.ndarray:
    return cv2.boxFilter(grey, cv2.CV_32F, (5, 5)) - cv2.boxFilter(grey, cv2.CV_32F, (21, 21))


def _centred(grey: np.ndarray) -> np.ndarray:
    return grey.astype(np.float32) - np.float32(grey.mean())
