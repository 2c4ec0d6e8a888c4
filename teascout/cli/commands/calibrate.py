from pathlib import Path
from typing import Annotated

import typer

from teascout.cli import options


def command(
    bundle: Annotated[Path, typer.Argument(help="The bundle's folder; it is changed in place.")],
    data: options.Data,
) -> None:
    """Measure INT8 scales on the training photos and fit thresholds on the validation photos.

    Example: teascout calibrate bundles/estate photos/
    """
    from teascout.calibration.scales import varied, with_scales
    from teascout.calibration.thresholds import fitted
    from teascout.core.bundle import Bundle
    from teascout.core.formats import load_dataset
    from teascout.core.progress import say

    dataset = load_dataset(data)
    scaled = with_scales(Bundle.open(bundle), varied(dataset.split("train"), 100))
    calibrated, accuracy_by_leaf_px = fitted(scaled, dataset.split("val"))
    calibrated.save(bundle)
    say(f"{calibrated.manifest.thresholds}; {accuracy_by_leaf_px}")
