"""`CALIBRATION.md`: what the gate found, for the person who decides to install a bundle."""

import platform
from collections.abc import Mapping, Sequence

from teascout.bundle.manifest import Manifest
from teascout.calibration.gate import GateResult
from teascout.calibration.int8.search import Mix
from teascout.inference.agreement import MAX_CHANGED


def report(
    manifest: Manifest,
    verdicts: Sequence[GateResult],
    mixes: Mapping[str, Mix],
    photos: int,
    training_photos: int,
) -> str:
    """`verdicts` begin with FP32's."""
    reference, *variants = verdicts
    held = reference.agreement.held
    lines = [
        f"# Calibration of {manifest.name}",
        "",
        f"Each variant ran the deployed pipeline on {photos} photos, {training_photos} of them",
        f"from the training split. FP32 named {reference.agreement.named} leaves, confident of "
        f"{held.total()}.",
        f"A variant may change {MAX_CHANGED:.0%} of those, and must not clearly lose a class or",
        "small boxes.",
        "",
        *_table(
            "Variant|Verdict|Confident results changed|Named results changed|Small boxes lost|"
            "Leaf F1|MB|ms a photo",
            [_row(verdict) for verdict in verdicts],
        ),
        "Thresholds were fitted on these photos, so this F1 flatters; `teascout evaluate` measures",
        f"accuracy. Times are medians on one {platform.machine()} core or the GPU, with",
        "whatever else was running; `teascout bench` measures a device.",
        "",
        *(
            f"- {v.variant} is refused: {'; '.join(v.objections)}."
            for v in variants
            if v.objections
        ),
        *(
            f"- {v.variant.stand_in} ran the graphs of {v.variant}, on the CPU."
            for v in variants
            if v.variant.stand_in
        ),
        "",
        "## Confident results lost, by class",
        "",
        *_table(
            "|".join(["Class", "FP32 has", *(str(v.variant) for v in variants)]),
            [[c, held[c], *(v.agreement.lost[c] for v in variants)] for c in manifest.classes],
        ),
        "## Layers kept in float",
        "",
        *_table(
            "|".join(["INT8 for", *manifest.graphs, "Multiplications in INT8"]),
            [
                [name, *_counts(mix, manifest), f"{mix.int8_share:.0%}"]
                for name, mix in mixes.items()
            ],
        ),
        "## Fitted on the validation photos",
        "",
        *_table(
            "Setting|Value",
            [
                *([f"fusion weight of {d.name}", d.weight] for d in manifest.detectors),
                *manifest.thresholds.model_dump().items(),
            ],
        ),
        *_table(
            "Label|Share of healthy leaves that get it",
            [[label, f"{rate:.2%}"] for label, rate in manifest.false_alarm_rates.items()],
        ),
    ]
    return "\n".join(lines)


def _row(verdict: GateResult) -> list[object]:
    variant, agreement = verdict.variant, verdict.agreement
    outcome = "refused" if verdict.objections else "passes"
    if not verdict.size_bytes:  # it never ran
        return [variant, outcome, *["-"] * 6]
    return [
        variant,
        "reference" if variant.precision == "fp32" else outcome,
        f"{agreement.changed} ({agreement.share:.1%})",
        f"{agreement.differing} of {agreement.named}",
        "{} of {}".format(*verdict.small),
        f"{verdict.f1:.3f}",
        f"{verdict.size_bytes / 1e6:.1f}",
        "-" if variant.stand_in else f"{verdict.photo_ms:.1f}",
    ]


def _counts(mix: Mix, manifest: Manifest) -> list[int]:
    return [sum(layer.graph == graph for layer in mix.in_float) for graph in manifest.graphs]


def _table(header: str, rows: Sequence[Sequence[object]]) -> list[str]:
    names = header.split("|")
    return [
        *(
            "| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |"
            for row in (names, ["---"] * len(names), *rows)
        ),
        "",
    ]
