from tests.inference.backends.fixtures import gpu, int8_fails_to_build

__all__ = ["gpu", "int8_fails_to_build"]
