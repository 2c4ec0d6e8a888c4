"""Judging an uploaded photo, as `scan` would."""

from dataclasses import replace
from pathlib import Path

from teascout.bundle.store import active_id, resolve_model
from teascout.core.errors import ImageError
from teascout.edge.config import Config
from teascout.inference.judging import Judged
from teascout.inference.scout import Scout
from teascout.media.images import stored_shape


class Examiner:
    """Loads the model at the first photo, and again when another is installed."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._scout: Scout | None = None
        self._active_id: str | None = None

    def examine(self, photo: Path, name: str) -> tuple[Scout, Judged]:
        try:
            stored_shape(photo)  # what its header gives away is refused before a model is loaded
            scout = self._present_scout()
            judged = scout.judge(photo)
        except ImageError as error:
            raise ImageError(str(error).replace(str(photo), name)) from None
        return scout, replace(judged, result=replace(judged.result, source=name))

    def _present_scout(self) -> Scout:
        config, active = self._config, active_id(self._config.data_dir)
        if self._scout is None or active != self._active_id:
            bundle = resolve_model(config.model, config.data_dir)
            self._scout, self._active_id = Scout(bundle, config.backend, config.precision), active
        return self._scout
