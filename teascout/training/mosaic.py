"""Training pictures for the detectors: photos turned, scaled and tiled, with leaves pasted on."""

from collections import defaultdict

import cv2
import numpy as np

from teascout.core.boxes import areas, enclosing
from teascout.core.leaf_art import Sprite, moved, paste, placement
from teascout.core.preprocess import PAD_GREY, resize
from teascout.training.augment import evened_chances, refocused, relit, wilted
from teascout.training.blemishes import blemished, torn
from teascout.training.clutter import draw_sheet
from teascout.training.examples import DOUBTFUL, LOOSENESS, UNBOXED, Example, cut_out
from teascout.training.lesions import Grafter
from teascout.training.presets import DetectorRecipe

MIN_SIDE_PX = 5
MIN_VISIBLE = 0.55
MAX_CUTOUTS = 4000
GRAFTED_SHARE, BLEMISHED_SHARE = 0.45, 0.2  # of the unboxed leaves that are pasted
TORN_SHARE = 0.2  # of all that are pasted
PICKED_SHARE = 0.07  # of the pictures: one leaf on a sheet of paper
CROWDED_SHARE = 0.3  # one photo, overgrown with leaves of its own scene
MOST_IN_A_CROWD = 24

_Placed = tuple[np.ndarray, int, np.ndarray]  # an outline, its label, and the cell that cuts it off


