import shutil
import socket
from dataclasses import replace

import numpy as np
import pytest
import torch

from teascout import Scout
from teascout.bundle.files import Bundle
from teascout.core.errors import TeascoutError
from teascout.core.preprocess import leaf_crops
from teascout.datasets.loading import load_dataset
from teascout.export.trained import bundle_of
from teascout.media.images import read_bgr
from teascout.simulation.row import TeaRow
from teascout.training import loop
from teascout.training.crossval import cross_validate
from teascout.training.presets import PRESETS, adjusted
from teascout.training.run import Run
from teascout.training.stages import plan_of, recipe_of, train
from teascout.training.warm_start import start_detectors

QUICK = ["segmenter=null", "detector.simulated_share=0", "detector.schedule.epochs=1"]
QUICK += ["classifier.views=1", "forest={trees: 20, nests: 12, iterations: 5}"]


@pytest.fixture(scope="module")
def dataset(drawn_dataset):
    return load_dataset(drawn_dataset)


def changed(dataset, change):
    splits = {name: list(map(change, photos)) for name, photos in dataset.splits.items()}
    return replace(dataset, splits=splits)


def test_an_interrupted_run_resumes_offline_to_the_same_weights(
    tmp_path, monkeypatch, dataset, tiny_settings, tiny_runs
):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("training went online"))
    recipe, run, whole = (
        adjusted(PRESETS["field"], tiny_settings),
        Run(tmp_path),
        Run(tiny_runs["field"]),
    )

    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop.logger, "info", interrupt)  # it speaks after the first checkpoint
        train([dataset], run, recipe)
    train([dataset], run, recipe)
    torch.testing.assert_close(run.detectors().state_dict(), whole.detectors().state_dict())
    torch.testing.assert_close(run.classifier().state_dict(), whole.classifier().state_dict())


def test_pictures_drawn_by_other_processes_give_the_same_weights(
    tmp_path, monkeypatch, dataset, tiny_settings, tiny_runs
):
    """As beside a GPU. Python 3.14 does not fork them, so their work is pickled."""
    monkeypatch.setattr(loop, "_spare_cores", lambda _: 1)
    run, alone = Run(tmp_path), Run(tiny_runs["paper"])
    train([dataset], run, adjusted(PRESETS["paper"], tiny_settings), device="cpu")
    torch.testing.assert_close(run.detectors().state_dict(), alone.detectors().state_dict())


def test_checkpoints_serve_only_the_same_data_and_settings(tmp_path, dataset, tiny_runs):
    run = Run(shutil.copytree(tiny_runs["field"], tmp_path / "run"))
    recipe = run.plan().recipe
    redrawn = changed(dataset, lambda photo: replace(photo, boxes_xyxy=0.99 * photo.boxes_xyxy))
    for data, settings in ((redrawn, []), (dataset, ["seed=1"])):
        with pytest.raises(TeascoutError, match="other data or settings"):
            train([data], run, adjusted(recipe, settings))
    assert run.naming_files()
    plan = run.plan()
    run.begin(plan.model_copy(update={"recipe": adjusted(recipe, ["classifier.views=3"])}))
    assert run.detectors_file.exists() and not run.classifier_file.exists()
    with pytest.raises(TeascoutError, match="not a finished run"):
        run.naming_files()


def test_every_photo_of_a_fixed_camera_counts(dataset):
    plan = plan_of(changed(dataset, lambda p: replace(p, scene="pole")), PRESETS["field"], None)
    assert (plan.photos, plan.scenes, sum(plan.leaves)) == (16, 1, 16 * 4)
    assert plan.classes == (*dataset.names, "damaged")


def test_a_rename_of_no_class_is_refused(tmp_path, dataset):
    with pytest.raises(TeascoutError, match="no class rust"):
        train([dataset], Run(tmp_path), PRESETS["field"], renames={"rust": "leaf_spot"})


@pytest.mark.parametrize("preset", PRESETS)
def test_detectors_started_from_a_bundle_compute_what_it_does(
    preset, dataset, tiny_runs, tiny_bundles
):
    bundle = Bundle.open(tiny_bundles[preset])
    view = torch.from_numpy(TeaRow().view(0).image_bgr)
    pictures = torch.stack([view[at : at + 96, at : at + 96] for at in range(0, 320, 40)])
    detectors = plan_of(dataset, recipe_of(bundle), bundle).detectors()
    start_detectors(detectors, bundle, pictures)
    for new, old in zip(
        detectors(pictures), Run(tiny_runs[preset]).detectors()(pictures), strict=True
    ):
        torch.testing.assert_close(new, old[..., :5], atol=0.03, rtol=0.01)  # stored in FP16


def test_cross_validation_tests_every_leaf_once(dataset, tiny_settings):
    folds = list(cross_validate(dataset, adjusted(PRESETS["paper"], tiny_settings), 3))
    assert sum(len(fold["weighted"]) for fold in folds) == 24 * 4


@pytest.mark.parametrize("setting", ["detector.widht=s", "detector.width=x", "a.b=1", "seed"])
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(TeascoutError, match=setting):
        adjusted(PRESETS["field"], [setting])


def test_fine_tuning_adds_a_class_and_keeps_those_that_the_photos_lack(tmp_path, dataset, starter):
    def bronzed_only(photo):
        kept = photo.classes == dataset.names.index("red_spider")
        return replace(photo, boxes_xyxy=photo.boxes_xyxy[kept], classes=0 * photo.classes[kept])

    taught = replace(changed(dataset, bronzed_only), names=("bronzing",))
    train([taught], Run(tmp_path), adjusted(recipe_of(starter), QUICK), starter)
    bundle = bundle_of(Run(tmp_path), "estate")
    assert bundle.manifest.thresholds == starter.manifest.thresholds
    assert bundle.contents["trunk.onnx"] == starter.contents["trunk.onnx"]

    scout, said, truth = Scout(bundle, "onnxruntime", "fp32"), [], []
    for photo in dataset.split("val"):
        crops = leaf_crops(read_bgr(photo.path), photo.boxes_px(480, 480), bundle.manifest.crop_px)
        said += [(*bundle.manifest.classes, "")[k] for k in scout.pipeline.vote(crops)[1]]
        truth += [dataset.names[k].replace("red_spider", "bronzing") for k in photo.classes]
    for name in set(truth):
        assert (np.array(said)[np.array(truth) == name] == name).mean() > 0.6, name


@pytest.mark.parametrize("preset", PRESETS)
def test_a_bundle_that_is_not_calibrated_is_no_looser_than_the_starter(
    preset, tiny_bundles, starter
):
    fresh, fitted = (
        Bundle.open(tiny_bundles[preset]).manifest.thresholds,
        starter.manifest.thresholds,
    )
    for name in (name for name in type(fitted).model_fields if name != "max_novelty"):
        if name.startswith("min_"):
            assert getattr(fresh, name) >= getattr(fitted, name), name
        if name.startswith("max_"):
            assert getattr(fresh, name) <= getattr(fitted, name), name
    assert 0 < fresh.max_novelty < 1  # each network's distances are its own
