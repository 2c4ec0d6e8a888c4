"""The `teascout` program."""

import os
import pkgutil
import sys
from importlib import import_module

import typer

from teascout.cli import commands
from teascout.core.errors import TeascoutError
from teascout.core.progress import say

_EXTRAS = {
    "cv2": "cpu",
    "onnxruntime": "cpu",
    **dict.fromkeys(["torch", "timm", "sklearn", "onnxscript", "transformers"], "train"),
    "matplotlib": "cpu",
    "pymavlink": "drone",
}


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Tells a tea estate which leaves are sick, where, with no network.",
        epilog="Start with: teascout demo",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{module.name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=module.name)
        else:
            app.command(module.name)(command)
    return app


def main() -> None:
    # Our arrays are small; these libraries' thread pools would only spin on the cores that infer.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        build_app()(prog_name="teascout")
    except TeascoutError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        _fail(f"this needs {error.name}; install teascout's [{_EXTRAS[error.name]}] extra")


def _fail(message: str) -> None:
    say(f"teascout: {message}")
    sys.exit(1)
