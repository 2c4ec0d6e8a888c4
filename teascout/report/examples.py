"""Example crops. They are drawn at random, not picked for confidence, so errors show too."""

import base64
import sqlite3
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from teascout.log.pictures import stored
from teascout.report.surveys import Survey
from teascout.report.tally import groups
from teascout.survey.arrays import Logged, crop_of_leaf

_LEAVES_TRIED = 200  # for each row of examples; crops may have been evicted, or never kept


class Gallery:
    def __init__(self, db: sqlite3.Connection, data_dir: Path, logged: Logged) -> None:
        self._db, self._data_dir, self._logged = db, data_dir, logged
        self._by_verdict = cache(self._sorted)

    def of(self, verdict: str, surveys: list[Survey], most: int) -> list[str]:
        """Data URLs of different leaves with this verdict, main leaves first."""
        found: dict[int, str] = {}
        for index in islice(self._candidates(verdict, tuple(surveys)), _LEAVES_TRIED):
            leaf = self._logged.leaves[index]
            key = int(self._logged.frames["key"][leaf["frame"]])
            if path := stored(self._data_dir, crop_of_leaf(self._db, key, int(leaf["number"]))):
                jpeg = base64.b64encode(path.read_bytes()).decode()
                found[leaf["track"] or hash(jpeg)] = f"data:image/jpeg;base64,{jpeg}"
            if len(found) == most:
                break
        return [*found.values()]

    def _candidates(self, verdict: str, surveys: tuple[Survey, ...]) -> Iterator[int]:
        for leaves in self._by_verdict(surveys):
            yield from np.random.default_rng(0).permutation(leaves.get(verdict, []))

    def _sorted(self, surveys: tuple[Survey, ...]) -> list[dict[str, np.ndarray]]:
        names, verdict = self._logged.verdicts, self._logged.verdict
        ranks = map(np.concatenate, zip(*(survey.leaf_indices for survey in surveys), strict=True))
        return [
            {names[verdict[leaves[part[0]]]]: leaves[part] for part in groups(verdict[leaves])}
            for leaves in ranks
        ]
