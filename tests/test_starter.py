"""The shipped starter on real photos: within a few points of docs/accuracy.md."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml

from teascout.datasets.loading import load_dataset
from teascout.evaluation.evaluate import respelt
from teascout.evaluation.leaf_score import leaf_score
from teascout.evaluation.observe import observe
from teascout.media.images import read_bgr
from tests.cli.test_spine import assert_run_logs_what_scan_prints, records

SLACK = 0.04  # other processors round INT8 differently
PUBLISHED = {
    "tea-rows": {
        "found": 0.962,
        "passed": 0.871,
        "alarmed": 0.016,
        "cleared": 0.016,
        "f1": 0.864,
        "stray": 0.172,
    },
    "tea-healthy": {"passed": 0.9, "alarmed": 0.013},
    "tea-field": {"found": 0.848, "recall": 0.689, "misnamed": 0.004, "cleared": 0},
}


def independently_scored(cli, data, name, split):
    scorer = data.parent / "tools" / ("score.py" if name == "tea-field" else "score_health.py")
    if not scorer.exists():
        pytest.skip("the independent scorer is not beside the photos")
    lines = cli("scan", split / "images", "--format", "jsonl").stdout
    command = [sys.executable, scorer, split / "labels"]
    return json.loads(subprocess.check_output(command, input=lines.encode()))


def test_its_figures_on_causes(scout, data):
    dataset, published = load_dataset(data / "tea-field"), PUBLISHED["tea-field"]
    manifest = respelt(scout.bundle.manifest, dataset.names)
    seen = observe(scout, dataset.split("test"), "judging")
    outcomes = [outcome for one in seen for outcome in one.outcomes(manifest, dataset.names)]
    score = leaf_score(outcomes, manifest.healthy)
    assert {key: getattr(score, key) for key in published} == pytest.approx(published, abs=SLACK)


@pytest.mark.parametrize("name", ["tea-rows", "tea-healthy"])
def test_its_figures_on_health_by_an_independent_scorer(cli, data, name):
    scored = independently_scored(cli, data, name, data / name / "test")
    assert {key: scored[key] for key in PUBLISHED[name]} == pytest.approx(
        PUBLISHED[name], abs=SLACK
    )


@pytest.mark.parametrize("name", ["tea-rows", "tea-field"])
def test_evaluate_agrees_with_that_scorer(cli, data, tmp_path, name):
    for kind in ("images", "labels"):
        (tmp_path / "test" / kind).mkdir(parents=True)
        for file in sorted((data / name / "test" / kind).iterdir())[::7]:
            shutil.copyfile(file, tmp_path / "test" / kind / file.name)
    names = yaml.safe_load((data / name / "data.yaml").read_text())["names"]
    (tmp_path / "data.yaml").write_text(yaml.safe_dump({"test": "test/images", "names": names}))

    (figures,) = records(cli("evaluate", tmp_path, "--json"))
    assert figures["backend"].endswith("/int8")
    scored = independently_scored(cli, data, name, tmp_path / "test")
    if name == "tea-field":
        recalls = {key: round(row["recall"], 3) for key, row in figures["by_class"].items()}
        assert scored.pop("by_class") == recalls
    ours = figures if name == "tea-field" else figures["health"]
    assert scored == {key: ours[key] and round(ours[key], 3) for key in scored}


def test_most_of_a_clean_canopy_is_healthy_in_scan_and_in_the_log(cli, data, tmp_path):
    (even, _), _ = assert_run_logs_what_scan_prints(cli, data / "canopy", tmp_path)
    labels = [leaf["label"] for leaf in even["leaves"]]
    assert labels.count("healthy") > max(80, 0.7 * len(labels))


def test_a_park_gets_no_flag_and_is_not_large_enough(scout, data):
    from teascout.edge.link import Snapshot
    from teascout.edge.web.live import _described

    for photo in sorted((data / "drone").glob("*.JPG")):
        image = read_bgr(photo)
        leaves = [leaf.record() for leaf in scout(image).leaves]
        assert {leaf["label"] for leaf in leaves} <= {"uncertain", "healthy"}
        hint = _described(Snapshot(image, leaves, None, 80))["hints"]["leaf_size"]
        assert hint["advice"].startswith("No leaves")
