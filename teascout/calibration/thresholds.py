"""Fitting fusion weights, thresholds and confidence on validation photos."""

from collections.abc import Sequence

import numpy as np

from teascout.calibration.observe import Observation, observe, with_thresholds
from teascout.core.boxes import ious, longest_sides
from teascout.core.bundle import Bundle
from teascout.core.dataset import LabelledPhoto
from teascout.core.heads import sigmoid
from teascout.core.images import read_bgr
from teascout.core.leaf_score import leaf_score
from teascout.core.manifest import Manifest, Thresholds
from teascout.core.metrics import average_precisions, match
from teascout.core.preprocess import crop, resize
from teascout.core.progress import say
from teascout.inference.decision import decide, guess
from teascout.inference.evidence import Evidence
from teascout.inference.scout import Scout

SCORES = (0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5)
CONFIDENCES = (0.5, 0.55, 0.6, 0.65, 0.7)
FIRST_DETECTOR_WEIGHTS = (1.0, 0.5, 2.0)
LEAF_SIZES_PX = (32, 48, 64, 96, 128)
FAMILIAR_SHARE = 0.97  # of rightly named leaves stay under the novelty limit
READABLE_SHARE = 0.95  # of its best accuracy, the forest keeps at the smallest leaf allowed
CLEARED_SHARE = 0.9  # of the healthy answers outlast a stricter confidence
MIN_LEAVES = 50
CLEAR_GAIN = 0.01  # a validation set is small: a lesser gain is noise, and the default stays


def fitted(bundle: Bundle, val: Sequence[LabelledPhoto]) -> tuple[Bundle, dict[int, float]]:
    """The bundle with its thresholds fitted, and its accuracy on leaves shrunk to each size.

    A small `val` shows too few mistakes, so it does not replace limits that were fitted before.
    """
    earlier = bundle.manifest.thresholds
    bundle = with_thresholds(bundle, **Thresholds(min_score=SCORES[0]).model_dump())
    scout = Scout(bundle, precision="fp32", lanes=None)
    bundle, seen = _best_fusion(scout, val)
    by_size = _accuracy_by_leaf_size(scout, seen)
    few = sum(len(photo.classes) for photo in val) < MIN_LEAVES
    if few and earlier.confidence_weights != Thresholds().confidence_weights:
        say(f"keeping the earlier thresholds, since val has under {MIN_LEAVES} leaves")
        bundle = with_thresholds(bundle, **earlier.model_dump())
    else:
        bundle = _with_limits(bundle, seen, by_size)
    return bundle.with_manifest(false_alarm_rate=_false_alarm_rate(seen, bundle.manifest)), by_size


