"""A bundle's `manifest.json`: which graphs there are, how they connect, and the thresholds."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

FORMAT = 3

Precision = Literal["int8", "fp16", "fp32"]
FileName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*$", max_length=100)]  # never a path
Side = Annotated[int, Field(ge=16, le=4096)]
Share = Annotated[float, Field(ge=0, le=1)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class AnchorHead(_Section):
    """Raw YOLOv5 logits, (1, anchors, 5 + classes)."""

    kind: Literal["anchors"] = "anchors"
    strides: tuple[int, ...]
    anchors_wh: tuple[tuple[tuple[float, float], ...], ...]
    names_classes: bool = True  # False: it only finds leaves, and a row has five values


class BoxHead(_Section):
    """Decoded rows, (1, boxes, 4 + objectness + own classes): input pixels, then chances."""

    kind: Literal["boxes"] = "boxes"
    corners: bool = False  # x1, y1, x2, y2 in place of centre and size
    objectness: bool = False
    classes: tuple[int, ...]  # the bundle's index of each own class; empty if it only finds leaves
    min_score: Share = 0.25  # its own floor, before fusion
    max_iou: Share = 0.7

    @property
    def names_classes(self) -> bool:
        return bool(self.classes)


class DetectorSpec(_Section):
    name: str
    graph: FileName
    head: AnchorHead | BoxHead = Field(discriminator="kind")
    weight: float = Field(default=1.0, gt=0)  # in fusion; only the ratios matter


class Thresholds(_Section):
    """How evidence becomes an answer. `calibrate` fits these; a new bundle has `cautious()`."""

    min_score: float = Field(default=0.3, gt=0, lt=1)
    min_small_score: Share = 0.0  # for a leaf under min_leaf_px, which can only be `unreadable`
    detector_share: Share = 0.3  # of the class evidence; the rest is the forest's
    # Logistic model of being right, over: 1, forest's vote, detectors' class score, fused score.
    confidence_weights: tuple[float, float, float, float] = (-4.0, 4.0, 2.0, 1.0)
    healthy_score: Share = 0.6  # to that model, no healthy leaf has a lower fused score
    min_confidence: Share = 0.5
    min_vote: Share = 0.6  # of the forest, to flag a leaf
    min_healthy_vote: Share = 0.6  # and to clear one
    min_cause_share: Share = 0.0  # of the votes for damage, to name its cause
    max_unknown_vote: Share = 0.1
    max_novelty: float = 2.0
    min_leaf_px: int = 32
    min_sharpness: float = 0.0
    min_light: float = 0.0
    max_glare: Share = 1.0


def cautious(detectors_name_classes: bool, max_novelty: float) -> Thresholds:
    """For a bundle that has not been calibrated: no limit is looser than the starter's."""
    return Thresholds(
        min_score=0.4,
        min_small_score=0.6,
        detector_share=0.3 * detectors_name_classes,
        confidence_weights=(-3.0, 6.0, 0.0, 0.0),
        min_confidence=0,
        min_vote=0.75,
        min_healthy_vote=0.85,
        min_cause_share=0.7,
        max_unknown_vote=0.4,
        max_novelty=max_novelty,
        min_leaf_px=80,
        min_sharpness=0.43,
        min_light=40,
        max_glare=0.35,
    )


class Manifest(_Section):
    """A default is what bundles from before its field mean, and ids depend on it: it stays."""

    format: int = FORMAT
    name: str
    classes: tuple[str, ...] = Field(min_length=1)
    healthy: str | None = None  # the class that is no diagnosis
    damaged: str | None = None  # the class for damage whose cause it cannot name
    aliases: dict[str, str] = {}  # other names that data sets give to its classes
    detector_px: Side  # the detectors' square for a whole picture
    tile_px: Side | None = None  # their square for a tile of a large one, where that differs
    tile_span_px: Annotated[int, Field(ge=64)] = 640  # the finest tiles, in the picture's pixels
    centred: bool = False  # a picture goes in the middle of the detectors' square, not top left
    front: FileName | None = None  # feeds every detector; without it each takes the picture
    detectors: tuple[DetectorSpec, ...] = Field(min_length=1)
    crop_px: Side
    trunk: FileName | None = None  # frozen; it feeds `features`, which else takes the crops
    features: FileName
    precisions: tuple[Precision, ...] = ("fp16", "fp32")  # those that may be used
    refused: tuple[str, ...] = ()  # pairs that failed the gate, such as "tensorrt/int8"
    thresholds: Thresholds = Thresholds()
    false_alarm_rate: Share | None = None  # healthy validation leaves that got a diagnosis
    false_alarm_rates: dict[str, Share] = {}  # the same, for each class that flags a leaf
    files: dict[FileName, str] = {}  # SHA-256 of every other file

    @model_validator(mode="after")
    def _refers_to_its_own_classes(self) -> "Manifest":
        for role, name in (("healthy", self.healthy), ("damaged", self.damaged)):
            if name not in (None, *self.classes):
                raise ValueError(f"{role} is {name!r}, which is not among the classes")
        for head in (detector.head for detector in self.detectors):
            if isinstance(head, BoxHead) and set(head.classes) - set(range(len(self.classes))):
                raise ValueError("a detector has a class that is not among the classes")
        return self

    def allows(self, backend: str, precision: Precision) -> bool:
        return precision in self.precisions and f"{backend}/{precision}" not in self.refused

    @property
    def graphs(self) -> list[str]:
        front = [self.front] if self.front else []
        return [*front, *(detector.graph for detector in self.detectors), self.features]

    @property
    def detector_sides(self) -> tuple[int, ...]:
        """Each size of square that the detectors run at."""
        return tuple(dict.fromkeys((self.detector_px, self.tile_px or self.detector_px)))

    @property
    def damaged_index(self) -> int | None:
        return None if self.damaged is None else self.classes.index(self.damaged)

    @property
    def healthy_index(self) -> int | None:
        return None if self.healthy is None else self.classes.index(self.healthy)
