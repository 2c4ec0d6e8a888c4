"""`Scout`: teascout's interface for Python."""

import copy
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from teascout.bundle.files import Bundle
from teascout.bundle.manifest import Precision
from teascout.bundle.store import resolve_model
from teascout.core.errors import ImageError, TeascoutError
from teascout.core.geo import UNKNOWN_POSE, Pose
from teascout.core.machine import cores
from teascout.core.results import Result
from teascout.inference.judging import Judged, judge
from teascout.inference.lanes import Lanes
from teascout.inference.pipeline import Pipeline
from teascout.inference.previews import showable
from teascout.inference.selection import choose
from teascout.media.frames import Frame
from teascout.media.images import naming_lack_of_memory
from teascout.media.inputs import Picture, frame_of, media_files, pictures_in
from teascout.media.video import is_video

T = TypeVar("T")
U = TypeVar("U")

MAX_LANES = 8


class Scout:
    """Finds and names the leaves in pictures. Safe to call from several threads.

    `model` is a bundle's folder or zip, or "starter"; by default, the one that `teascout scan`
    uses. `backend` and `precision` default to the fastest that work here. `lanes` is how many
    copies of the engines work at once: 1 has the whole machine, and the lowest latency on a small
    picture; None, one a core, is quickest for many pictures or a large one.

    Call it for one picture, and `scan` for many. Its other members serve teascout itself.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Bundle | None = None,
        backend: str | None = None,
        precision: Precision | None = None,
        lanes: int | None = 1,
    ) -> None:
        self.bundle = model if isinstance(model, Bundle) else resolve_model(model)
        self.lanes = lanes or min(cores(), MAX_LANES)
        self.choice = choose(self.bundle, backend, precision, self.lanes)
        self.runner = Lanes(self.choice.backend, self.lanes)
        self.pipeline = Pipeline(self.bundle, self.runner, self.lanes)

    def __call__(
        self,
        image: Picture,
        source: str | None = None,
        frame: int = 0,
        *,
        distance_m: float | None = None,
    ) -> Result:
        """Judge a photo's path, a PIL image, or a (height, width, 3) uint8 BGR array.

        `source` and `frame` name it in the result. `distance_m` is as `scan --distance`.
        """
        file = _path_of(image)
        if file and (file.is_dir() or is_video(file)):
            raise ImageError(f"{file} holds many pictures; give it to `scan`")
        read = frame_of(image)
        named = replace(read, source=source or read.source, number=frame)
        return showable(self.judge(named, _stated(distance_m)), file)

    def scan(
        self, images: Picture | Iterable[Picture], *, distance_m: float | None = None
    ) -> Iterator[Result]:
        """Judge a folder, a video, or many of these and of pictures: in order, on every lane.

        A file that was named and cannot be read raises ImageError. One in a folder gives a warning.
        """
        stated = _stated(distance_m)
        is_batch = isinstance(images, np.ndarray) and images.ndim == 4
        is_one = isinstance(images, str | os.PathLike | Image.Image | np.ndarray) and not is_batch
        many: Any = [images] if is_one else images

        def jobs() -> Iterator[tuple[Picture | Frame | ImageError, Path | None, bool]]:
            for image in many:
                if (path := _path_of(image)) is None:
                    yield frame_of(image), None, True  # now: its maker may close a PIL image next
                    continue
                for file in media_files([path]):
                    yield from ((picture, file, file == path) for picture in pictures_in(file))

        def work(job: tuple[Picture | Frame | ImageError, Path | None, bool]) -> Result | None:
            picture, file, named = job
            if isinstance(judged := self.attempt(picture, stated), Judged):
                return showable(judged, file)
            if named:
                raise judged
            warnings.warn(f"skipped {judged}", stacklevel=1)
            return None

        return filter(None, self.map(work, jobs()))

    def judge(
        self, picture: Picture | Frame, stated: Pose = UNKNOWN_POSE, classify: bool = True
    ) -> Judged:
        """The result with its frame and evidence. `stated` is what the user says of the camera."""
        frame = frame_of(picture)
        frame = replace(frame, pose=frame.pose.with_stated(stated))
        return judge(frame, self.pipeline, classify)

    def attempt(
        self, picture: Picture | Frame | ImageError, stated: Pose = UNKNOWN_POSE
    ) -> Judged | ImageError:
        """As `judge`, but damage is a value, so that a scan can go on."""
        if isinstance(picture, ImageError):
            return picture
        try:
            with naming_lack_of_memory(str(getattr(picture, "source", picture))):
                return self.judge(picture, stated)
        except ImageError as error:
            return ImageError(str(error))  # without its traceback, which holds the file's bytes

    def with_bundle(self, bundle: Bundle) -> "Scout":
        """A scout on the same engines, for a bundle that differs only in thresholds or weights."""
        twin = copy.copy(self)
        twin.bundle, twin.pipeline = bundle, Pipeline(bundle, self.runner, self.lanes)
        return twin

    def map(self, work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
        """Do `work`, which calls this scout, on each item: in order, a bounded number ahead."""
        workers = max(2, self.lanes)  # a lone lane gets a helper, to decode while it infers
        pending: deque[Future[U]] = deque()
        pool = ThreadPoolExecutor(workers, "scout")
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                while pending and (len(pending) >= 3 * workers or pending[0].done()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _path_of(image: Picture) -> Path | None:
    return Path(image) if isinstance(image, str | os.PathLike) else None


def _stated(distance_m: float | None) -> Pose:
    if distance_m is not None and not distance_m > 0:
        raise TeascoutError(f"distance_m must be above 0, not {distance_m}")
    return Pose(height_m=distance_m)
