"""Training recipes. `paper` follows the two papers; `field` tunes inside their scheme."""

from collections.abc import Iterable
from typing import Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from teascout.core.errors import TeascoutError

MOBILENET = "mobilenetv4_conv_small.e2400_r224_in1k"


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Schedule(_Settings):
    epochs: int = Field(ge=1)
    batch: int = Field(ge=2)
    optimizer: Literal["sgd", "adamw"]
    learning_rate: float
    weight_decay: float
    teacher_gain: float = Field(default=0, ge=0)  # the weight of imitating the recipe's teacher
    rounding: bool = False  # end the backbone's training with INT8's rounding


class DetectorRecipe(_Settings):
    attention: tuple[Literal["cbam", "gam", "plain"], ...] = ("cbam", "gam")
    width: Literal["n", "s"] = "n"
    activation: Literal["relu", "silu"]
    shared_backbone: str | None = None  # a timm name; without it each has its own CSP backbone
    frozen_stages: int = 0
    size_px: int = Field(ge=64, multiple_of=32)
    window_share: float = 1.0  # training pictures may be smaller than size_px, at the same scale
    mosaic_share: float
    free_rotation: bool = False
    pasted_leaves: int = 0  # at most, a picture
    simulated_share: float = 0.0
    box_gain: float = 0.05  # weights of the losses
    leaf_gain: float = 1.0
    class_gain: float = 0.025
    # A leaf's weight grows by this power of its length: small ones abound, and cannot be judged.
    size_power: float = 0.0
    schedule: Schedule


class ClassifierRecipe(_Settings):
    backbone: str | None = None  # a timm name; without it, the paper's CNN on hue and saturation
    frozen_stages: int = 0
    size_px: int = Field(ge=32)
    average_share: float = 0.5  # hybrid pooling's p: 0 is max pooling, 1 is average pooling
    strong_augmentation: bool = False
    simulated_share: float = 0.0
    schedule: Schedule


class ForestRecipe(_Settings):
    trees: int = 100
    views: int = 1  # augmented copies of each leaf that the trees see
    nests: int = 170
    iterations: int = 300


class Recipe(_Settings):
    preset: str
    seed: int = 0
    pretrained: bool = True
    segmenter: str | None = None  # a SAM 2 model on Hugging Face
    teacher: str = "facebook/dinov2-small"  # fetched only where a schedule has a teacher_gain
    photos_a_scene: int | None = None  # longer bursts are thinned evenly
    detector: DetectorRecipe
    classifier: ClassifierRecipe
    forest: ForestRecipe = ForestRecipe()

    @model_validator(mode="after")
    def _has_backbones_to_work_on(self) -> "Recipe":
        for schedule, backbone in (
            (self.detector.schedule, self.detector.shared_backbone),
            (self.classifier.schedule, self.classifier.backbone),
        ):
            if (schedule.rounding or schedule.teacher_gain) and not backbone:
                raise ValueError("rounding and teacher_gain need a timm backbone")
        return self


PRESETS = {
    "paper": Recipe(
        preset="paper",
        detector=DetectorRecipe(
            activation="silu",
            size_px=640,
            mosaic_share=1.0,
            schedule=Schedule(
                epochs=250, batch=8, optimizer="sgd", learning_rate=0.01, weight_decay=5e-4
            ),
        ),
        classifier=ClassifierRecipe(
            size_px=150,
            schedule=Schedule(
                epochs=30, batch=32, optimizer="adamw", learning_rate=1e-3, weight_decay=0.01
            ),
        ),
    ),
    "field": Recipe(
        preset="field",
        segmenter="facebook/sam2.1-hiera-tiny",
        photos_a_scene=10,
        detector=DetectorRecipe(
            activation="relu",
            shared_backbone=MOBILENET,
            frozen_stages=3,
            size_px=320,
            window_share=0.8,
            mosaic_share=0.35,
            free_rotation=True,
            pasted_leaves=4,
            simulated_share=0.16,
            box_gain=0.12,
            leaf_gain=2.5,
            class_gain=0.12,
            size_power=0.5,
            schedule=Schedule(
                epochs=200, batch=16, optimizer="adamw", learning_rate=2e-3, weight_decay=0.05
            ),
        ),
        classifier=ClassifierRecipe(
            backbone=MOBILENET,
            size_px=128,
            strong_augmentation=True,
            simulated_share=0.04,
            schedule=Schedule(
                epochs=40,
                batch=48,
                optimizer="adamw",
                learning_rate=1.5e-3,
                weight_decay=0.05,
                rounding=True,
            ),
        ),
        forest=ForestRecipe(views=4),
    ),
}


def fine_tuning(recipe: Recipe) -> Recipe:
    """The same networks with their backbones mostly frozen, so that a few photos do less harm."""
    changes = ["photos_a_scene=10", "detector.window_share=0.8"]
    for part, frozen, epochs, slower in (("detector", 5, 50, 2), ("classifier", 4, 60, 4)):
        rate = getattr(PRESETS[recipe.preset], part).schedule.learning_rate / slower
        schedule = {"epochs": epochs, "learning_rate": rate, "teacher_gain": 0, "rounding": False}
        changes += [f"{part}.schedule.{key}={value}" for key, value in schedule.items()]
        changes += [f"{part}.frozen_stages={frozen}"]
    return adjusted(recipe, changes)


def adjusted(recipe: Recipe, settings: Iterable[str]) -> Recipe:
    """Apply settings such as `detector.schedule.epochs=40`; values are YAML."""
    fields = recipe.model_dump()
    for setting in settings:
        key, _, value = setting.partition("=")
        *sections, last = key.strip().split(".")
        try:
            section = fields
            for name in sections:
                section = section[name]
            section[last] = yaml.safe_load(value)
            recipe = Recipe.model_validate(fields)
        except ValidationError as error:
            raise TeascoutError(f"{setting}: {error.errors()[0]['msg']}") from error
        except (KeyError, TypeError, yaml.YAMLError):
            raise TeascoutError(f"{setting}: not a setting like detector.width=s") from None
    return recipe
