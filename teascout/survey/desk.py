"""Sharing the review queue out, so that people who review at once get different leaves."""

import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from teascout.log.schema import Fields
from teascout.survey.filters import Filter
from teascout.survey.queue import review_queue

LOAN_S = 600.0  # after which a leaf that its reviewer has not answered is free again


@dataclass(frozen=True)
class Loan:
    leaves: list[Fields]
    others: int  # how many other reviewers hold leaves


class Desk:
    """Loans are kept in memory. If they are lost, `answers.give` still notices a clash."""

    def __init__(self, data_dir: Path, clock_s: Callable[[], float] = time.monotonic) -> None:
        self._data_dir, self._clock_s = data_dir, clock_s
        self._loans: dict[tuple[str, bool], tuple[float, list[str]]] = {}
        self._lock = threading.Lock()

    def lend(
        self,
        reviewer: str,
        chosen: Filter,
        limit: int,
        skip: Collection[str] = (),
        like: str | None = None,
    ) -> Loan:
        """The next leaves, in place of those that this reviewer last got in the same way."""
        with self._lock:
            now_s = self._clock_s()
            self._loans = {key: loan for key, loan in self._loans.items() if loan[0] > now_s}
            others = {key: ids for key, (_, ids) in self._loans.items() if key[0] != reviewer}
            taken = [leaf_id for ids in others.values() for leaf_id in ids]
            leaves = review_queue(self._data_dir, chosen, limit, [*skip, *taken], like)
            self._loans[reviewer, bool(like)] = now_s + LOAN_S, [leaf["id"] for leaf in leaves]
        return Loan(leaves, len({key[0] for key, ids in others.items() if ids}))
