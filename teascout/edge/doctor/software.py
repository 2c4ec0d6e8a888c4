"""Checks of the board and of the libraries that teascout stands on."""

import re
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from teascout.core.errors import ONNXRUNTIME_FIX, BackendError, TeascoutError
from teascout.edge.doctor.findings import Finding

ROOT = Path("/")

_OLDEST_L4T = (36, 4)  # JetPack 6.1, the first with TensorRT 10.3
_JETPACK_OF_L4T = {32: 4, 34: 5, 35: 5, 36: 6, 38: 7, 39: 7}
_SITE_PACKAGES = "and make the virtual environment with --system-site-packages"
_NO_JETSON = Finding("skipped", "not a Jetson")


def software_checks() -> dict[str, Callable[[], Finding]]:
    release = ROOT / "etc/nv_tegra_release"
    jetson = release.exists()
    return {
        "JetPack": partial(_jetpack, release) if jetson else lambda: _NO_JETSON,
        "power mode": _power_mode if jetson else lambda: _NO_JETSON,
        "OpenCV": partial(_opencv, jetson),
        "CUDA": partial(_cuda, jetson),
        "TensorRT": partial(_tensorrt, jetson),
        "ONNX Runtime": _onnxruntime,
        "GStreamer": partial(_gstreamer, jetson),
    }


def _jetpack(release: Path) -> Finding:
    match = re.search(r"R(\d+) .*REVISION: ((\d+)[.\d]*)", release.read_text())
    if not match:
        return Finding("warning", f"{release} names no release", "flash JetPack 6.1 or later")
    major = int(match[1])
    found = f"Jetson Linux {major}.{match[2]}"
    if major in _JETPACK_OF_L4T:
        found = f"JetPack {_JETPACK_OF_L4T[major]}, {found}"
    if (major, int(match[3])) < _OLDEST_L4T:
        return Finding("failed", found, "flash JetPack 6.1 or later, which has TensorRT 10.3")
    return Finding("ok", found)


def _power_mode() -> Finding:
    try:
        answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, timeout=20)
        settings = (ROOT / "etc/nvpmodel.conf").read_text()
    except (OSError, subprocess.TimeoutExpired) as error:
        return Finding("warning", f"unknown ({error})", "see what `sudo nvpmodel -q` says")
    current = re.search(r"Power Mode: *(\S+)", answer.stdout)
    if not current:
        return Finding("warning", "unknown", "see what `sudo nvpmodel -q` says")
    modes = re.findall(r"^< *POWER_MODEL +ID=(\d+) +NAME=(\S+?) *>", settings, re.MULTILINE)
    # A MAXN mode has no budget and can overheat in a box, so it is accepted but never advised.
    watts = {name: int(w[1]) for _, name in modes if (w := re.search(r"(\d+)W", name))}
    if current[1] in watts and watts[current[1]] < max(watts.values()):
        number, best = max(modes, key=lambda mode: watts.get(mode[1], 0))
        fix = f"if the supply allows {best}, it is faster: sudo nvpmodel -m {number}"
        return Finding("warning", current[1], fix)
    return Finding("ok", current[1])


def _opencv(jetson: bool) -> Finding:
    try:
        import cv2
    except ImportError as error:
        fix = (
            f"sudo apt install nvidia-jetpack, {_SITE_PACKAGES}; on JetPack 6 keep numpy below 2"
            if jetson
            else "install teascout's [cpu] extra"
        )
        return Finding("failed", str(error), fix)
    return Finding("ok", cv2.__version__)


def _cuda(jetson: bool) -> Finding:
    from teascout.inference.backends import installed
    from teascout.inference.backends.cuda import open_cuda

    if not (jetson or installed("tensorrt")):
        return Finding("skipped", "only TensorRT needs it")
    try:
        cuda = open_cuda()
    except BackendError as error:
        fix = (
            "install teascout's [jetson] extra; then sudo usermod -aG video,render $USER, "
            "and log in again"
            if jetson
            else "install NVIDIA's driver, and pip install cuda-bindings"
        )
        return Finding("failed" if jetson else "warning", str(error), fix)
    found = f"{cuda.gpu}, through {cuda.library}"
    if cuda.library == "pycuda":
        return Finding("warning", found, "for CUDA graphs, install teascout's [jetson] extra")
    return Finding("ok", found)


def _tensorrt(jetson: bool) -> Finding:
    from teascout.inference.backends import installed
    from teascout.inference.backends.tensorrt import import_tensorrt

    if not (jetson or installed("tensorrt")):
        return Finding("skipped", "not installed, so models run on the CPU")
    try:
        return Finding("ok", import_tensorrt().__version__)
    except BackendError as error:
        if jetson:
            fix = f"on JetPack 6.1 or later, sudo apt install nvidia-jetpack, {_SITE_PACKAGES}"
            return Finding("failed", str(error), fix)
        return Finding("warning", str(error), "install TensorRT 10.3 or later")


def _onnxruntime() -> Finding:
    """Never a failure: the check of the model fails if nothing else can run it."""
    try:
        from teascout.inference.backends.onnxruntime import onnxruntime
    except ImportError as error:
        return Finding("warning", f"{error}; bench and calibrate need it", ONNXRUNTIME_FIX)
    except BackendError as error:
        found, _, fix = str(error).partition("; ")
        return Finding("warning", found, fix)
    return Finding("ok", onnxruntime.__version__)


def _gstreamer(jetson: bool) -> Finding:
    from teascout.edge.sources.gstreamer import load_gstreamer

    try:
        gst = load_gstreamer()
    except TeascoutError as error:
        if jetson:
            return Finding("warning", "not usable from this Python", str(error))
        return Finding("skipped", "not installed; only csi: and gst: sources need it")
    needed = "nvarguscamerasrc", "nvvidconv", "nvv4l2decoder", "rtspsrc", "h265parse"
    if jetson and (lacking := [name for name in needed if not gst.ElementFactory.find(name)]):
        return Finding(
            "warning",
            f"{gst.version_string()} lacks {', '.join(lacking)}, for csi: or to decode rtsp:",
            "sudo apt install nvidia-l4t-gstreamer gstreamer1.0-plugins-good "
            "gstreamer1.0-plugins-bad",
        )
    return Finding("ok", gst.version_string())
