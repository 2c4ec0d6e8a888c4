"""Judging one picture. Whatever needs an answer about a picture, or its evidence, calls `judge`."""

from dataclasses import dataclass, replace

from teascout.bundle.manifest import Manifest
from teascout.core.results import Flaw, Result
from teascout.inference.decision import decide
from teascout.inference.evidence import Evidence
from teascout.inference.ground import place, too_far
from teascout.inference.pipeline import Pipeline, Sightings
from teascout.inference.quality import flaw
from teascout.media.frames import Frame


@dataclass(frozen=True, eq=False)
class Judged:
    """A frame and its result. One that was not assessed has neither `found` nor `evidence`."""

    frame: Frame
    result: Result
    found: Sightings | None = None
    evidence: Evidence | None = None


def judge(frame: Frame, pipeline: Pipeline, classify: bool = True) -> Judged:
    """Without `classify`, leaves are only found: a tracker names those that it has not read yet."""
    manifest, result = pipeline.manifest, unsearched(frame, pipeline.manifest)
    if reason := result.reason or flaw(frame.image_bgr):
        return Judged(frame, replace(result, reason=reason))
    found = pipeline.locate(frame.image_bgr)
    if not classify:
        return Judged(frame, result, found)
    evidence = pipeline.classify(frame.image_bgr, found)
    leaves = decide(evidence, manifest)
    return Judged(frame, place(replace(result, leaves=leaves), frame.pose), found, evidence)


def unsearched(frame: Frame, manifest: Manifest) -> Result:
    """What can be said of a frame without its pixels."""
    size = frame.width, frame.height
    reason = too_far(frame.pose, *size, manifest.thresholds.min_leaf_px)
    if frame.infrared:
        reason = f"{Flaw.COLOURLESS}: a thermal or multispectral picture; use the colour camera's"
    return Result(frame.source, frame.number, *size, reason=reason, pose=frame.pose)
