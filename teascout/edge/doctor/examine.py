"""All the checks, in the order in which to mend them."""

from collections.abc import Iterator
from functools import partial

from teascout.edge.config import Config
from teascout.edge.doctor.device import check_camera, check_clock, check_disk, check_model
from teascout.edge.doctor.findings import Finding, guarded
from teascout.edge.doctor.software import software_checks


def examine(config: Config) -> Iterator[tuple[str, Finding]]:
    for name, check in software_checks().items():
        yield name, guarded(check)
    yield "model", guarded(partial(check_model, config))
    for camera in config.cameras:
        yield "camera", guarded(partial(check_camera, camera.source))
    if not config.cameras:
        yield "camera", Finding("skipped", "name one with --source or --config")
    yield "clock", guarded(partial(check_clock, config.trust_clock))
    yield "disk", guarded(partial(check_disk, config.data_dir))
