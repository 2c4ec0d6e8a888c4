"""How many examples of each class people have given, and how many more `learn` wants."""

from collections import Counter
from pathlib import Path

from teascout.log.database import open_log
from teascout.log.labels import Labels
from teascout.log.schema import CORRECTED, Fields

ENOUGH = 12  # leaves of a class

_COUNTS = f"""
    SELECT {CORRECTED} AS said, count(DISTINCT coalesce(track, frame_key || '-' || number))
    FROM (SELECT DISTINCT frame_key, number FROM corrections WHERE NOT undone)
    CROSS JOIN leaves l USING (frame_key, number) WHERE crop NOT NULL GROUP BY said
"""


def examples_wanted(data_dir: str | Path) -> list[Fields]:
    """Each class's `label`, its reviewed `examples`, and how many more are `wanted`.

    A disease that nobody has seen here wants none. Healthy leaves are always wanted: beside them,
    a new disease is not confused with the estate's own light and bushes.
    """
    with open_log(Path(data_dir)) as db:
        labels, given = Labels(db), Counter[str]()
        for label, count in db.execute(_COUNTS):
            given[labels.spelt(label)] += count
    wanting = {*given, *(model.healthy for model in labels.models.values())}
    return [
        {
            "label": label,
            "examples": given[label],
            "wanted": max(0, ENOUGH - given[label]) if label in wanting else 0,
        }
        for label in labels.known
    ]
