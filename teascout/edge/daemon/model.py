"""The daemon's model: taking up a newly installed one, and going back from one that fails."""

import threading
from concurrent.futures import Future
from contextlib import suppress

from teascout.core.bundle import STARTER, Bundle
from teascout.edge.config import Config
from teascout.inference.models import active_id, read_state, roll_back, stored_path
from teascout.inference.scout import Scout
from teascout.survey.log import LogWriter

_MAX_FAILURES = 3  # in a row
_PROVEN_FRAMES = 100  # after these, a failure is more likely the machine's than the model's


class RunningModel:
    def __init__(self, config: Config, log: LogWriter, lanes: int | None) -> None:
        self._config, self._log, self._lanes = config, log, lanes
        self._failed: dict[str, str] = {}  # id to reason, until its rollback is on disk
        self._loading: Future[tuple[str | None, Scout]] | None = None
        self._frames = self._failures = 0
        self._adopt(*self._load())

    def poll(self) -> None:
        """Change over if another model is active. It loads while the present one works on."""
        if self._loading is None:
            if not self._config.model and self._wanted() != self._installed_id:
                self._loading = Future()
                threading.Thread(target=self._load_into, args=[self._loading], daemon=True).start()
        elif self._loading.done():
            loaded, self._loading = self._loading.result(), None
            if loaded[0] != self._installed_id:
                self._adopt(*loaded)

    def worked(self) -> None:
        self._frames, self._failures = self._frames + 1, 0

    def failed(self, error: Exception) -> None:
        """Note a frame that could not be judged. Raises it if only a new process can help."""
        self._failures += 1
        if self._failures == 1:
            self._log.event("model", f"{self.id} failed on a frame: {error}")
        if self._failures < _MAX_FAILURES:
            return
        if self._installed_id is None or self._frames >= _PROVEN_FRAMES:
            raise error
        self._failed[self._installed_id] = f"it failed on camera frames: {error}"
        self._adopt(*self._load())

    def _wanted(self) -> str | None:
        active = active_id(self._config.data_dir)
        return self._installed_id if active in self._failed else active

    def _load_into(self, future: "Future[tuple[str | None, Scout]]") -> None:
        try:
            future.set_result(self._load())
        except Exception as error:
            future.set_exception(error)

    def _load(self) -> tuple[str | None, Scout]:
        """The newest model that works. None is withdrawn until an earlier one proves to work."""
        data_dir = self._config.data_dir
        if self._config.model:
            return None, self._scout(Bundle.open(self._config.model))
        for model_id in reversed(read_state(data_dir).installed):
            if model_id not in self._failed:
                try:
                    scout = self._scout(Bundle.open(stored_path(data_dir, model_id)))
                except Exception as error:
                    self._failed[model_id] = f"it cannot be loaded: {error}"
                else:
                    self._withdraw_failed()
                    return model_id, scout
        scout = self._scout(Bundle.open(STARTER))
        self._withdraw_failed()
        return None, scout

    def _withdraw_failed(self) -> None:
        for model_id, reason in list(self._failed.items()):
            self._log.event("rollback", f"rolled back {model_id}: {reason}")
            with suppress(OSError):  # on a full disk it stays installed, and is passed over
                if active_id(self._config.data_dir):
                    roll_back(self._config.data_dir, reason, failed=model_id)
                del self._failed[model_id]

    def _scout(self, bundle: Bundle) -> Scout:
        return Scout(bundle, self._config.backend, self._config.precision, self._lanes)

    def _adopt(self, installed_id: str | None, scout: Scout) -> None:
        self._installed_id, self.scout, self.id = installed_id, scout, scout.bundle.id
        self._frames = self._failures = 0
        self._log.event("model", f"using {self.id} on {scout.choice}")
        for note in scout.choice.notes:
            self._log.event("model", note, quiet=True)  # choosing the backend has said it
