"""The verdict on one survey. A visit needs evidence, and so does "looks clean"."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cache

import numpy as np

from teascout.core.results import DAMAGED
from teascout.log.models import LoggedModel
from teascout.report.showing import RECALL, Showing, percent
from teascout.report.surveys import UNFAMILIAR, UNNAMED_SIGNS, UNREADABLE, Series, Survey
from teascout.report.usual import Baselines, Usual

CHANCE_VISIT = 0.05  # that a report on a healthy estate sends the scout anywhere
CHANCE_DOUBT = 0.05  # finds this unlikely are not called clean, though they earn no visit
CLEAN_LEAVES = 0.05  # a clean survey rules out each disease on this share of leaves
CLEAN_CLOSE_UPS = 1 / 3  # or in this share of close-ups, which have about eight leaves each
MUCH_DAMAGE, MANY_UNFAMILIAR = 0.2, 0.25  # of the sample; a survey with as much is never clean

_LEAST_SERIES = 10  # CHANCE_VISIT is shared as among so many: a lone camera is judged every day
_TESTS = 8  # of each label: the count of stops, patches of each size, and a camera's own history
_ENOUGH_READABLE = 10  # leaves at a stop; a view of a canopy has many more that are too small
_MANY_BEHIND = 0.1  # of close-ups that are suspect, or of all their leaves with one disease
# So many sick leaves in a sample need no statistics, even from one stop: the count, and the share.
_PLAINLY_DISEASED, _PLAINLY_DAMAGED = (5, 0.25), (8, 0.4)


class SectionStatus(Enum):
    VISIT = "visit"
    UNFAMILIAR = "unfamiliar"
    INCONCLUSIVE = "inconclusive"
    UNREADABLE = "unreadable"
    NOT_SURVEYED = "not surveyed"
    CLEAN = "looks clean"


@dataclass(frozen=True, eq=False)
class Cause:
    """One reason for a visit."""

    evidence: Showing
    why: str
    over_threshold: bool = False

    @property
    def label(self) -> str:
        """A disease, DAMAGED or UNFAMILIAR."""
        return self.evidence.label

    @property
    def text(self) -> str:
        camera = self.evidence.survey.camera
        return f"{self.evidence.text}{f' at camera {camera}' * bool(camera)}, {self.why}"

    @property
    def urgency(self) -> tuple[bool, float]:
        share = self.evidence.survey.leaves.share(self.label)
        return self.over_threshold, share - self.evidence.usual.share


@dataclass(frozen=True, eq=False)
class Verdict:
    survey: Survey
    status: SectionStatus
    note: str
    causes: list[Cause] = field(default_factory=list)  # the most urgent first
    doubts: list[Showing] = field(default_factory=list)  # what kept it from being clean
    ruled_out: float | None = None  # for every disease that its models know


class Judge:
    def __init__(
        self,
        series: Sequence[Series],
        models: Mapping[str, LoggedModel],
        diseases: Sequence[str],
        thresholds: Mapping[str, float],
        false_alarms: float | None,
    ) -> None:
        self.baselines = Baselines(series, models, false_alarms)
        self._models, self._diseases, self._thresholds = models, diseases, thresholds
        tests = _TESTS * max(len(series), _LEAST_SERIES) * (len(diseases) + len(UNNAMED_SIGNS))
        self._allowed = CHANCE_VISIT / tests
        self.evidence, self.known = cache(self._evidence), cache(self._known)
        self.verdict = cache(self._verdict)

    def _verdict(self, survey: Survey) -> Verdict:
        given = survey.leaves.verdicts
        labels = [name for name in (*self._diseases, *UNNAMED_SIGNS) if name in given]
        shown = [self.evidence(survey, label) for label in labels]
        causes = [cause for evidence in shown if (cause := self._cause(evidence))]
        if causes := causes or _plain_causes(survey, shown):
            causes.sort(key=lambda cause: cause.urgency, reverse=True)
            return Verdict(survey, SectionStatus.VISIT, "; ".join(c.text for c in causes), causes)
        if flaw := _flaw(survey):
            return Verdict(survey, SectionStatus.UNREADABLE, flaw)
        if survey.sample.share(UNFAMILIAR) >= MANY_UNFAMILIAR:
            strange = self.evidence(survey, UNFAMILIAR)
            return Verdict(survey, SectionStatus.UNFAMILIAR, strange.text, doubts=[strange])
        return self._clean_or_not(survey, shown)

    def _evidence(self, survey: Survey, label: str) -> Showing:
        return Showing(survey, label, self.baselines.usual(survey, label))

    def _known(self, models: frozenset[str]) -> set[str]:
        """The labels that any of these models can give."""
        return {UNFAMILIAR}.union(*(self._models[id_].classes for id_ in models))

    def _cause(self, evidence: Showing) -> Cause | None:
        survey, label = evidence.survey, evidence.label
        threshold, whys = self._thresholds.get(label), []
        over = threshold is not None and survey.leaves.share(label) >= threshold - 1e-9
        chance, usual = self._least_chance(evidence)
        if threshold and over:
            whys.append(f"at or over your threshold of {100 * threshold:g}%")
        elif chance < self._allowed:
            unit = " of photos" if survey.main_leaves else ""
            whys.append(f"against {percent(usual.share)}{unit} {usual.source}")
        if label not in UNNAMED_SIGNS and label in survey.confirmed:
            whys.append(f"{survey.confirmed[label].sum():,} confirmed in review")
        return Cause(evidence, ", with ".join(whys), over) if whys else None

    def _least_chance(self, evidence: Showing) -> tuple[float, Usual]:
        own = self.baselines.own(evidence.survey, evidence.label)
        against_own = [(evidence.chance_against(own), own)] if own else []
        return min([(evidence.chance, evidence.usual), *against_own], key=lambda pair: pair[0])

    def _clean_or_not(self, survey: Survey, shown: list[Showing]) -> Verdict:
        known = [name for name in self._diseases if name in self.known(survey.models)]
        # A disease that was never flagged is ruled out as far as any other such.
        unflagged = [name for name in known if name not in survey.leaves.verdicts][:1]
        diseases = [each for each in shown if each.label not in UNNAMED_SIGNS]
        diseases += [self.evidence(survey, name) for name in unflagged]
        ruled_out = max((each.ruled_out for each in diseases), default=1)
        doubts = [each for each in shown if self._is_doubtful(each)]
        if doubts:
            texts = "; ".join(each.text for each in doubts)
            note = f"{texts}: too little for a visit, too much to call clean"
        elif survey.is_mostly_unnamed:
            note = "the model could not name most leaves"
        elif not known:
            note = "nothing stands out, but the model knows no disease to rule out"
        elif ruled_out > min(self._level(survey, name) for name in known):
            size = "leaves in view" if survey.camera and not survey.main_leaves else "stops"
            note = f"nothing stands out, but there are too few {size}"
            note += f": it rules out only {_claim(survey, ruled_out)}" * (ruled_out < 1)
        else:
            note = f"rules out {_claim(survey, ruled_out)}"
            if behind := survey.leaves.total(*known) - survey.sample.total(*known):
                note += f"; {behind:,} flagged in the background, as is usual for healthy bushes"
            return Verdict(survey, SectionStatus.CLEAN, note, ruled_out=ruled_out)
        return Verdict(survey, SectionStatus.INCONCLUSIVE, note, [], doubts, ruled_out)

    def _level(self, survey: Survey, label: str) -> float:
        if survey.main_leaves:
            return CLEAN_CLOSE_UPS
        return min(CLEAN_LEAVES, self._thresholds.get(label, 1))

    def _is_doubtful(self, evidence: Showing) -> bool:
        survey, label = evidence.survey, evidence.label
        if label == UNFAMILIAR:
            return False
        if evidence.stops_found and self._least_chance(evidence)[0] < CHANCE_DOUBT:
            return True
        if label == DAMAGED:
            many_suspects = survey.suspects >= max(2, _MANY_BEHIND * survey.pictures[None])
            return many_suspects or survey.sample.share(label) >= MUCH_DAMAGE
        if survey.main_leaves and survey.leaves.share(label) >= _MANY_BEHIND:
            return True
        level = self._level(survey, label)
        if evidence.stops_found:
            return evidence.ruled_out > level
        return survey.sample.share(label) >= RECALL * level  # more stops would not rule it out


def _plain_causes(survey: Survey, shown: list[Showing]) -> list[Cause]:
    """The labels count together here, since an untaught disease is spread over several."""
    sample, noun = survey.sample, "main leaves" if survey.main_leaves else "leaves"
    named = [each for each in shown if each.label not in UNNAMED_SIGNS and each.stops_found]
    rules = [(named, survey.suspects, _PLAINLY_DISEASED)]
    if survey.main_leaves:  # a canopy may be that damaged, and still ordinary
        rules.append((named + [e for e in shown if e.label == DAMAGED], 0, _PLAINLY_DAMAGED))
    for chosen, suspects, (count, least) in rules:
        sick, assessed = sample.total(*(e.label for e in chosen)) + suspects, sample.assessed.sum()
        share, usual = sick / max(assessed, 1), sum(each.usual.share for each in chosen)
        if share >= max(least, 2 * usual) and round(share * sample.distinct.sum()) >= count:
            why = f"with {sick:,} of {assessed:,} {noun} sick in some way"
            causes = [each for each in chosen if sample.total(each.label)]
            return [Cause(each, why) for each in causes or [e for e in shown if e.label == DAMAGED]]
    return []


def _claim(survey: Survey, share: float) -> str:
    level = percent(np.ceil(share * 1000) / 1000 if share < 0.1 else np.ceil(share * 100) / 100)
    if survey.main_leaves:
        return f"a known disease at {level} of stops or more"
    where = f" in view of camera {survey.camera}" * bool(survey.camera)
    return f"a known disease on {level} or more of leaves{where}"


def _flaw(survey: Survey) -> str:
    """Why a survey cannot be read, if it cannot."""
    few = np.median(survey.leaves.distinct) < _ENOUGH_READABLE and not survey.main_leaves
    if few and survey.leaves.total(UNREADABLE) > survey.assessed:
        return "most leaves were too small, blurred, dark or glaring"
    if not survey.assessed:
        flaw = survey.pictures.most_common(1)[0][0]
        return f"pictures not assessed: {flaw}" if flaw else "no leaves found"
    return ""
