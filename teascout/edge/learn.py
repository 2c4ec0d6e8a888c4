"""Learning on a device: the active model, taught its log's corrections, takes its place."""

from pathlib import Path

from filelock import FileLock, Timeout

from teascout.bundle.store import activate, active_id, check_owner, resolve_model
from teascout.core.errors import TeascoutError
from teascout.core.progress import logger
from teascout.edge.install import prove
from teascout.learning.learn import learn
from teascout.learning.outcome import LearningResult, outcome_of
from teascout.log.database import open_log


def learn_and_install(data_dir: Path) -> LearningResult:
    """Nothing but a lock is written until the new model has passed its check and has run here."""
    check_owner(data_dir)
    with open_log(data_dir):  # a misspelt folder is not made
        lock = FileLock(data_dir / "models" / ".teascout-learning", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise TeascoutError("the model is learning already; wait until that has ended") from None
    try:
        active = active_id(data_dir)
        learnt = learn(resolve_model(None, data_dir), data_dir)
        if learnt.bundle:
            logger.info(f"self-testing {learnt.bundle.id}")
            prove(learnt.bundle)
            if active_id(data_dir) != active:
                raise TeascoutError("the model was changed meanwhile; learn again")
            activate(data_dir, learnt.bundle)
    finally:
        lock.release()
    return outcome_of(learnt)