class Mosaics:
    def __init__(
        self,
        examples: list[Example],
        simulated: list[Example],
        healthy: int | None,
        recipe: DetectorRecipe,
    ) -> None:
        self._examples, self._simulated, self._recipe = examples, simulated, recipe
        self.side_px = max(64, round(recipe.size_px * recipe.window_share / 32) * 32)
        main_labels = [e.leaves[0].label if e.leaves else DOUBTFUL for e in examples]
        self._chances = evened_chances([e.scene for e in examples], main_labels)
        self._cutouts: list[tuple[Sprite, int]] = []
        scenes = []
        for index in np.random.default_rng(0).permutation(len(examples)):
            if not recipe.pasted_leaves or len(self._cutouts) >= MAX_CUTOUTS:
                break
            image = examples[index].image_bgr()
            for leaf in examples[index].leaves:
                if leaf.traced:
                    self._cutouts.append((cut_out(image, leaf), leaf.label))
                    scenes.append((examples[index].scene, leaf.label))
        self._cutout_chances = evened_chances(scenes, [label for _, label in self._cutouts])
        self._kin: dict[str, list[int]] = defaultdict(list)
        for index, (scene, _) in enumerate(scenes):
            self._kin[scene].append(index)
        self._grafter = Grafter(
            (_shrunk(leaf, 200), label, scene)
            for (leaf, label), (scene, _) in zip(self._cutouts, scenes, strict=True)
            if label not in (healthy, UNBOXED)
        )

    def __len__(self) -> int:
        return len(self._examples)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A picture, and its leaves as rows of x1, y1, x2, y2, label."""
        choice = rng.random() if self._cutouts else 1
        if choice < PICKED_SHARE:
            return self._picked(rng)
        return self._crowded(rng) if choice < PICKED_SHARE + CROWDED_SHARE else self._tiled(rng)

    def _picked(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        canvas = draw_sheet(rng, self.side_px)
        leaf = self._paste(canvas, rng, rng.uniform(0.35, 1.1), spread=0.12)
        return refocused(wilted(canvas, rng), rng, 2.5), _visible_boxes([leaf], 0, self.side_px)

    def _crowded(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """All in one light, so that edges part the leaves and colour does not, as on a bush."""
        side = self.side_px
        canvas = np.empty((side, side, 3), np.uint8)
        example = self._photo(rng)
        placed = self._fill(canvas, np.array([0, 0, side, side]), example, rng, relight=False)
        under_pastes = len(placed)
        if kin := self._kin[example.scene]:
            share = np.exp(rng.uniform(np.log(0.14), np.log(0.75)))
            for _ in range(1 + int(rng.random() * min(share**-2, MOST_IN_A_CROWD))):
                length = share * rng.uniform(0.7, 1.3)
                placed.append(self._paste(canvas, rng, length, 0.48, rng.choice(kin)))
        return refocused(relit(canvas, rng), rng, 0.9), _visible_boxes(placed, under_pastes, side)

    def _tiled(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        side = self.side_px
        canvas = np.empty((side, side, 3), np.uint8)
        cuts = 0
        if rng.random() < self._recipe.mosaic_share:
            cuts = 1 if rng.random() < 0.75 else 2
        xs, ys = (_cut_points(rng, side, cuts) for _ in range(2))
        placed: list[_Placed] = []
        for row in range(cuts + 1):
            for column in range(cuts + 1):
                cell = np.array([xs[column], ys[row], xs[column + 1], ys[row + 1]])
                placed += self._fill(canvas, cell, self._any_example(rng), rng, relight=True)
        under_pastes = len(placed)
        if self._cutouts and rng.random() < 0.4:
            count = rng.integers(1, self._recipe.pasted_leaves * (cuts + 1) + 1)
            shares = np.exp(rng.uniform(np.log(0.2), np.log(0.7), count)) / (1 + 0.6 * cuts)
            placed += [self._paste(canvas, rng, share, spread=0.45) for share in shares]
        return refocused(canvas, rng, 0.9), _visible_boxes(placed, under_pastes, side)

    def _any_example(self, rng: np.random.Generator) -> Example:
        if self._simulated and rng.random() < self._recipe.simulated_share:
            return self._simulated[rng.integers(len(self._simulated))]
        return self._photo(rng)

    def _photo(self, rng: np.random.Generator) -> Example:
        return self._examples[rng.choice(len(self._examples), p=self._chances)]

    def _fill(
        self,
        canvas: np.ndarray,
        cell: np.ndarray,
        example: Example,
        rng: np.random.Generator,
        relight: bool,
    ) -> list[_Placed]:
        size, cell_size = np.array([example.width, example.height]), cell[2:] - cell[:2]
        scale = cell_size.max() / size.max() / rng.uniform(0.5, 1.1)
        stretch = np.exp(rng.uniform(-0.25, 0.25))
        scale_xy = scale * np.array([stretch * rng.choice([-1, 1]), 1 / stretch])
        angle = 0.0
        if self._recipe.free_rotation:
            angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else rng.normal(0, 0.15)
        slack = np.maximum(size - cell_size / scale, 0) / 2 + 0.08 * size
        matrix = placement(size / 2 + rng.uniform(-slack, slack), cell_size / 2, angle, scale_xy)

        source = example.image_bgr(halved=bool(scale < 0.6))
        if scale < 0.35:  # warping alone would alias
            source = resize(source, *np.maximum(size * scale * 1.3, 1).astype(int))
        from_source = matrix * [*(size / source.shape[1::-1]), 1]
        source = relit(source, rng) if relight else source
        canvas[cell[1] : cell[3], cell[0] : cell[2]] = cv2.warpAffine(
            source, from_source, cell_size.tolist(), borderValue=(PAD_GREY,) * 3
        )
        return [(moved(x.hull_xy, matrix) + cell[:2], x.label, cell) for x in example.leaves]

    def _paste(
        self,
        canvas: np.ndarray,
        rng: np.random.Generator,
        length: float,
        spread: float,
        kin: int | None = None,
    ) -> _Placed:
        """Any cut-out in a light of its own, or number `kin` in about its scene's.

        Its length, and how far its centre may be from the canvas's, are shares of a side.
        """
        side = self.side_px
        index = rng.choice(len(self._cutouts), p=self._cutout_chances) if kin is None else kin
        sprite, label = self._cutouts[index]
        size = np.array(sprite.pixels_bgr.shape[1::-1])
        scale = min(side * length / size.max(), 1.6) * np.exp(rng.uniform(-0.15, 0.15, 2))
        small = np.maximum((size * scale).astype(int), 2)
        pixels, outline = resize(sprite.pixels_bgr, *small), sprite.outline_xy * (small / size)
        choice = rng.random() if label == UNBOXED and small.max() > 40 else 1
        if choice < GRAFTED_SHARE:
            pixels, label = self._grafter(Sprite(pixels, outline), rng) or (pixels, label)
        elif choice < GRAFTED_SHARE + BLEMISHED_SHARE:  # still a leaf, and of no known class
            pixels = blemished(Sprite(pixels, outline), rng)
        sprite = Sprite(relit(pixels, rng, 0.8 if kin is None else 0.15), outline)
        if small.max() > 40 and rng.random() < TORN_SHARE:
            sprite = torn(sprite, rng)
        target = (0.5 + rng.uniform(-spread, spread, 2)) * side
        matrix = placement(small / 2, target, rng.uniform(0, 2 * np.pi), [rng.choice([-1, 1]), 1])
        outline = paste(canvas, sprite, matrix)
        return target + (outline - target) * LOOSENESS, label, np.array([0, 0, side, side])


def _shrunk(leaf: Sprite, side_px: int) -> Sprite:
    size = np.array(leaf.pixels_bgr.shape[1::-1])
    small = np.maximum(size * min(1, side_px / size.max()), 2).astype(int)
    return Sprite(resize(leaf.pixels_bgr, *small), leaf.outline_xy * (small / size))


def _cut_points(rng: np.random.Generator, side: int, cuts: int) -> list[int]:
    inner = (np.arange(1, cuts + 1) + rng.uniform(-0.3, 0.3, cuts)) * side / (cuts + 1)
    return [0, *inner.astype(int).tolist(), side]


def _visible_boxes(placed: list[_Placed], under_pastes: int, side: int) -> np.ndarray:
    """Box what shows of each leaf; one that is mostly cut off or covered becomes doubtful."""
    rows = []
    covered = np.zeros((side, side), np.uint8)
    for index in reversed(range(len(placed))):
        outline, label, cell = placed[index]
        whole = enclosing(outline)
        x1, y1, x2, y2 = whole.reshape(2, 2).clip(cell[:2], cell[2:]).round().astype(int).ravel()
        if min(x2 - x1, y2 - y1) < MIN_SIDE_PX:
            continue
        mask = np.zeros((y2 - y1, x2 - x1), np.uint8)
        cv2.fillPoly(mask, [(outline - (x1, y1)).round().astype(np.int32)], 1)
        showing = mask & ~covered[y1:y2, x1:x2]
        if index >= under_pastes:
            covered[y1:y2, x1:x2] |= mask
        area = cv2.contourArea(outline.astype(np.float32))
        visible = cv2.countNonZero(showing) / max(area, 1)
        if visible > 0.2:
            x, y, width, height = cv2.boundingRect(showing)
            box = [x1 + x, y1 + y, x1 + x + width, y1 + y + height]
            rows.append([*box, label if visible >= MIN_VISIBLE else DOUBTFUL])
    boxes = np.array(rows, np.float32).reshape(-1, 5)
    return boxes[areas(boxes) >= MIN_SIDE_PX**2]
