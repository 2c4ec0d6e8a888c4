import shutil

import pytest

from teascout.edge.config import Config
from teascout.edge.web.app import create_app
from tests.edge.web.units import write_log


@pytest.fixture(scope="session")
def _written(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("log"))


@pytest.fixture
def data_dir(_written, tmp_path):
    return shutil.copytree(_written, tmp_path / "data")


@pytest.fixture
def client(data_dir):
    return create_app(Config(data_dir=data_dir)).test_client()
