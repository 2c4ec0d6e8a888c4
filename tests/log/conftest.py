import pytest

from tests.log.logs import system


@pytest.fixture
def small_disk(tmp_path):
    system("mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", tmp_path)
    yield tmp_path
    system("umount", tmp_path)
