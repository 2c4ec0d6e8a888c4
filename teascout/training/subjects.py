"""Boxes for pictures of one leaf, so that the classifier learns on the crops that it will see."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from teascout.core.boxes import areas
from teascout.core.dataset import LabelledPhoto
from teascout.core.images import read_bgr
from teascout.core.progress import track
from teascout.inference.scout import Scout


def around_their_leaves(photos: Sequence[LabelledPhoto], scout: Scout) -> list[LabelledPhoto]:
    """Each unboxed picture with the box of its most prominent leaf; whole, where none is found."""

    def one(photo: LabelledPhoto) -> LabelledPhoto:
        if photo.boxed:
            return photo
        image = read_bgr(photo.path)
        with scout.runner() as runner:
            found = scout.pipeline.locate(runner, image).leaves
        if not len(found):
            return photo
        box = found.boxes_xyxy[np.argmax(found.scores * areas(found.boxes_xyxy))]
        fractions = box / np.tile(image.shape[1::-1], 2)
        return replace(photo, boxes_xyxy=fractions[None].astype(np.float32))

    return list(track(scout.map(one, photos), "finding the leaves", len(photos)))
