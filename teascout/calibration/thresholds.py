"""Fitting fusion weights, thresholds and confidence on validation photos.

Each limit answers to one rate that users care about, not to a score that mixes them.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from teascout.bundle.files import Bundle
from teascout.bundle.manifest import Manifest, Thresholds, cautious
from teascout.bundle.prototypes import limit_above
from teascout.core.boxes import ious, longest_sides, match
from teascout.core.progress import logger, track
from teascout.datasets.dataset import LabelledPhoto
from teascout.evaluation.observe import Observation, observation, observe, with_thresholds
from teascout.inference.decision import guess, shares_of
from teascout.inference.evidence import Evidence
from teascout.inference.heads import sigmoid
from teascout.inference.legibility import measures
from teascout.inference.pipeline import Pipeline
from teascout.inference.scout import Scout
from teascout.media.images import read_bgr

SCORES = (0.25, 0.3, 0.35, 0.4, 0.45, 0.5)
FIRST_DETECTOR_WEIGHTS = (1.0, 0.5, 2.0)
FOUND_SHARE = 0.99  # of the leaves that the lowest score finds
# Each limit's loosest value, and the share of leaves that may be wrong before it is raised. A
# validation set is kinder than a new garden, so the values come from leaving whole gardens out.
FLAGGING = 0.6, 0.015  # healthy leaves that are flagged
CLEARING = 0.8, 0.03  # sick leaves that are cleared
NAMING = 0.6, 0.03  # known causes that are misnamed
MAX_UNKNOWN_VOTE = 0.6
_STRICTEST = 0.97
FAMILIAR_SHARE = 0.995  # of the leaves stay under the novelty limit
POOREST_SHARE = 0.03  # of the labelled leaves: those that mark the edge of the readable
SMALLEST_LEAF_PX = 32
MIN_LEAVES = 50
CLEAR_GAIN = 0.01  # a validation set is small: a lesser gain is noise, and the default stays


def fitted(bundle: Bundle, val: Sequence[LabelledPhoto], names: Sequence[str]) -> Bundle:
    """`names`, the labels of `val`, begin with the bundle's classes.

    A small `val` shows too few mistakes, so it leaves the limits as they are.
    """
    earlier, classes = bundle.manifest.thresholds, len(bundle.manifest.classes)
    few = sum(int((photo.classes < classes).sum()) for photo in val) < MIN_LEAVES
    scout = Scout(bundle, precision="fp32", lanes=None)
    if few:
        logger.warning(f"keeping the earlier thresholds, since val has under {MIN_LEAVES} leaves")
        seen = observe(scout, val, "judging")
    else:
        named = any(detector.head.names_classes for detector in bundle.manifest.detectors)
        usual = cautious(named, earlier.max_novelty)
        start = usual.model_dump() | _readable(val, classes, usual) | {"min_score": SCORES[0]}
        bundle = _best_fusion(scout.with_bundle(with_thresholds(bundle, **start)), val)
        seen = observe(scout.with_bundle(bundle), val, "fitting thresholds")
        bundle = bundle.with_manifest(thresholds=limits_for(seen, bundle.manifest))
    return bundle.with_manifest(**false_alarms(seen, bundle.manifest, names))


def limits_for(seen: Sequence[Observation], manifest: Manifest) -> Thresholds:
    """From evidence that was gathered at the lowest score."""
    evidence = Evidence.joined([one.evidence for one in seen])
    truth = np.concatenate([_true_classes(one) for one in seen])
    judged = (truth >= 0) & (truth < len(manifest.classes))
    # Torn and browned leaves score lower, and must not be outvoted by the healthy ones.
    kinds = [evidence.scores[judged & ((truth == manifest.healthy_index) == k)] for k in (0, 1)]
    min_score = max(
        s for s in SCORES if all((own >= s).sum() >= FOUND_SHARE * len(own) for own in kinds)
    )
    read = judged & evidence.readable & (evidence.scores >= min_score)
    evidence, truth = evidence[read], truth[read]
    limits = manifest.thresholds.model_copy(update={"min_score": min_score})
    if not len(truth):
        return limits

    clean = truth == manifest.healthy_index
    classes, backing, _ = guess(evidence, manifest)
    clears = classes == manifest.healthy_index
    changes: dict[str, object] = {
        "max_novelty": limit_above(evidence.novelty, FAMILIAR_SHARE),
        "max_unknown_vote": MAX_UNKNOWN_VOTE,
        "min_vote": _least((backing * ~clears)[clean], *FLAGGING) or limits.min_vote,
        "min_healthy_vote": _least((backing * clears)[~clean], *CLEARING)
        or limits.min_healthy_vote,
    }
    if manifest.damaged:
        known = ~clean & (truth != manifest.damaged_index)
        harm = shares_of(evidence[known], manifest)[1]
        harm *= np.arange(harm.shape[1]) != manifest.healthy_index
        misnamed = (harm.argmax(1) != manifest.damaged_index) & (harm.argmax(1) != truth[known])
        share = _least(misnamed * harm.max(1) / (harm.sum(1) + 1e-9), *NAMING)
        changes["min_cause_share"] = share or limits.min_cause_share
    limits = limits.model_copy(update=changes)

    classes, _, support = guess(evidence, manifest.model_copy(update={"thresholds": limits}))
    vague = (classes == manifest.damaged_index) | (truth == manifest.damaged_index)
    right = (classes == truth) | (vague & ~clean & ~clears)
    weights = fit_logistic(support, right, np.array(limits.confidence_weights))
    return limits.model_copy(update={"confidence_weights": tuple(weights.round(3).tolist())})


def _least(wrong_votes: np.ndarray, loosest: float, share: float) -> float | None:
    """The lowest limit that at most `share` of these reach; None if they are too few to tell."""
    if len(wrong_votes) * share < 1:
        return None
    limits = np.arange(loosest, _STRICTEST, 0.01).round(2).tolist()
    return next((limit for limit in limits if (wrong_votes >= limit).mean() <= share), _STRICTEST)


def _readable(val: Sequence[LabelledPhoto], classes: int, most: Thresholds) -> dict[str, float]:
    """Limits on readable leaves: `most`, or less where people could judge poorer ones."""
    rows = []
    for photo in val:
        image = read_bgr(photo.path)
        boxes = photo.boxes_px(*image.shape[1::-1])[photo.classes < classes]
        rows.append(np.vstack([longest_sides(boxes), measures(image, boxes)[:2]]))
    # A detector's box differs from a person's, hence the slack.
    length, sharpness, light = 0.9 * np.quantile(np.hstack(rows), POOREST_SHARE, axis=1)
    return {
        "min_leaf_px": int(np.clip(length, SMALLEST_LEAF_PX, most.min_leaf_px)),
        "min_sharpness": min(round(float(sharpness), 2), most.min_sharpness),
        "min_light": min(round(float(light)), most.min_light),
    }


def _best_fusion(scout: Scout, val: Sequence[LabelledPhoto]) -> Bundle:
    """The weights under which the best-scored boxes are most often on a labelled leaf."""
    bundle, trials = scout.bundle, []
    first, *others = (d.model_copy(update={"weight": 1.0}) for d in bundle.manifest.detectors)
    for weight in FIRST_DETECTOR_WEIGHTS if others else (1.0,):
        weighted = (first.model_copy(update={"weight": weight}), *others)
        trial = bundle.with_manifest(detectors=weighted)
        located = scout.map(partial(_located, scout.with_bundle(trial).pipeline), val)
        seen = list(track(located, "fitting fusion weights", len(val)))
        scores = np.concatenate([one.evidence.scores for one in seen])
        hits = np.concatenate([_true_classes(one) >= 0 for one in seen])[np.argsort(-scores)]
        labelled = sum(len(photo.classes) for photo in val)
        precision = (hits * hits.cumsum() / np.arange(1, len(hits) + 1)).sum() / labelled
        trials.append((precision + CLEAR_GAIN * (weight == 1), trial))
    return max(trials, key=lambda trial: trial[0])[1]


def _located(pipeline: Pipeline, photo: LabelledPhoto) -> Observation:
    """Its leaves, found and not read."""
    image = read_bgr(photo.path)
    found = pipeline.locate(image)
    unread = pipeline.read(found, [], np.zeros(len(found.leaves)))
    return observation(photo, (image.shape[1], image.shape[0]), unread)


def _true_classes(one: Observation) -> np.ndarray:
    """The label of each leaf in the evidence; -1 for an unboxed one."""
    matches = match(ious(one.evidence.boxes_xyxy, one.truth.boxes_xyxy))
    return np.append(one.truth.classes, -1)[matches]


def fit_logistic(inputs: np.ndarray, outcomes: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Logistic regression by damped Newton steps, held near `prior` where the data is thin."""
    pull = 0.25
    weights = prior.astype(np.float64)
    for _ in range(200):
        chances = sigmoid(inputs @ weights)
        slope = inputs.T @ (chances - outcomes) + pull * (weights - prior)
        curve = (inputs.T * (chances * (1 - chances))) @ inputs + pull * np.eye(len(prior))
        step = np.linalg.solve(curve, slope)
        weights -= step / max(1, np.abs(step).max())
    return weights


def false_alarms(
    seen: Sequence[Observation], manifest: Manifest, names: Sequence[str]
) -> dict[str, object]:
    """The manifest's rates, by Laplace's rule, so that a few healthy leaves promise no zero."""
    said = Counter(
        outcome.leaf.label
        for one in seen
        for outcome in one.outcomes(manifest, names)
        if outcome.leaf and outcome.truth and outcome.truth == manifest.healthy
    )
    if not said:
        return {"false_alarm_rate": None, "false_alarm_rates": {}}

    def rate(labels: Sequence[str]) -> float:
        return round((sum(said[label] for label in labels) + 1) / (said.total() + 2), 4)

    flags = [name for name in manifest.classes if name != manifest.healthy]
    return {"false_alarm_rate": rate(flags), "false_alarm_rates": {f: rate([f]) for f in flags}}
