"""Choosing the backend and precision: the fastest that works here."""

from dataclasses import dataclass

from teascout.core.bundle import Bundle
from teascout.core.errors import BackendError
from teascout.core.manifest import Precision
from teascout.inference.backends import BACKENDS, backend_class
from teascout.inference.backends.base import Backend
from teascout.inference.graphs import derive_graphs


@dataclass(frozen=True)
class Choice:
    backend: Backend
    name: str
    precision: Precision

    def __str__(self) -> str:
        return f"{self.name}/{self.precision}"


def choose(bundle: Bundle, name: str | None, precision: Precision | None, lanes: int) -> Choice:
    failures = []
    for candidate in [name] if name else BACKENDS:
        try:
            kind = backend_class(candidate)
            usable = [p for p in kind.precisions if p in bundle.manifest.precisions]
            if precision and precision not in usable:
                raise BackendError(f"{candidate} runs this bundle in {' or '.join(usable)} only")
            chosen = precision or usable[0]
            return Choice(
                kind(derive_graphs(bundle, chosen, kind.symmetric), lanes), candidate, chosen
            )
        except BackendError as error:
            failures.append(str(error))
    raise BackendError("no backend can run the model: " + "; ".join(failures))
