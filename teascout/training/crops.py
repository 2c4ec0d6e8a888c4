"""Training crops for the classifier."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from teascout.core.boxes import enclosing, intersections, longest_sides
from teascout.core.leaf_art import Sprite, moved, paste, placement
from teascout.core.preprocess import crop, leaf_crops, resize
from teascout.training.augment import (
    colour_cast,
    evened_chances,
    glinting,
    refocused,
    relit,
    retextured,
    wilted,
)
from teascout.training.blemishes import blemished
from teascout.training.examples import Example
from teascout.training.lesions import Grafter, mask_of
from teascout.training.presets import ClassifierRecipe

MIN_UNBOXED_PX = 70
MIN_DETAIL = 0.019  # a blur must not be taught as healthy
# Shares of the crops drawn; the rest are leaves as they were photographed.
BACKGROUND_SHARE, BLEMISHED_SHARE, GRAFTED_SHARE = 0.08, 0.13, 0.22
MODEL_LABELLED_SHARE = 0.36  # of that rest


@dataclass(frozen=True, eq=False)
class Patch:
    """A leaf with enough of its surroundings to be turned."""

    pixels_bgr: np.ndarray
    hull_xy: np.ndarray
    outline_xy: np.ndarray | None  # where the leaf can be cut out
    label: int
    model_labelled: bool
    scene: str

    @property
    def sprite(self) -> Sprite:
        assert self.outline_xy is not None
        return Sprite(self.pixels_bgr, self.outline_xy)


def patches_of(examples: list[Example], healthy: int | None, side_px: int) -> list[Patch]:
    """Every boxed leaf; and, where `healthy` is a class, unboxed leaves presumed to be so."""
    patches = []
    for example in examples:
        image = example.image_bgr()
        for leaf in example.leaves:
            length = longest_sides(leaf.box_xyxy)
            presumed = leaf.label < 0
            label = healthy if presumed and length >= MIN_UNBOXED_PX else leaf.label
            if label is None or label < 0:
                continue
            centre = (leaf.box_xyxy[:2] + leaf.box_xyxy[2:]) / 2
            corner = np.maximum(centre - 0.75 * length, 0).round()
            around = crop(image, np.r_[corner, centre + 0.75 * length])
            size = np.array(around.shape[1::-1])
            kept = np.maximum(size * min(1, 1.6 * side_px / length), 1).astype(int)
            hull, outline = ((xy - corner) * kept / size for xy in (leaf.hull_xy, leaf.outline_xy))
            pixels = resize(around, *kept).copy()
            if presumed and _detail(Sprite(pixels, outline), side_px) < MIN_DETAIL:
                continue
            traced = outline if leaf.traced or presumed else None
            patches.append(Patch(pixels, hull, traced, label, presumed, example.scene))
    return patches


def _detail(leaf: Sprite, side_px: int) -> float:
    """How much texture shows inside the outline, at the classifier's scale."""
    scale = side_px / longest_sides(enclosing(leaf.outline_xy))
    size = np.maximum(np.array(leaf.pixels_bgr.shape[1::-1]) * scale, 8).astype(int)
    grey = resize(cv2.cvtColor(leaf.pixels_bgr, cv2.COLOR_BGR2GRAY), *size).astype(np.float32)
    inside = cv2.erode(resize(mask_of(leaf), *size), np.ones((7, 7), np.uint8))
    return cv2.mean(np.abs(cv2.Laplacian(grey, -1)), inside)[0] / (cv2.mean(grey, inside)[0] + 40)


