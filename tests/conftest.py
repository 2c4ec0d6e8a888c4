import os
import subprocess
import sys
from pathlib import Path

import pytest

if "PYTEST_XDIST_WORKER" in os.environ:  # these libraries' threads would spin on each other's cores
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """With `-n`, one process runs all that needs the trained fixtures, and one each other file."""
    for item in items if config.pluginmanager.hasplugin("xdist") else ():
        trained = {"tiny_runs", "trunk_bundle"} & set(item.fixturenames)
        group = "trained" if trained else item.module.__name__
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache and data directory."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEASCOUT_CACHE", str(shared / "cache"))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _messages_as_on_the_command_line():
    from teascout.core.progress import log_to_stderr

    log_to_stderr()


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of real photos."""
    if not os.environ.get("TEASCOUT_DATA"):
        pytest.skip("needs real photos: set TEASCOUT_DATA (docs/contributing.md)")
    return Path(os.environ["TEASCOUT_DATA"]).resolve()


@pytest.fixture(scope="session")
def starter():
    from teascout.bundle.files import STARTER, Bundle

    return Bundle.open(STARTER)


@pytest.fixture(scope="session")
def scout(_own_cache):
    from teascout import Scout

    return Scout("starter")


@pytest.fixture(scope="session")
def cli():
    """Runs the program as a user does, and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "teascout", *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, encoding="utf-8", timeout=600, **options
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


_TINY = [
    "pretrained=false",
    "segmenter=null",
    "forest={trees: 12, nests: 12, iterations: 10}",
    "detector.size_px=96",
    "detector.tile_px=null",
    "detector.frozen_stages=0",
    "detector.simulated_share=0",
    "detector.schedule.epochs=2",
    "detector.schedule.batch=8",
    "classifier.size_px=42",
    "classifier.trunk_layers=1",
    "classifier.views=2",
    "classifier.simulated_share=0",
    "classifier.schedule.epochs=2",
]


@pytest.fixture(scope="session")
def drawn_dataset(tmp_path_factory) -> Path:
    """A small YOLO data set of simulated views."""
    from teascout.media.images import encode_jpeg
    from teascout.simulation.row import TeaRow

    root, row = tmp_path_factory.mktemp("drawn"), TeaRow(seed=7, sick_share=0.75)
    names = ["healthy", "leaf_spot", "red_spider", "mosquito_bug"]
    (root / "data.yaml").write_text(f"train: train/images\nval: val/images\nnames: {names}\n")
    for index in range(24):
        view, split = row.view(480 * index, 480), root / ("val" if index % 3 == 0 else "train")
        lines = []
        for leaf in view.leaves:
            x1, y1, x2, y2 = leaf.box_xyxy / 480
            box = f"{(x1 + x2) / 2} {(y1 + y2) / 2} {x2 - x1} {y2 - y1}"
            lines.append(f"{names.index(leaf.label)} {box}\n")
        for folder in ("images", "labels"):
            (split / folder).mkdir(parents=True, exist_ok=True)
        (split / "images" / f"{index}.jpg").write_bytes(encode_jpeg(view.image_bgr))
        (split / "labels" / f"{index}.txt").write_text("".join(lines))
    return root


@pytest.fixture(scope="session")
def trunk_bundle(drawn_dataset):
    """Untrained networks with a trunk and two sides of square, with scales and self-test cases."""
    pytest.importorskip("torch")  # a device has none
    from teascout.datasets.loading import load_dataset
    from tests.trunk_models import exported

    return exported(load_dataset(drawn_dataset).split("train"))


@pytest.fixture(scope="session")
def tiny_settings() -> list[str]:
    """Recipe changes that train in seconds, with nothing to download."""
    return _TINY


@pytest.fixture(scope="session")
def tiny_runs(tmp_path_factory, drawn_dataset) -> dict[str, Path]:
    """A barely trained run of each preset."""
    from teascout.datasets.loading import load_dataset
    from teascout.training.presets import PRESETS, adjusted
    from teascout.training.run import Run
    from teascout.training.stages import train

    runs = {name: tmp_path_factory.mktemp(f"{name}-run") for name in PRESETS}
    for name, folder in runs.items():
        train([load_dataset(drawn_dataset)], Run(folder), adjusted(PRESETS[name], _TINY))
    return runs


@pytest.fixture(scope="session")
def tiny_bundles(tmp_path_factory, tiny_runs, drawn_dataset) -> dict[str, Path]:
    """Those runs exported, with INT8 scales; they have not been through the gate."""
    from teascout.calibration.int8.scales import with_scales
    from teascout.datasets.loading import load_dataset
    from teascout.export.trained import bundle_of
    from teascout.training.run import Run

    photos = load_dataset(drawn_dataset).split("train")
    bundles = {name: tmp_path_factory.mktemp(name) for name in tiny_runs}
    for name, folder in bundles.items():
        with_scales(bundle_of(Run(tiny_runs[name]), name), photos).save(folder)
    return bundles
