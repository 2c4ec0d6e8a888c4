"""Backends by name, fastest first. Each is imported only when asked for."""

from importlib import import_module

from teascout.core.errors import BackendError
from teascout.inference.backends.base import Backend

BACKENDS = {
    "openvino": "OpenVinoBackend",
    "onnxruntime": "OnnxRuntimeBackend",
}


def backend_class(name: str) -> type[Backend]:
    if name not in BACKENDS:
        raise BackendError(f"no backend is named {name}; choose from {', '.join(BACKENDS)}")
    try:
        return getattr(import_module(f"{__name__}.{name}"), BACKENDS[name])
    except ImportError as error:
        raise BackendError(f"{name} is not installed ({error})") from error
