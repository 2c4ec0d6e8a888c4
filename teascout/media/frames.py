"""A picture on its way to be judged."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from teascout.core.geo import UNKNOWN_POSE, Pose


class LazyPixels(Protocol):
    """A picture as its decoder or camera left it, which is converted only when it is read."""

    @property
    def size(self) -> tuple[int, int]: ...

    @property
    def bgr(self) -> np.ndarray: ...

    @property
    def grey(self) -> np.ndarray: ...

    @property
    def digest(self) -> int: ...


@dataclass(frozen=True, eq=False)
class Frame:
    """The pixels of a photo, or of one moment of a video or camera, and where they came from."""

    pixels: np.ndarray | LazyPixels  # an array is BGR
    number: int = 0  # rises by more than one across dropped frames
    monotonic_s: float = 0.0  # of capture: a camera's by time.monotonic(), a video's from its start
    source: str = ""
    pose: Pose = UNKNOWN_POSE
    time_s: float | None = None  # of capture, since 1970 UTC, where the file says
    infrared: bool = False  # thermal or multispectral, whatever colours it is shown in

    @property
    def image_bgr(self) -> np.ndarray:
        """(height, width, 3) uint8. It is converted once, for all copies of the frame."""
        return self.pixels if isinstance(self.pixels, np.ndarray) else self.pixels.bgr

    @property
    def grey(self) -> np.ndarray:
        """(height, width) uint8, not to be written to. A video's levels may span only 16 to 235."""
        if isinstance(self.pixels, np.ndarray):
            return cv2.cvtColor(self.pixels, cv2.COLOR_BGR2GRAY)
        return self.pixels.grey

    @property
    def digest(self) -> int:
        """Equal, within one process, for a picture that is repeated exactly."""
        if isinstance(self.pixels, np.ndarray):
            return hash(self.pixels[::8].tobytes())
        return self.pixels.digest

    @property
    def width(self) -> int:
        return self.pixels.shape[1] if isinstance(self.pixels, np.ndarray) else self.pixels.size[0]

    @property
    def height(self) -> int:
        return self.pixels.shape[0] if isinstance(self.pixels, np.ndarray) else self.pixels.size[1]
