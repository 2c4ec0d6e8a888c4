"""Keeping the fewest layers in float that get INT8 through the gate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from teascout.bundle.files import Bundle
from teascout.calibration.gate import MIN_CONFIDENT, Gate, GateResult, Variant
from teascout.calibration.int8.sensitivity import Layer, Probe, with_float_layers
from teascout.core.progress import logger

HARM_LEFT = (0.75, 0.55, 0.4, 0.28, 0.2, 0.13, 0.08, 0.04, 0.02, 0.01)  # at each further try
MIN_INT8_SHARE = 0.25  # of the multiplications; with less, INT8 gains too little to be worth it


@dataclass(frozen=True)
class Mix:
    """The last mix of layers tried in one dialect, and the verdict on each of its variants."""

    in_float: Sequence[Layer]
    int8_share: float
    verdicts: Sequence[GateResult]

    @property
    def objections(self) -> list[str]:
        return [objection for verdict in self.verdicts for objection in verdict.objections]


class Search:
    def __init__(self, bundle: Bundle, layers: Sequence[Layer], gate: Gate, probe: Probe) -> None:
        self._bundle, self._layers, self._gate, self._probe = bundle, layers, gate, probe

    def best_mix(self, variants: Sequence[Variant]) -> Mix:
        """`variants` share a dialect, and so one set of layers."""
        mix = self._tried([], variants)
        if not mix.objections or self._gate.baseline.agreement.confident < MIN_CONFIDENT:
            return self._completed(mix, variants)
        harm = self._harm(variants[0])
        order = np.argsort(-harm / [layer.cost for layer in self._layers], kind="stable")
        left = 1 - harm[order].cumsum()
        for count in sorted({1 + int((left > share).sum()) for share in HARM_LEFT}):
            in_float = [self._layers[index] for index in order[:count]]
            if self._int8_share(in_float) < MIN_INT8_SHARE:
                break
            mix = self._tried(in_float, variants)
            if not mix.objections:
                break
        return self._completed(mix, variants)

    def _tried(self, in_float: Sequence[Layer], variants: Sequence[Variant]) -> Mix:
        """Judge the variants up to the first that fails."""
        verdicts = []
        for variant in variants:
            verdicts.append(self._judged(in_float, variant))
            outcome = "; ".join(verdicts[-1].objections) or "passes"
            logger.info(
                f"{variant}, {len(in_float)} of {len(self._layers)} layers in float: {outcome}"
            )
            if verdicts[-1].objections:
                break
        return Mix(in_float, self._int8_share(in_float), verdicts)

    def _completed(self, mix: Mix, variants: Sequence[Variant]) -> Mix:
        rest = [self._judged(mix.in_float, variant) for variant in variants[len(mix.verdicts) :]]
        return Mix(mix.in_float, mix.int8_share, [*mix.verdicts, *rest])

    def _judged(self, in_float: Sequence[Layer], variant: Variant) -> GateResult:
        trial = with_float_layers(self._bundle, in_float, variant.symmetric)
        return self._gate.judge(trial, variant)

    def _harm(self, variant: Variant) -> np.ndarray:
        """Each layer's share of the changed results.

        Errors in boxes and in features have no common unit. So the gate weighs the detectors
        against the classifier, and within each the layers share by their disturbance.
        """
        harm = np.nan_to_num(self._probe.disturbances(variant.symmetric), nan=1, posinf=1) + 1e-12
        features = self._bundle.manifest.features
        classifier = np.array([layer.graph == features for layer in self._layers])
        for side in filter(np.any, (classifier, ~classifier)):
            others = [layer for layer, own in zip(self._layers, side, strict=True) if not own]
            verdict = self._judged(others, variant)
            changes = verdict.agreement.differing + verdict.agreement.changed + verdict.small[0]
            # Flips grow with the error's size, and disturbance with its square.
            harm[side] *= (1 + changes) ** 2 / harm[side].sum()
        return harm / harm.sum()

    def _int8_share(self, in_float: Sequence[Layer]) -> float:
        total = sum(layer.products for layer in self._layers)
        return 1 - sum(layer.products for layer in in_float) / max(1, total)
