"""Teaching a bundle a data set's leaves, as `learn` teaches it a log's. Its reader stays frozen."""

import numpy as np

from teascout.bundle.files import FEATURES, FOREST, PROTOTYPES, TAUGHT, TRUNK, Bundle
from teascout.bundle.memory import MEMORY
from teascout.bundle.prototypes import limit_above
from teascout.bundle.taught import Taught
from teascout.core.class_names import label_key
from teascout.core.results import DAMAGED, HEALTHY
from teascout.learning.corrections import OVERRULED
from teascout.learning.examples import Examples, places
from teascout.learning.fitting import Fitter
from teascout.log.schema import NOT_A_LEAF
from teascout.training.lessons import Lessons
from teascout.training.run import NOVELTY, Plan

_MAX_ROWS_A_CLASS = 2000


def taught_further(start: Bundle, plan: Plan, lessons: Lessons, val: Lessons) -> dict[str, bytes]:
    """Files for the bundle. The lessons' inputs are all that the start's reader gives."""
    lessons = lessons[places(lessons.labels) < _MAX_ROWS_A_CLASS]
    names = np.array([*plan.classes, NOT_A_LEAF])
    ids = np.array([f"{plan.data_digest}-{number}" for number in range(len(lessons))])
    new = Examples(
        lessons.inputs, names[lessons.labels], ids, ids, lessons.scenes, np.ones(len(ids), bool)
    )
    earlier = Examples.of(start)
    earlier = earlier[~np.strings.startswith(earlier.ids, plan.data_digest)]
    roles = {label_key(name): name for name in plan.classes}
    manifest = start.manifest.model_copy(
        update={"classes": plan.classes, **{role: roles.get(role) for role in (HEALTHY, DAMAGED)}}
    )
    fitter = Fitter(start, manifest, Examples.joined(earlier, new))
    files = fitter.files()
    leaves = val.inputs[val.labels < len(plan.classes)]
    limit = limit_above(fitter.novelty(Taught.from_bytes(files[TAUGHT]), leaves), 0.99)
    kept = {FEATURES: manifest.features, TRUNK: manifest.trunk or ""}
    kept |= {name: name for name in (FOREST, PROTOTYPES, MEMORY, OVERRULED)}
    files |= {name: start.contents[own] for name, own in kept.items() if own in start.contents}
    return files | {NOVELTY: str(limit).encode()}
