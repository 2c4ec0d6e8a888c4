import sys

import pytest

from benchmarks.sequences import make_material, run_sequence


@pytest.fixture(scope="module")
def material(tmp_path_factory):
    return make_material(tmp_path_factory.mktemp("material"))


@pytest.mark.skipif(sys.platform != "linux", reason="kills processes")
@pytest.mark.parametrize("seed", [0, 1])
def test_the_office_ends_with_each_picture_once_or_with_an_event(material, tmp_path, seed):
    assert run_sequence(material, tmp_path, seed, steps=25)["scan"]
