"""Training photos with an outline for each leaf, boxed by a person or found by the segmenter."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from teascout.core.boxes import enclosing, ious
from teascout.core.dataset import LabelledPhoto
from teascout.core.images import encode_jpeg, read_bgr
from teascout.core.leaf_art import Sprite
from teascout.core.preprocess import resize
from teascout.core.simulator import TeaRow
from teascout.training.augment import GREENNESS
from teascout.training.clutter import draw_clutter
from teascout.training.segmenter import Outline, Segmenter

UNBOXED = -1  # plainly a leaf, but nobody named it
DOUBTFUL = -2  # perhaps a leaf: finding it is neither rewarded nor punished
LOOSENESS = 1.06  # people box a leaf this much larger than it is
KEPT_SIDE_PX = 1280
_SHARPNESS_SIDE_PX = 320


@dataclass(frozen=True, eq=False)
class ExampleLeaf:
    outline_xy: np.ndarray  # (points, 2) float32 pixels
    label: int  # a class index, UNBOXED or DOUBTFUL
    traced: bool  # the outline follows the leaf's edge, so the leaf can be cut out
    box_xyxy: np.ndarray

    @cached_property
    def hull_xy(self) -> np.ndarray:
        """The outline stretched to fill the box: its bounds are the box, at any rotation."""
        low, high = enclosing(self.outline_xy).reshape(2, 2)
        stretch = (self.box_xyxy[2:] - self.box_xyxy[:2]) / np.maximum(high - low, 1e-6)
        return (self.outline_xy - low) * stretch + self.box_xyxy[:2]


class Example:
    """Holds its picture as a JPEG, so that thousands fit in memory."""

    def __init__(self, image_bgr: np.ndarray, leaves: list[ExampleLeaf], scene: str) -> None:
        self._jpeg = encode_jpeg(image_bgr, 97)
        self.height, self.width = image_bgr.shape[:2]
        self.leaves = leaves
        self.scene = scene

    def image_bgr(self, halved: bool = False) -> np.ndarray:
        """Shared between callers: do not draw on it."""
        return _decoded(self._jpeg, cv2.IMREAD_REDUCED_COLOR_2 if halved else cv2.IMREAD_COLOR)


@lru_cache(maxsize=1000)
def _decoded(jpeg: bytes, mode: int) -> np.ndarray:
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), mode)


def cut_out(image_bgr: np.ndarray, leaf: ExampleLeaf) -> Sprite:
    x, y, width, height = cv2.boundingRect(leaf.outline_xy)
    corner = np.array([max(x, 0), max(y, 0)])
    pixels = image_bgr[corner[1] : y + height + 1, corner[0] : x + width + 1].copy()
    return Sprite(pixels, (leaf.outline_xy - corner).astype(np.float32))


def thinned(photos: list[LabelledPhoto], most_a_scene: int | None) -> list[LabelledPhoto]:
    """Evenly spaced photos of each scene: the rest of a burst teaches little more."""
    if most_a_scene is None:
        return photos
    scenes = defaultdict(list)
    for photo in photos:
        scenes[photo.scene].append(photo)
    return [
        burst[index]
        for burst in scenes.values()
        for index in np.unique(np.linspace(0, len(burst) - 1, most_a_scene).round().astype(int))
    ]


def example_of(photo: LabelledPhoto, segmenter: Segmenter | None) -> Example:
    image = read_bgr(photo.path)
    shrink = min(1.0, KEPT_SIDE_PX / max(image.shape[:2]))
    width, height = (max(1, round(side * shrink)) for side in image.shape[1::-1])
    image = resize(image, width, height)
    size = np.array([width, height], np.float32)
    boxes = photo.boxes_px(width, height)
    outlines = segmenter(image, photo.boxes_xyxy) if segmenter else None
    leaves = [
        _boxed_leaf(box, int(label), outlines.boxed[index] if outlines else None, size)
        for index, (box, label) in enumerate(zip(boxes, photo.classes, strict=True))
    ]
    if outlines:
        leaves += _unboxed_leaves(image, outlines.unboxed, boxes)
    return Example(image, leaves, photo.scene)


def simulated_examples(names: tuple[str, ...], count: int, seed: int) -> list[Example]:
    """`count` views of the simulated row, and four times as many drawn pictures of no leaf."""
    # Other seeds than the demo's and the self-test's, which must stay unseen.
    row = TeaRow(seed=1000 + seed, sick_share=0.7)
    examples = []
    for index in range(count):
        view = row.view(index * 720 + 160)
        leaves = [
            ExampleLeaf(
                leaf.outline_xy,
                names.index(leaf.label) if leaf.label in names else UNBOXED,
                traced=False,
                box_xyxy=leaf.box_xyxy,
            )
            for leaf in view.leaves
        ]
        examples.append(Example(view.image_bgr, leaves, "simulated"))
    rng = np.random.default_rng(seed)
    return examples + [Example(draw_clutter(rng), [], "clutter") for _ in range(4 * count)]


def _boxed_leaf(
    box_xyxy: np.ndarray, label: int, outline: Outline | None, size: np.ndarray
) -> ExampleLeaf:
    if outline and len(outline.points) > 2:
        points = np.array(outline.points, np.float32) * size
        if ious(enclosing(points)[None], box_xyxy[None])[0, 0] > 0.65:
            return ExampleLeaf(points, label, outline.quality > 0.8, box_xyxy)
    turn = np.linspace(0, 2 * np.pi, 16, endpoint=False, dtype=np.float32)
    centre, half = (box_xyxy[2:] + box_xyxy[:2]) / 2, (box_xyxy[2:] - box_xyxy[:2]) / 2
    return ExampleLeaf(centre + half * np.c_[np.cos(turn), np.sin(turn)], label, False, box_xyxy)


def _unboxed_leaves(
    image_bgr: np.ndarray, outlines: list[Outline], boxed_xyxy: np.ndarray
) -> list[ExampleLeaf]:
    """Keep what is leaf-shaped, lit and in focus. The segmenter also outlines gaps and blur."""
    size = np.array(image_bgr.shape[1::-1], np.float32)
    side = _SHARPNESS_SIDE_PX
    small_bgr = resize(image_bgr, side, side)
    grey = cv2.cvtColor(small_bgr, cv2.COLOR_BGR2GRAY).astype(np.float32)
    detail = np.abs(cv2.Laplacian(cv2.GaussianBlur(grey, (0, 0), 0.7), -1))
    photo_light = max(small_bgr.mean(), 1)
    leaves = []
    for outline in outlines:
        fractions = np.array(outline.points, np.float32).reshape(-1, 2)
        points = fractions * size
        if len(points) < 3 or ious(enclosing(points)[None], boxed_xyxy).max(initial=0) > 0.5:
            continue
        mask = cv2.fillPoly(np.zeros((side, side), np.uint8), [np.int32(fractions * side)], 1)
        colour_bgr = np.array(cv2.mean(small_bgr, mask)[:3])
        light = colour_bgr.mean() / photo_light
        sharpness = cv2.mean(detail, mask)[0] / (colour_bgr.mean() + 40)
        solidity = cv2.contourArea(points) / max(cv2.contourArea(cv2.convexHull(points)), 1)
        if outline.quality < 0.82 or sharpness < 0.011 or solidity < 0.8 or light < 0.45:
            continue
        whole = ((fractions > 0.005) & (fractions < 0.995)).all()
        shaped = outline.quality >= 0.89 and solidity >= 0.88 and np.ptp(fractions, 0).max() > 0.13
        shown = sharpness >= 0.014 and light >= 0.65 and colour_bgr @ GREENNESS > 5
        clear = bool(whole and shaped and shown)
        box = enclosing(points)
        box += (LOOSENESS - 1) / 2 * np.tile(box[2:] - box[:2], 2) * [-1, -1, 1, 1]
        leaves.append(ExampleLeaf(points, UNBOXED if clear else DOUBTFUL, clear, box))
    return leaves
