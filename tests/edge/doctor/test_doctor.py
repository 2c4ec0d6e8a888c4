import json
import os
import shutil
import subprocess
import sys
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from teascout.core.errors import BackendError
from teascout.edge.config import Config
from teascout.edge.doctor import device, software
from teascout.edge.doctor.findings import guarded
from teascout.inference.backends import installed
from tests.inference.backends.fixtures import gpu, int8_fails_to_build  # noqa: F401
from tests.inference.backends.stand_in_gpu import StandInCuda

POWER_MODES = """\
# < POWER_MODEL ID=id_num NAME=mode_name >
< POWER_MODEL ID=0 NAME=15W >
< POWER_MODEL ID=1 NAME=25W >
< POWER_MODEL ID=2 NAME=MAXN_SUPER >
< POWER_MODEL ID=3 NAME=7W >
< PM_CONFIG DEFAULT=1 >
"""


@pytest.fixture
def jetson(tmp_path, monkeypatch):
    """Lays out a Jetson's files and its nvpmodel, and returns a check's finding there."""

    def finding(name, release="R36 (release), REVISION: 4.3", mode="25W"):
        (tmp_path / "etc").mkdir(exist_ok=True)
        (tmp_path / "etc/nv_tegra_release").write_text(f"# {release}, GCID: 1, BOARD: generic\n")
        (tmp_path / "etc/nvpmodel.conf").write_text(POWER_MODES)
        (tmp_path / "nvpmodel").write_text(f"#!/bin/sh\necho 'NV Power Mode: {mode}'\necho 0\n")
        (tmp_path / "nvpmodel").chmod(0o755)
        return guarded(software.software_checks()[name])

    monkeypatch.setattr(software, "ROOT", tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return finding


@pytest.mark.parametrize(
    ("release", "state", "found"),
    [
        ("R35 (release), REVISION: 6.0", "failed", "JetPack 5, Jetson Linux 35.6.0"),
        ("R36 (release), REVISION: 3.0", "failed", "JetPack 6, Jetson Linux 36.3.0"),
        ("R36 (release), REVISION: 4.0", "ok", "JetPack 6, Jetson Linux 36.4.0"),
        ("R38 (release), REVISION: 2.1", "ok", "JetPack 7, Jetson Linux 38.2.1"),
        ("R44 (release), REVISION: 1.0", "ok", "Jetson Linux 44.1.0"),
        ("something else", "warning", "names no release"),
    ],
)
def test_jetpack(jetson, release, state, found):
    finding = jetson("JetPack", release)
    assert finding.state == state and finding.found.endswith(found)
    assert bool(finding.fix) == (state != "ok")


@pytest.mark.parametrize(
    ("mode", "state", "fix"),
    [
        ("7W", "warning", "sudo nvpmodel -m 1"),
        ("15W", "warning", "sudo nvpmodel -m 1"),
        ("25W", "ok", ""),
        ("MAXN_SUPER", "ok", ""),
        ("", "warning", "nvpmodel -q"),
    ],
)
def test_power_mode(jetson, mode, state, fix):
    finding = jetson("power mode", mode=mode)
    assert finding.state == state and fix in finding.fix


@pytest.mark.parametrize(
    ("name", "modules", "state", "fix"),
    [
        ("TensorRT", ["tensorrt"], "failed", "--system-site-packages"),
        ("OpenCV", ["cv2"], "failed", "nvidia-jetpack"),
        ("GStreamer", ["gi"], "warning", "python3-gi"),
        (
            "CUDA",
            [f"teascout.inference.backends.cuda.{name}" for name in ("bindings", "pycuda")],
            "failed",
            "[jetson]",
        ),
    ],
)
def test_what_a_jetson_lacks_comes_with_its_fix(jetson, monkeypatch, name, modules, state, fix):
    for module in modules:
        monkeypatch.setitem(sys.modules, module, None)
    finding = jetson(name)
    assert finding.state == state and fix in finding.fix


def test_a_sound_gpu_and_a_model_that_stepped_down(jetson, request, monkeypatch, tmp_path):
    opener = partial(StandInCuda, request.getfixturevalue("gpu"))
    monkeypatch.setattr("teascout.inference.backends.cuda.open_cuda", opener)
    assert jetson("CUDA").found == "Stand-in 1, through stand-in"
    assert (jetson("TensorRT").state, jetson("TensorRT").found) == ("ok", "10.3.0")
    request.getfixturevalue("int8_fails_to_build").save(tmp_path / "model")
    finding = device.check_model(Config(data_dir=tmp_path, model=tmp_path / "model"))
    assert finding.state == "warning"
    assert "tensorrt/fp16" in finding.found and "QuantizeLinear" in finding.found


def test_a_covered_lens_is_a_warning(monkeypatch):
    from teascout.edge.sources import simulated
    from teascout.edge.sources.live import captured

    def covered(self, timeout_s):
        while True:
            yield captured(np.zeros((48, 64, 3), np.uint8))

    monkeypatch.setattr(simulated.SimulatedCamera, "__call__", covered)
    finding = device.check_camera("sim:")
    assert finding.state == "warning" and "64 x 48" in finding.found and "dark" in finding.found


@pytest.mark.parametrize(("synchronised", "state"), [(True, "ok"), (False, "warning")])
def test_clock(monkeypatch, synchronised, state):
    monkeypatch.setattr("teascout.log.clock.system_synchronised", lambda: synchronised)
    assert device.check_clock(vouched_for=False).state == state
    assert device.check_clock(vouched_for=True).state == "ok"


def test_disk(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    assert device.check_disk(tmp_path / "file" / "data").state == "failed"
    for free, state in [(30e9, "ok"), (1e6, "warning")]:
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: (int(64e9), 0, free))
        assert device.check_disk(tmp_path / "not" / "yet").state == state
    assert not (tmp_path / "not").exists()


@pytest.mark.skipif(installed("tensorrt"), reason="needs a machine without TensorRT")
def test_a_cpu_machine_is_sound(cli, tmp_path):
    config = tmp_path / "teascout.toml"
    config.write_text('data_dir = "log"\nbackend = "onnxruntime"\n[[camera]]\nsource = "sim:"\n')
    out = cli("doctor", "--config", config, "--format", "json").stdout
    found = {each["check"]: SimpleNamespace(**each) for each in json.loads(out)}
    assert {found[name].state for name in ("JetPack", "CUDA", "TensorRT")} == {"skipped"}
    assert {found[name].state for name in ("OpenCV", "model", "camera")} == {"ok"}
    assert "640 x 480" in found["camera"].found
    assert " on onnxruntime/" in found["model"].found
    assert found["disk"].found.endswith(str(tmp_path / "log"))


def test_failures_do_not_stop_the_other_checks(cli, tmp_path):
    arguments = ["--source", f"usb:{tmp_path}/video0", "--model", tmp_path / "absent"]
    lines = cli("doctor", *arguments, "--data-dir", tmp_path, status=1).stdout.splitlines()
    assert [line.split()[1] for line in lines if line.startswith("failed")] == ["model", "camera"]
    assert any("fix: check its cable" in line for line in lines)
    assert any(line.split()[1] == "disk" for line in lines)


def test_what_a_camera_plugin_prints_stays_out_of_the_json(tmp_path):
    script = (
        "import ctypes; from teascout.edge.doctor import examine\n"
        "from teascout.cli.main import main\n"
        "def check_camera(spec):\n"
        "    ctypes.CDLL(None).puts(b'GST_ARGUS: Cleaning up')\n"
        "    return examine.Finding('ok', spec)\n"
        "examine.check_camera, examine.software_checks = check_camera, dict; main()"
    )
    arguments = ["--source", "csi:0", "--format", "json", "--model", tmp_path / "absent"]
    command = [sys.executable, "-c", script, "doctor", *arguments, "--data-dir", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "csi:0" in [each["found"] for each in json.loads(done.stdout)]
    assert "GST_ARGUS" in done.stderr


@pytest.mark.parametrize(
    "release, online, refused", [("1.23.2", 0, True), ("1.23.2", 1, False), ("1.32.0", 0, False)]
)
def test_onnx_runtime_is_kept_from_aborting_on_an_orin(
    tmp_path, monkeypatch, release, online, refused
):
    from teascout.inference.backends import onnxruntime as backend

    (tmp_path / "cpu5/cpufreq").mkdir(parents=True)
    (tmp_path / "cpu5/online").write_text(f"{online}\n")
    monkeypatch.setattr(backend, "_CPUS", tmp_path)
    monkeypatch.setattr(backend, "version", lambda _: release)
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    with pytest.raises(BackendError, match="switched off") if refused else nullcontext():
        backend._refuse_where_it_would_abort()


@pytest.mark.skipif(not installed("openvino"), reason="needs OpenVINO")
def test_it_passes_with_openvino_alone_as_on_python_3_15(cli, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('no wheel')")
    done = cli("doctor", "--data-dir", tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert "warning  ONNX Runtime  no wheel" in done.stdout


def test_it_runs_where_opencv_is_broken(tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('numpy.core.multiarray failed to import')")
    done = subprocess.run(
        [sys.executable, "-m", "teascout", "doctor", "--data-dir", tmp_path],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "failed   OpenCV        numpy.core.multiarray failed to import" in done.stdout
