"""Evidence to answers, by two questions in turn: is the leaf damaged, and by what?"""

from typing import NamedTuple

import numpy as np

from teascout.bundle.manifest import Manifest
from teascout.core.results import UNCERTAIN, Doubt, Leaf, Opinion
from teascout.inference.evidence import Evidence
from teascout.inference.heads import sigmoid

ANY_LEAF = "leaf"  # the opinion of a detector that names no classes
_DOUBT_MARGIN = 0.1  # of the vote


class Guesses(NamedTuple):
    classes: np.ndarray  # (n,) the likeliest
    backing: np.ndarray  # (n,) the forest's vote for it; for any damage, where it knows `damaged`
    support: np.ndarray  # (n, 4) the inputs of the confidence model


def shares_of(evidence: Evidence, manifest: Manifest) -> tuple[np.ndarray, np.ndarray]:
    """For each class, the detectors' own score, and its blend with the forest's vote."""
    seen = evidence.class_scores
    if (healthy := manifest.healthy_index) is not None:
        # Few healthy leaves are ever boxed, so to a detector health is the lack of anything else.
        seen = seen.copy()
        seen[:, healthy] = np.maximum(1 - seen.sum(1) + seen[:, healthy], 0)
    share = manifest.thresholds.detector_share
    forest_choice = evidence.forest_classes[:, None] == np.arange(seen.shape[1])
    return seen, (1 - share) * evidence.votes + share * seen + 1e-9 * forest_choice


def guess(evidence: Evidence, manifest: Manifest) -> Guesses:
    limits, healthy, damaged = manifest.thresholds, manifest.healthy_index, manifest.damaged_index
    seen, shares = shares_of(evidence, manifest)
    classes, rows = shares.argmax(1), np.arange(len(shares))
    vote = backing = evidence.votes[rows, classes]
    if damaged is not None:
        flags = np.arange(shares.shape[1]) != healthy
        harm, cause = shares @ flags, (shares * flags).argmax(1)
        named = shares[rows, cause] >= limits.min_cause_share * harm
        sick = harm >= shares @ ~flags
        classes = np.where(sick, np.where(named, cause, damaged), classes)
        # A vote for no leaf counts against a flag, and says nothing of health.
        harm_vote = evidence.votes @ flags
        backing = np.where(sick, harm_vote, 1 - harm_vote / np.maximum(evidence.votes.sum(1), 1e-9))
        vote = np.where(sick & (classes != damaged), evidence.votes[rows, classes], backing)
    # A high score ties a diagnosis to the very leaf that is sick; health needs no such proof.
    score = np.maximum(evidence.scores, limits.healthy_score * (classes == healthy))
    support = np.array([np.ones(len(rows)), vote, seen[rows, classes], score]).T
    return Guesses(classes, backing, support)


def in_doubt(evidence: Evidence, manifest: Manifest) -> np.ndarray:
    """Which readable leaves are ambiguous, or only just healthy. A flag needs no second look."""
    classes, backing, _ = guess(evidence, manifest)
    margins = _DOUBT_MARGIN * (classes == manifest.healthy_index)
    return evidence.readable & (backing < _needed(classes, manifest) + margins)


def _needed(classes: np.ndarray, manifest: Manifest) -> np.ndarray:
    limits = manifest.thresholds
    return np.where(classes == manifest.healthy_index, limits.min_healthy_vote, limits.min_vote)


def decide(evidence: Evidence, manifest: Manifest) -> tuple[Leaf, ...]:
    limits, names = manifest.thresholds, manifest.classes
    classes, backing, support = guess(evidence, manifest)
    confidences = sigmoid(support @ limits.confidence_weights)
    needed = _needed(classes, manifest)
    strange = evidence.novelty > limits.max_novelty
    doubts: dict[Doubt, np.ndarray] = {
        "unfamiliar": strange | (1 - evidence.votes.sum(1) > limits.max_unknown_vote),
        "ambiguous": (confidences < limits.min_confidence) | (backing < needed),
    }
    leaves = []
    for index, (x1, y1, x2, y2) in enumerate(evidence.boxes_xyxy.round(1).tolist()):
        box, score = (x1, y1, x2, y2), round(float(evidence.scores[index]), 3)
        views = zip(
            manifest.detectors,
            evidence.detector_scores[index].tolist(),
            evidence.detector_classes[index].tolist(),
            strict=True,
        )
        opinions = {
            d.name: Opinion(round(own, 3), names[label] if d.head.names_classes else ANY_LEAF)
            for d, own, label in views
            if own
        }
        if not evidence.readable[index]:
            leaves.append(Leaf(box, score, UNCERTAIN, 0.0, UNCERTAIN, "unreadable", opinions))
            continue
        reason = next((reason for reason, doubted in doubts.items() if doubted[index]), None)
        leaves.append(
            Leaf(
                box,
                score,
                label=UNCERTAIN if reason else names[classes[index]],
                confidence=round(float(confidences[index]), 3),
                guess=names[classes[index]],
                reason=reason,
                opinions=opinions,
                votes=dict(zip(names, evidence.votes[index].round(3).tolist(), strict=True)),
            )
        )
    return tuple(leaves)
