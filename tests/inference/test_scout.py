import threading

import numpy as np
import pytest
from PIL import Image

from teascout import Scout, TeascoutError
from teascout.core.boxes import ious
from teascout.inference.backends import onnxruntime
from teascout.media.images import encode_jpeg, read_bgr
from teascout.simulation.row import TeaRow

ROW = TeaRow(seed=5)


def assert_each_leaf_once(result, boxes):
    overlaps = ious(boxes, np.array([leaf.box for leaf in result.leaves]))
    assert (overlaps > 0.5).sum(1).tolist() == [1] * len(boxes)
    assert len(result.leaves) == len(boxes)


def test_a_path_and_its_pixels_give_the_same_record(scout, tmp_path):
    view, path = ROW.view(0, 480), tmp_path / "row.jpg"
    path.write_bytes(encode_jpeg(view.image_bgr))
    result = scout(path)
    assert result.leaves == scout(read_bgr(path)).leaves
    assert_each_leaf_once(result, np.array([leaf.box_xyxy for leaf in view.leaves]))
    record = result.record()
    assert list(record) == ["source", "frame", "width", "height", "assessed", "leaves"]
    assert list(record["leaves"][0])[:4] == ["box", "score", "label", "confidence"]


def test_frames_in_flight_keep_their_order_and_answers():
    scout, pictures = Scout(lanes=3), [ROW.view(x).image_bgr for x in range(0, 2400, 200)]
    assert list(scout.scan(pictures)) == [scout(picture) for picture in pictures]


def test_both_detectors_are_running_at_once(monkeypatch):
    scout, both = Scout(backend="onnxruntime"), threading.Barrier(2, timeout=30)
    run = onnxruntime.onnxruntime.InferenceSession.run

    def meeting(session, names, feed):
        if session.get_outputs()[0].name == "raw":
            both.wait()
        return run(session, names, feed)

    monkeypatch.setattr(onnxruntime.onnxruntime.InferenceSession, "run", meeting)
    assert scout(ROW.view(0).image_bgr).leaves


def test_leaves_on_tile_seams_count_once(scout):
    upper, lower = ROW.view(0, 1920), ROW.view(4800, 1920)
    boxes = [leaf.box_xyxy for leaf in upper.leaves]
    boxes += [leaf.box_xyxy + np.array([0, 480, 0, 480]) for leaf in lower.leaves]
    assert_each_leaf_once(scout(np.vstack([upper.image_bgr, lower.image_bgr])), np.array(boxes))


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_picture_is_not_assessed(scout, level):
    assert scout(np.full((480, 640, 3), level, np.uint8)).record()["assessed"] is False


@pytest.mark.parametrize("array", [np.zeros((9, 9, 3)), np.zeros((9, 9), np.uint8)])
def test_a_wrong_array_is_refused(scout, array):
    with pytest.raises(TeascoutError, match="uint8 BGR"):
        scout(array)


def test_a_thermal_picture_in_false_colours_is_not_assessed(scout, tmp_path):
    photo = Image.fromarray(TeaRow().view(0).image_bgr[..., ::-1])
    photo.save(tmp_path / "a.jpg", xmp=b' drone-dji:ImageSource="InfraredCamera"')
    assert scout(tmp_path / "a.jpg").reason.startswith("colourless: a thermal")
