"""Holds the stand-in, and so all that teascout calls, to real TensorRT bindings.

As a program it takes the bindings' module name; `.ci/tensorrt-bindings` runs it.
"""

import inspect
import re
import sys
from importlib import import_module

from tests.inference.backends import stand_in_tensorrt

_CONSTRUCTED = {"Builder", "OnnxParser", "Runtime"}  # TensorRT makes the others


def compared(real, stand_in=stand_in_tensorrt, path=""):
    """For each public name of the stand-in, whether `real` has it and takes its arguments."""
    for name, member in vars(stand_in).items():
        if name.startswith("_") and not (name == "__init__" and path[:-1] in _CONSTRUCTED):
            continue
        if not path and getattr(member, "__module__", None) != stand_in.__name__:
            continue
        found = hasattr(real, name)
        if found and inspect.isfunction(member):
            found = _takes(getattr(real, name), list(inspect.signature(member).parameters))
        yield path + name, found
        if found and inspect.isclass(member):
            yield from compared(getattr(real, name), member, f"{path}{name}.")


def _takes(function, arguments):
    if inspect.isfunction(function):
        return list(inspect.signature(function).parameters) == arguments
    # A compiled function's signatures are only in its docstring.
    for signature in re.findall(r"\w+\((self: .*)\) -> ", function.__doc__):
        parameters = re.split(r", (?=\w+: )", signature)
        names = [parameter.partition(":")[0] for parameter in parameters]
        optional = all(" = " in parameter for parameter in parameters[len(arguments) :])
        if names[: len(arguments)] == arguments and optional:
            return True
    return False


if __name__ == "__main__":
    bindings = import_module(sys.argv[1])
    results = dict(compared(bindings))
    if wrong := [name for name, found in results.items() if not found]:
        sys.exit(f"TensorRT {bindings.__version__} lacks or has changed: {', '.join(wrong)}")
    print(f"TensorRT {bindings.__version__} has all {len(results)} names that teascout uses")
