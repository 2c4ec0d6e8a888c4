"""Backends by name, fastest first. Each is imported only when asked for."""

from importlib import import_module
from importlib.util import find_spec

from teascout.core.errors import BackendError
from teascout.inference.backends.base import Backend

BACKENDS = {
    "tensorrt": "TensorRtBackend",
    "openvino": "OpenVinoBackend",
    "onnxruntime": "OnnxRuntimeBackend",
}


def installed(name: str) -> bool:
    """Whether a backend's library, which has its name, is present. Imports nothing."""
    return find_spec(name) is not None


def backend_class(name: str) -> type[Backend]:
    if name not in BACKENDS:
        raise BackendError(f"no backend is named {name}; choose from {', '.join(BACKENDS)}")
    if not installed(name):
        raise BackendError(f"{name} is not installed")
    try:
        return getattr(import_module(f"{__name__}.{name}"), BACKENDS[name])
    except ImportError as error:
        raise BackendError(f"{name} is installed but does not load ({error})") from error
