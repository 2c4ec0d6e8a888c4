from tests.inference.backends.fixtures import gpu

__all__ = ["gpu"]
