"""OpenVINO changes state that belongs to the whole process."""

import subprocess
import sys

import pytest

from teascout.inference.backends import installed
from tests.tiny_models import tiny_bundle

PROGRAM = """
import gc, locale, signal, sys
from concurrent.futures import ThreadPoolExecutor
from teascout import Scout

before = locale.setlocale(locale.LC_ALL)
old, new = (Scout(sys.argv[1], "openvino") for _ in range(2))
with ThreadPoolExecutor(4) as pool:
    list(pool.map(lambda _: new.choice.backend.runner(), range(24)))
assert locale.setlocale(locale.LC_ALL) == before
del old
gc.collect()
del new
gc.collect()
signal.signal(signal.SIGTERM, lambda *_: print("handled"))
signal.raise_signal(signal.SIGTERM)
"""


@pytest.mark.skipif(not installed("openvino"), reason="needs OpenVINO")
def test_models_that_come_and_go_leave_signals_and_the_locale_alone(tmp_path):
    tiny_bundle(tmp_path).save(tmp_path / "bundle")
    done = subprocess.run([sys.executable, "-c", PROGRAM, tmp_path / "bundle"], capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"handled\n"), done.stderr
