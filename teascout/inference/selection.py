"""Choosing the backend and precision: the fastest that passes the self-test here."""

import hashlib
import platform
import sys
import timeit
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from teascout.bundle.files import CASES, SCALES, Bundle
from teascout.bundle.graphs import Graphs, derive_graphs
from teascout.bundle.manifest import Manifest, Precision
from teascout.core.errors import BackendError
from teascout.core.files import cache_dir, write_atomically
from teascout.core.progress import logger
from teascout.inference import selftest
from teascout.inference.backends import BACKENDS, backend_class, installed
from teascout.inference.backends.base import MAX_CROPS, Backend, Runner

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# On a GPU, INT8's conversions can cost more than its products save.
_RIVALS: dict[tuple[str, Precision], Precision] = {("tensorrt", "int8"): "fp16"}


@dataclass(frozen=True)
class Choice:
    backend: Backend
    name: str
    precision: Precision
    notes: tuple[str, ...] = ()  # why each faster choice was passed over

    def __str__(self) -> str:
        return f"{self.name}/{self.precision}" + " (stepped down)" * bool(self.notes)


def choose(bundle: Bundle, name: str | None, precision: Precision | None, lanes: int) -> Choice:
    """Step down through precisions, then backends, but never away from one that was asked for."""
    notes: list[str] = []
    unfit = []
    for candidate in [name] if name else filter(installed, BACKENDS):
        try:
            kind = backend_class(candidate)
        except BackendError as error:
            notes.append(str(error))
            continue
        usable = [p for p in kind.precisions if bundle.manifest.allows(candidate, p)]
        if precision and precision not in usable:
            unfit.append(f"{candidate} runs this bundle in {' or '.join(usable)} only")
            continue
        winner = _race_file(bundle, candidate)
        quickest = winner.read_text() if winner.exists() else None
        for chosen in [precision] if precision else sorted(usable, key=lambda p: p != quickest):
            try:
                backend = _proven(bundle, candidate, chosen, lanes)
            except BackendError as error:
                notes.append(f"{candidate}/{chosen}: {' '.join(str(error).split())}")
                continue
            rival = _RIVALS.get((candidate, chosen))
            if rival and rival in usable and not (precision or quickest):
                chosen, backend = _raced(bundle, candidate, {chosen: backend}, rival, lanes)
            for note in notes:
                logger.warning(f"stepped down to {candidate}/{chosen}, since {note}")
            return Choice(backend, candidate, chosen, tuple(notes))
    causes = "; ".join(notes + unfit) or "none is installed; install teascout's [cpu] extra"
    raise BackendError(f"no backend can run the model: {causes}")


def _raced(
    bundle: Bundle, name: str, field: dict[Precision, Backend], rival: Precision, lanes: int
) -> tuple[Precision, Backend]:
    """The quickest here, of a precision that has passed and its rival. The result is kept."""
    with suppress(BackendError):
        field[rival] = _proven(bundle, name, rival, lanes)
    winner = min(field, key=lambda each: _seconds(field[each].runner(), bundle.manifest))
    with suppress(OSError):
        write_atomically(_race_file(bundle, name), winner.encode())
    return winner, field[winner]


def _seconds(runner: Runner, manifest: Manifest) -> float:
    """For a picture of one tile and a batch of leaves, at best."""
    rounds = timeit.repeat(lambda: selftest.warm_up(runner, manifest, MAX_CROPS), number=1)
    return min(rounds)


def _proven(bundle: Bundle, name: str, precision: Precision, lanes: int) -> Backend:
    symmetric = backend_class(name).symmetric
    graphs = derive_graphs(bundle, precision, symmetric)
    try:
        return _tested(bundle, name, precision, graphs, lanes)
    except BackendError:
        # A graph that was damaged in the cache would otherwise fail at every start.
        before = _stamps(graphs)
        if _stamps(derive_graphs(bundle, precision, symmetric, afresh=True)) == before:
            raise
    return _tested(bundle, name, precision, graphs, lanes)


def _tested(bundle: Bundle, name: str, precision: Precision, graphs: Graphs, lanes: int) -> Backend:
    try:
        backend = backend_class(name)(graphs, lanes)
        if CASES in bundle.contents:
            passed = _pass_file(bundle, name, graphs)
            # An engine may be rebuilt, with other kernels, at any start; a GPU tests it in no time.
            if name == "tensorrt" or not passed.exists():
                selftest.check(bundle, backend.runner(), precision)
                with suppress(OSError):  # a full disk only means testing again
                    write_atomically(passed, b"")
        else:
            selftest.warm_up(backend.runner(), bundle.manifest)
    except Exception as error:  # whatever a runtime throws, the next one may still work
        raise BackendError(str(error) or repr(error)) from error
    return backend


def _stamps(graphs: Graphs) -> list[tuple[str, int, int]]:
    """They change whenever a file is replaced."""
    return [(path.name, path.stat().st_ino, path.stat().st_mtime_ns) for path in graphs.paths]


def _race_file(bundle: Bundle, name: str) -> Path:
    """A bundle that has only learnt has the same graphs, and so the same winner."""
    graphs = [bundle.manifest.files.get(file) for file in (*bundle.manifest.graphs, SCALES)]
    return _named_by("races", graphs, _installation(name))


def _pass_file(bundle: Bundle, name: str, graphs: Graphs) -> Path:
    """Named by all that a pass depends on. Hardware and drivers change only with a reboot."""
    boot = _BOOT_ID.read_text() if _BOOT_ID.exists() else None
    cases = bundle.manifest.files[CASES]
    return _named_by("selftest", cases, _stamps(graphs), _installation(name), boot)


def _installation(name: str) -> tuple[object, ...]:
    version = getattr(sys.modules.get(name), "__version__", None)
    return name, version, platform.node(), platform.machine(), platform.release()


def _named_by(folder: str, *facts: object) -> Path:
    return cache_dir(folder) / hashlib.sha256(repr(facts).encode()).hexdigest()[:24]
