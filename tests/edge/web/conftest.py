import shutil
from contextlib import ExitStack

import pytest

from teascout.edge.config import Config
from teascout.edge.web.app import create_app
from tests.edge.web.units import write_log
from tests.edge.web.wifi import Wifi


@pytest.fixture(scope="session")
def _written(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("log"))


@pytest.fixture
def data_dir(_written, tmp_path):
    return shutil.copytree(_written, tmp_path / "data")


@pytest.fixture
def client(data_dir):
    return create_app(Config(data_dir=data_dir)).test_client()


@pytest.fixture
def port(client):
    """Of the page on `data_dir`, with no daemon."""
    from tests.edge.web.phones import serving

    with serving(client.application) as port:
        yield port


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    pytest.importorskip("selenium")
    from tests.edge.web.phones import launch

    with launch(request.param, tmp_path_factory.mktemp("downloads")) as browser:
        yield browser


@pytest.fixture
def new_phone(browser):
    """Makes phones for the page at a port."""
    from tests.edge.web.phones import PHONE, Phone

    def make(port, size=PHONE, host="127.0.0.1"):
        phone = Phone(browser, stack.enter_context(Wifi(port)), size, host)
        stack.callback(phone.close)
        return phone

    with ExitStack() as stack:
        yield make


@pytest.fixture
def phone(new_phone, port):
    return new_phone(port)
