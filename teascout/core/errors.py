"""Failures that a user can mend. The command line prints each as one sentence."""

ONNXRUNTIME_FIX = "pip install onnxruntime, or use Python 3.14 if it has no wheel for yours"


class TeascoutError(Exception):
    """An expected failure; the message names the cause and, where there is one, the fix."""


class ImageError(TeascoutError):
    """A photo or video cannot be read."""


class DatasetError(TeascoutError):
    """Labelled data cannot be read or used."""


class BundleError(TeascoutError):
    """A model bundle is missing, damaged or of an unknown format."""


class BackendError(TeascoutError):
    """A backend is absent, or cannot build or run a graph."""


class LogError(TeascoutError):
    """The log cannot be opened or written."""
