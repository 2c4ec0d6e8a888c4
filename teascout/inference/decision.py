"""Evidence to answers: a class with its confidence, or `uncertain` with its reason."""

import numpy as np

from teascout.core.boxes import longest_sides
from teascout.core.heads import sigmoid
from teascout.core.manifest import Manifest
from teascout.core.results import UNCERTAIN, Doubt, Leaf, Opinion
from teascout.inference.evidence import Evidence

MIN_VOTE = 0.6  # however sure the detectors are, a divided forest is no answer
_TYPICAL_SCORE = 0.6


def guess(evidence: Evidence, manifest: Manifest) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest class of each leaf, and the inputs of the confidence model for it: (n, 4)."""
    seen = evidence.class_scores
    if (healthy := manifest.healthy_index) is not None:
        # Few healthy leaves are ever boxed, so to a detector health is the lack of anything else.
        seen = seen.copy()
        seen[:, healthy] = np.maximum(1 - seen.sum(1) + seen[:, healthy], 0)
    share = manifest.thresholds.detector_share
    forest_choice = evidence.forest_classes[:, None] == np.arange(seen.shape[1])
    classes = ((1 - share) * evidence.votes + share * seen + 1e-9 * forest_choice).argmax(1)
    rows = np.arange(len(classes))
    # A high score ties a diagnosis to the very leaf that is sick; health needs no such proof.
    score = np.maximum(evidence.scores, _TYPICAL_SCORE * (classes == healthy))
    support = [np.ones(len(rows)), evidence.votes[rows, classes], seen[rows, classes], score]
    return classes, np.array(support).T


def decide(evidence: Evidence, manifest: Manifest) -> tuple[Leaf, ...]:
    limits, names = manifest.thresholds, manifest.classes
    classes, support = guess(evidence, manifest)
    confidences = sigmoid(support @ limits.confidence_weights)
    unknown_votes = 1 - evidence.votes.sum(1)
    doubts: dict[Doubt, np.ndarray] = {
        "unreadable": longest_sides(evidence.boxes_xyxy) < limits.min_leaf_px,
        "unfamiliar": (unknown_votes > limits.max_unknown_vote)
        | (evidence.novelty > limits.max_novelty),
        "ambiguous": (confidences < limits.min_confidence) | (support[:, 1] < MIN_VOTE),
    }
    leaves = []
    for index, (x1, y1, x2, y2) in enumerate(evidence.boxes_xyxy.round(1).tolist()):
        reason = next((reason for reason, doubted in doubts.items() if doubted[index]), None)
        views = zip(
            manifest.detectors,
            evidence.detector_scores[index].tolist(),
            evidence.detector_classes[index].tolist(),
            strict=True,
        )
        leaves.append(
            Leaf(
                box=(x1, y1, x2, y2),
                score=round(float(evidence.scores[index]), 3),
                label=UNCERTAIN if reason else names[classes[index]],
                confidence=round(float(confidences[index]), 3),
                guess=names[classes[index]],
                reason=reason,
                opinions={d.name: Opinion(round(s, 3), names[c]) for d, s, c in views if s},
                votes=dict(zip(names, evidence.votes[index].round(3).tolist(), strict=True)),
            )
        )
    return tuple(leaves)