def _with_limits(bundle: Bundle, seen: Sequence[Observation], by_size: dict[int, float]) -> Bundle:
    bundle = with_thresholds(bundle, **_confidence_and_novelty(seen, bundle.manifest))
    # The middle of the best scores, not their noisy peak; and the most cautious confidence.
    scores = _plateau(bundle, seen, "min_score", SCORES)
    bundle = with_thresholds(bundle, min_score=scores[len(scores) // 2])
    confidences = _plateau(bundle, seen, "min_confidence", _clearing(seen, bundle.manifest))
    bundle = with_thresholds(bundle, min_confidence=confidences[-1])

    enough = [
        size for size, right in by_size.items() if right >= READABLE_SHARE * max(by_size.values())
    ]
    # A leaf that is really small is blurrier than a shrunk one, so the photos have a say too.
    return with_thresholds(bundle, min_leaf_px=_plateau(bundle, seen, "min_leaf_px", enough)[0])


def _clearing(seen: Sequence[Observation], manifest: Manifest) -> list[float]:
    """The confidences at which clean leaves are still called healthy.

    Few of them are boxed, so F1 would not notice a limit that left a whole bush `uncertain`.
    """
    leaves = decide(Evidence.joined([one.evidence for one in seen]), manifest)
    clean = np.array([leaf.confidence for leaf in leaves if leaf.label == manifest.healthy])
    return [c for c in CONFIDENCES if (clean >= c).sum() >= CLEARED_SHARE * len(clean)]


def _plateau(
    bundle: Bundle, seen: Sequence[Observation], threshold: str, values: Sequence[float]
) -> list[float]:
    """The values of a threshold whose leaf F1 is within noise of the best.

    F1 hardly notices a rare class, so values that sacrifice one are ruled out first.
    """
    f1, mean_recall = {}, {}
    for value in values:
        manifest = with_thresholds(bundle, **{threshold: value}).manifest
        outcomes = [outcome for one in seen for outcome in one.outcomes(manifest, manifest.classes)]
        f1[value] = leaf_score(outcomes, manifest.healthy).f1
        by_class = ([o.right for o in outcomes if o.truth == name] for name in manifest.classes)
        mean_recall[value] = float(np.mean([np.mean(right) for right in by_class if right]))
    fair = [v for v in values if mean_recall[v] >= max(mean_recall.values()) - 2 * CLEAR_GAIN]
    return [v for v in fair if f1[v] >= max(map(f1.__getitem__, fair)) - CLEAR_GAIN]


def _best_fusion(scout: Scout, val: Sequence[LabelledPhoto]) -> tuple[Bundle, list[Observation]]:
    bundle = scout.bundle
    first, *others = (d.model_copy(update={"weight": 1.0}) for d in bundle.manifest.detectors)
    trials = []
    for weight in FIRST_DETECTOR_WEIGHTS if others else (1.0,):
        trial = bundle.with_manifest(
            detectors=(first.model_copy(update={"weight": weight}), *others)
        )
        seen = observe(scout.with_bundle(trial), val, "fitting fusion weights")
        found = [one.evidence.as_detected() for one in seen]
        precision = np.mean(list(average_precisions(found, [one.truth for one in seen]).values()))
        trials.append((precision + CLEAR_GAIN * (weight == 1), trial, seen))
    _, best, seen = max(trials, key=lambda trial: trial[0])
    return best, seen


def _true_classes(one: Observation) -> np.ndarray:
    """The labelled class of each leaf in the evidence; -1 for an unboxed one."""
    matches = match(ious(one.evidence.boxes_xyxy, one.truth.boxes_xyxy))
    return np.append(one.truth.classes, -1)[matches]


def _confidence_and_novelty(seen: Sequence[Observation], manifest: Manifest) -> dict[str, object]:
    evidence = Evidence.joined([one.evidence for one in seen])
    truth = np.concatenate([_true_classes(one) for one in seen])
    classes, support = guess(evidence, manifest)
    right = classes == truth
    # An unboxed leaf that is called healthy may well be: it tells nothing either way.
    told = (truth >= 0) | (classes != manifest.healthy_index)
    weights = fit_logistic(support[told], right[told], np.array(Thresholds().confidence_weights))
    changes: dict[str, object] = {"confidence_weights": tuple(weights.round(3).tolist())}
    if right.any():
        changes["max_novelty"] = round(
            float(np.quantile(evidence.novelty[right], FAMILIAR_SHARE)), 4
        )
    return changes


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


def _accuracy_by_leaf_size(scout: Scout, seen: Sequence[Observation]) -> dict[int, float]:
    """The forest's accuracy on the labelled leaves, each shrunk to a given longest side."""

    def right_at_each_size(one: Observation) -> list[list[bool]]:
        image = read_bgr(one.photo.path)
        rows = []
        for box, label in zip(one.truth.boxes_xyxy, one.truth.classes, strict=True):
            leaf = crop(image, box)
            shrinks = np.minimum(np.array(LEAF_SIZES_PX) / max(longest_sides(box), 1), 1)
            sizes = np.maximum(shrinks[:, None] * leaf.shape[1::-1], 1).round().astype(int)
            rows.append(
                (scout.name_crops([resize(leaf, *size) for size in sizes]) == label).tolist()
            )
        return rows

    right = [row for rows in scout.map(right_at_each_size, seen) for row in rows]
    return dict(zip(LEAF_SIZES_PX, np.mean(right, 0).tolist(), strict=True))


def _false_alarm_rate(seen: Sequence[Observation], manifest: Manifest) -> float | None:
    """By Laplace's rule, so that a handful of healthy leaves cannot promise a rate of zero."""
    healthy = [
        outcome.wrong(manifest.healthy)
        for one in seen
        for outcome in one.outcomes(manifest, manifest.classes)
        if outcome.leaf and outcome.truth and outcome.truth == manifest.healthy
    ]
    return round((sum(healthy) + 1) / (len(healthy) + 2), 3) if healthy else None
