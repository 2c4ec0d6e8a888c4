import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEASCOUT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of real photos."""
    if not os.environ.get("TEASCOUT_DATA"):
        pytest.skip("needs real photos: set TEASCOUT_DATA (docs/contributing.md)")
    return Path(os.environ["TEASCOUT_DATA"]).resolve()


@pytest.fixture(scope="session")
def starter():
    from teascout.core.bundle import STARTER, Bundle

    return Bundle.open(STARTER)


@pytest.fixture(scope="session")
def scout(_own_cache):
    from teascout import Scout

    return Scout()


@pytest.fixture(scope="session")
def cli():
    """Runs the program as a user does, and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "teascout", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