class Crops:
    """Draws (crop, label, whether the label is only presumed). Label `other` is no known class."""

    def __init__(
        self,
        examples: list[Example],
        simulated: list[Example],
        healthy: int | None,
        other: int,
        recipe: ClassifierRecipe,
    ) -> None:
        self._examples, self._recipe, self.other = examples, recipe, other
        self.patches = patches_of(examples, healthy, recipe.size_px)
        self._simulated = patches_of(simulated, None, recipe.size_px)
        self._clutter = [example for example in simulated if not example.leaves]
        presumed = np.array([patch.model_labelled for patch in self.patches])
        self._chances = evened_chances(
            [(patch.scene, patch.label) for patch in self.patches],
            [(patch.label, patch.model_labelled) for patch in self.patches],
        )
        if presumed.any():
            self._chances[presumed] *= MODEL_LABELLED_SHARE / self._chances[presumed].sum()
            self._chances[~presumed] *= (1 - MODEL_LABELLED_SHARE) / self._chances[~presumed].sum()
        self._traced = [patch for patch in self.patches if patch.outline_xy is not None]
        self._clean = [patch for patch in self._traced if patch.label == healthy]
        self._grafter = Grafter(
            (patch.sprite, patch.label, patch.scene)
            for patch in self._traced
            if patch.label != healthy and self._clean
        )

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, int, bool]:
        if self._recipe.strong_augmentation and (made := self._made_up(rng)):
            return made
        if self._simulated and rng.random() < self._recipe.simulated_share:
            patch = self._simulated[rng.integers(len(self._simulated))]
        else:
            patch = self.patches[rng.choice(len(self.patches), p=self._chances)]
        return self.view(patch, rng), patch.label, patch.model_labelled

    def _made_up(self, rng: np.random.Generator) -> tuple[np.ndarray, int, bool] | None:
        choice = rng.random()
        if choice < BACKGROUND_SHARE:
            drawn = bool(self._clutter) and choice > BACKGROUND_SHARE / 3
            background = self._background(self._clutter if drawn else self._examples, rng)
            return None if background is None else (background, self.other, not drawn)
        if choice < BACKGROUND_SHARE + BLEMISHED_SHARE and self._traced:
            # Also on the leaves in focus, which are mostly sick ones.
            hosts = self._clean if self._clean and rng.random() < 0.8 else self._traced
            host = hosts[rng.integers(len(hosts))]
            damaged = replace(host, pixels_bgr=blemished(host.sprite, rng))
            return self.view(damaged, rng), self.other, False
        if choice > 1 - GRAFTED_SHARE and self._clean:
            host = self._clean[rng.integers(len(self._clean))]
            if graft := self._grafter(host.sprite, rng):
                return self.view(replace(host, pixels_bgr=graft[0]), rng), graft[1], True
        return None

    def view(self, patch: Patch, rng: np.random.Generator) -> np.ndarray:
        """The patch as a detector might box it, seen at another angle and in other light."""
        side, strong = self._recipe.size_px, self._recipe.strong_augmentation
        pixels = patch.pixels_bgr
        if strong and patch.outline_xy is not None and rng.random() < 0.35:
            # So that the surroundings cannot give the class away.
            elsewhere = self.patches[rng.integers(len(self.patches))].pixels_bgr
            pixels = cv2.resize(elsewhere[: len(elsewhere) // 2 + 1], pixels.shape[1::-1])
            paste(pixels, patch.sprite, np.eye(2, 3))
        free = strong and rng.random() < 0.6
        angle = rng.uniform(0, 2 * np.pi) if free else rng.integers(4) * np.pi / 2
        turn = placement(np.zeros(2), np.zeros(2), angle, [rng.choice([-1, 1]), 1])
        box = enclosing(moved(patch.hull_xy, turn))
        box += np.tile(box[2:] - box[:2], 2) * rng.normal(0, 0.05, 4).clip(-0.15, 0.15)
        turn[:, 2] -= box[:2]
        matrix = turn * (side / np.maximum(box[2:] - box[:2], 1))[:, None]
        view = cv2.warpAffine(pixels, matrix, (side, side), borderMode=cv2.BORDER_REFLECT)
        if not strong:
            return view
        if rng.random() < 0.18:  # as a small leaf would be
            small = int(side * rng.uniform(0.4, 0.85))
            view = cv2.resize(resize(view, small, small), (side, side))
        if rng.random() < 0.2:
            view = glinting(view, rng)
        view = retextured(view, rng) if rng.random() < 0.3 else refocused(view, rng, 0.8)
        choice = rng.random()
        if choice < 0.4:  # a leaf that is evenly less green is not sick
            return relit((wilted if choice < 0.15 else colour_cast)(view, rng), rng, 0.5)
        return relit(view, rng, 0.8)

    def _background(self, examples: list[Example], rng: np.random.Generator) -> np.ndarray | None:
        """A piece of a photo that holds little of any leaf, or None after a few misses."""
        for _ in range(5):
            example = examples[rng.integers(len(examples))]
            size = np.array([example.width, example.height])
            extent = size * rng.uniform(0.15, 0.6, 2)
            corner = rng.uniform(0, size - extent)
            box = np.r_[corner, corner + extent][None]
            leaves = [leaf.box_xyxy for leaf in example.leaves]
            if intersections(box, np.reshape(leaves, (-1, 4))).sum() < 0.1 * extent.prod():
                return relit(leaf_crops(example.image_bgr(), box, self._recipe.size_px)[0], rng)
        return None


def plain_crops(examples: list[Example], side_px: int) -> tuple[np.ndarray, np.ndarray]:
    """The boxed leaves as the device would crop them, and their classes."""
    boxed = [(example, leaf) for example in examples for leaf in example.leaves if leaf.label >= 0]
    crops = [
        leaf_crops(example.image_bgr(), leaf.box_xyxy[None], side_px) for example, leaf in boxed
    ]
    return np.concatenate(crops), np.array([leaf.label for _, leaf in boxed])
