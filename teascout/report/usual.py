"""What a survey would show if nothing were wrong."""

from collections.abc import Mapping, Sequence
from functools import cache
from statistics import median, median_low
from typing import NamedTuple

import numpy as np

from teascout.core.results import DAMAGED
from teascout.log.models import LoggedModel
from teascout.report.surveys import UNFAMILIAR, UNNAMED_SIGNS, Series, Survey

HISTORY_DAYS = 28
TYPICAL_DAMAGE, ORDINARY_DAMAGE = 1 / 12, 1 / 6  # in productive bushes: as a rule, and at most
UNMEASURED_RATE = 0.05  # of false alarms, for a model that states none

_LEAST_RATE = 0.001


class Usual(NamedTuple):
    share: float
    source: str  # reads on from the share, as in "0.2% from false alarms"


class Baselines:
    def __init__(
        self, series: Sequence[Series], models: Mapping[str, LoggedModel], stated: float | None
    ) -> None:
        """`stated` is the estate's own rate of false alarms."""
        self._models, self._stated = models, stated
        self._latest = [one[-1] for one in series]
        self._series = {survey: one for one in series for survey in one}
        self._reviewed = [[s for s in one if s.false_shares] for one in series]
        self.measured = cache(self._measured)

    def usual(self, survey: Survey, label: str) -> Usual:
        if label in UNNAMED_SIGNS:
            return self._ordinary(survey, label)
        measured = self._stated or self.measured(survey.models, label)
        rate = UNMEASURED_RATE if measured is None else max(measured, _LEAST_RATE)
        return max(
            Usual(rate, "from false alarms"),
            Usual(self._by_reviews(survey, label), "from false alarms, by your reviews"),
        )

    def own(self, survey: Survey, label: str) -> Usual | None:
        """A fixed camera's. It is the lower quartile, so that a long outbreak stays unusual."""
        shares = [earlier.sample.share(label) for earlier in self._earlier(survey)]
        if not (survey.camera and shares) or label in UNNAMED_SIGNS:
            return None
        own = Usual(float(np.quantile(shares, 0.25)), "on its earlier days")
        return max(own, self.usual(survey, label))

    def _measured(self, ids: frozenset[str], label: str) -> float | None:
        """The rate of the worst of these models, if each has one."""
        models = [self._models[id_] for id_ in ids]
        able = [model for model in models if label in model.classes] or models
        rates = [model.false_alarm_rates.get(label, model.false_alarm_rate) for model in able]
        known = [rate for rate in rates if rate is not None]
        return max(known) if len(known) == len(rates) else None

    def _by_reviews(self, survey: Survey, label: str) -> float:
        """From its own series, else from several others: one glaring camera speaks for no other."""
        rates = []
        for reviewed in filter(None, self._reviewed):
            alike = [s for s in reviewed if _alike(s, survey) and label in s.false_shares]
            if alike:
                rates.append(median(s.false_shares[label] for s in alike))
                if self._series[alike[0]] is self._series[survey]:
                    return rates[-1]
        return median_low(rates) if len(rates) > 1 else 0

    def _ordinary(self, survey: Survey, label: str) -> Usual:
        others, source = self._earlier(survey), "in earlier surveys"
        if not others and label == UNFAMILIAR:
            others = [s for s in self._latest if s is not survey and _alike(s, survey)]
            source = "elsewhere"
        share = median(other.sample.share(label) for other in others) if others else 1
        if share < TYPICAL_DAMAGE:
            return Usual(TYPICAL_DAMAGE, f"in ordinary bushes, and less {source}")
        if share > ORDINARY_DAMAGE and (label == DAMAGED or not others):
            return Usual(ORDINARY_DAMAGE, "at most in ordinary bushes")
        return Usual(share, source)

    def _earlier(self, survey: Survey) -> list[Survey]:
        return [
            other
            for other in self._series[survey]
            if 0 < (survey.last_day - other.last_day).days <= HISTORY_DAYS and _alike(other, survey)
        ]


def _alike(other: Survey, survey: Survey) -> bool:
    same_way = bool(other.main_leaves) == bool(survey.main_leaves)
    return other.models == survey.models and same_way and other.assessed > 0
