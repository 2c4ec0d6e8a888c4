"""The CUDA layer, through each library. Where there is no GPU, over a stand-in for the driver."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from teascout.core.errors import BackendError
from teascout.inference.backends.cuda import LIBRARIES, open_cuda

SIZE = 1 << 22


@pytest.fixture(params=LIBRARIES)
def cuda(request):
    try:
        cuda = open_cuda(request.param)
    except BackendError as error:
        pytest.skip(f"needs a GPU: {error}")
    yield cuda
    cuda.release()


def buffers(cuda):
    sent, received = cuda.pinned_memory(SIZE), cuda.pinned_memory(SIZE)
    sent[:], received[:] = np.random.default_rng(0).integers(1, 256, SIZE), 0
    return sent, cuda.device_memory(SIZE), received


def test_the_gpu_is_described(cuda):
    assert ", compute capability " in cuda.gpu
    assert cuda.gpu.isprintable()


def test_an_event_orders_two_streams(cuda):
    with cuda.current():
        sent, address, received = buffers(cuda)
        first, second, event = cuda.stream(), cuda.stream(), cuda.event()
        cuda.upload(sent, address, first)
        cuda.record(event, first)
        cuda.wait(event, second)
        cuda.download(address, received, second)
        cuda.synchronize(second)
    assert len({0, first, second}) == 3
    assert np.array_equal(received, sent)


def test_made_on_one_thread_used_and_released_on_another(cuda):
    with cuda.current():
        sent, address, received = buffers(cuda)
        stream = cuda.stream()

    def copy_part():
        with cuda.current():
            cuda.upload(sent.view(np.float32).reshape(-1, 32)[:1], address, stream)
            cuda.download(address, received[:128], stream)
            cuda.synchronize(stream)
        copies = sent.copy(), received.copy()
        cuda.release()
        return copies

    with ThreadPoolExecutor(1) as pool:
        expected, got = pool.submit(copy_part).result()
    assert np.array_equal(got[:128], expected[:128])
    assert not got[128:].any()


def test_a_graph_replays_on_new_data_or_is_declined(cuda):
    def round_trip():
        cuda.upload(sent, address, stream)
        cuda.download(address, received, stream)

    with cuda.current():
        sent, address, received = buffers(cuda)
        stream = cuda.stream()
        replay = cuda.capture(stream, round_trip)
        cuda.synchronize(stream)
        assert not received.any()
        assert (replay is None) == (cuda.library == "pycuda")
        for value in (3, 4):
            sent[:] = value
            (replay or round_trip)()
            cuda.synchronize(stream)
            assert (received == value).all()


def test_failures_are_backend_errors_and_leave_the_stream_usable(cuda):
    def refuse():
        raise BackendError("cannot be captured")

    with pytest.raises(BackendError, match=r"cuMemAlloc"), cuda.current():
        cuda.device_memory(1 << 50)
    with cuda.current():
        sent, address, received = buffers(cuda)
        stream = cuda.stream()
        assert cuda.capture(stream, refuse) is None
        cuda.upload(sent, address, stream)
        cuda.download(address, received, stream)
        cuda.synchronize(stream)
    assert np.array_equal(received, sent)


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="needs Linux, gcc")
def test_real_bindings_over_a_stand_in_driver(tmp_path):
    pytest.importorskip("cuda.bindings")
    source, library = Path(__file__).with_name("stand_in_driver.c"), tmp_path / "libcuda.so.1"
    flags = ["-shared", "-fPIC", f"-Wl,-soname,{library.name}"]
    subprocess.run(["gcc", *flags, source, "-o", library, "-ldl"], check=True)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", __file__, "-k", "cuda-bindings"],
        env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert "5 passed" in done.stdout, done.stdout
    assert "leaked" not in done.stderr
