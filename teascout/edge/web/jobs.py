"""Changing the model, by the very commands that a shell would run, and so with their checks.

Each runs in a child process: it outlives a phone's reload, and gives its memory back at the end.
"""

import json
import secrets
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any, Literal

from flask import abort

from teascout.core.progress import logger
from teascout.edge.web.words import plain

JobKind = Literal["learn", "install", "rollback"]

_SENT = "bundle.zip"  # the sender's name for it never reaches the disk


class Jobs:
    """One at a time. `latest` is replaced whole, so that any thread may read it."""

    def __init__(self, data_dir: Path) -> None:
        self.latest: dict[str, Any] | None = None
        self._data_dir = data_dir
        self._busy = threading.Lock()

    def start(self, kind: JobKind, bundle: IO[bytes] | None = None) -> dict[str, Any]:
        if not self._busy.acquire(blocking=False):
            abort(409, "the device is already changing its model; wait until it has finished")
        try:
            folder = TemporaryDirectory(prefix="teascout-")
            sent = Path(folder.name, _SENT)
            if bundle:
                with sent.open("wb") as file:
                    shutil.copyfileobj(bundle, file)
        except BaseException:
            self._busy.release()
            raise
        job = self.latest = {"id": secrets.token_hex(8), "kind": kind, "state": "working"}

        def work() -> None:
            try:
                with folder:
                    self.latest = job | self._run(job, sent)
            except OSError as error:
                self.latest = job | {"state": "failed", "summary": error.strerror}
            finally:
                self._busy.release()

        threading.Thread(target=work, name=kind, daemon=True).start()
        return job

    def _run(self, job: dict[str, Any], sent: Path) -> dict[str, Any]:
        words = {
            "learn": ["learn", "--format", "json"],
            "install": ["model", "install", str(sent)],
            "rollback": ["model", "rollback"],
        }[job["kind"]]
        command = [sys.executable, "-m", "teascout", *words, "--data-dir", str(self._data_dir)]
        said = [""]

        def in_words(line: str) -> str:
            line = line.replace(f"{sent}/", "the file's ").replace(str(sent), "the file")
            return plain(line.strip().removeprefix("teascout: "), self._data_dir)

        with TemporaryFile("w+", errors="replace") as out:
            with subprocess.Popen(
                command, stdout=out, stderr=subprocess.PIPE, text=True, errors="replace"
            ) as child:
                for line in child.stderr or ():
                    said.append(line)
                    self.latest = job | {"step": in_words(line)}
            out.seek(0)
            result = out.read()
        if child.returncode == 0:
            told = json.loads(result) if job["kind"] == "learn" else {"summary": result.strip()}
            return {"state": "done"} | told
        if said[-1].startswith("teascout: "):
            return {"state": "failed", "summary": in_words(said[-1])}
        logger.warning(f"{job['kind']} ended with status {child.returncode}\n{''.join(said)}")
        return {"state": "failed", "summary": "it stopped before it had finished; try again"}
