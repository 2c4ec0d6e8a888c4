"""What one survey shows of one label: where it was found, and whether luck could do that."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from teascout.core.class_names import display_name
from teascout.core.results import DAMAGED
from teascout.report.incidence import at_least, ruled_out
from teascout.report.patches import Patch
from teascout.report.surveys import DAY_LIKENESS, UNFAMILIAR, Survey
from teascout.report.usual import Usual

LEAST_FIND = 0.02  # of a stop's leaves; a find also needs twice the usual share
RECALL = 0.69  # of the sick leaves that the starter names rightly, in the test photos
CHANCE_MISSED = 0.01  # that a survey rules out a level which is there

# Light and lens give a whole survey more false alarms, or fewer. The rate is taken to be
# gamma-distributed with this shape: one survey in 60 has three times the measured rate.
_SURVEY_SHAPE = 2
_PATCH_STOPS = 6  # of a patch, the worst so many are tested

_NAMES = {DAMAGED: "Damage of unknown cause", UNFAMILIAR: "Unfamiliar signs"}


def name_of(label: str) -> str:
    return _NAMES.get(label) or display_name(label)


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


@dataclass(frozen=True, eq=False)
class Showing:
    survey: Survey
    label: str
    usual: Usual

    @cached_property
    def found(self) -> np.ndarray:
        """For each stop. A person's word is enough."""
        confirmed = self.survey.confirmed.get(self.label, 0) if self.label != DAMAGED else 0
        return (self.survey.sample.of(self.label) >= self._enough) | (confirmed > 0)

    @property
    def stops_found(self) -> int:
        return int(self.found.sum())

    @cached_property
    def patches(self) -> list[Patch]:
        """The one with the most flagged leaves first."""
        flagged = self.survey.leaves.of(self.label)
        patches = self.survey.layout.patches(self.found) if self.stops_found else []
        return sorted(patches, key=lambda patch: -flagged[patch.stops].sum())

    @cached_property
    def chance(self) -> float:
        """That the usual share shows as much: in the number of stops, or in the worst patch."""
        return min(self._chance_of_spread(), self._chance_of_patch()) if self.stops_found else 1

    def chance_against(self, own: Usual) -> float:
        """The same for a fixed camera, against its own history."""
        least = self.survey.likeness(self.label) if self.survey.main_leaves else DAY_LIKENESS
        likeness = max(least, own.share)  # a camera with many false alarms has wilder days
        return self._chance_at(0, self.survey.sample.total(self.label), own.share, likeness)

    @cached_property
    def ruled_out(self) -> float:
        """The true share of the sample's leaves that would have shown more, allowing for misses."""
        survey, sample = self.survey, self.survey.sample
        flagged = round(sample.of(self.label) / sample.assessed.clip(1) @ sample.distinct)
        whole_view = survey.camera and not survey.main_leaves  # which is all that it speaks for
        likeness = 0 if whole_view else survey.likeness(self.label)
        return min(1, ruled_out(flagged, sample.distinct, likeness, CHANCE_MISSED) / RECALL)

    @property
    def extent(self) -> str:
        """As a scout would count it."""
        survey, label = self.survey, self.label
        leaves = f"{survey.leaves.total(label):,} of {survey.assessed:,} leaves"
        share = percent(survey.leaves.share(label))
        parts = [f"at {self.stops_found} of {survey.stops:,} stops"] * (survey.stops > 1)
        if survey.leaves.total(label) and not self.stops_found:
            parts = ["in the background of close-ups"] * bool(survey.main_leaves)
        elif survey.main_leaves and (photos := survey.pictures[None]) > survey.stops:
            parts.append(
                f"on the main leaf in {survey.main_leaves.total(label)} of {photos:,} photos"
            )
        return f"{', '.join(parts)} ({leaves}, {share})" if parts else f"on {leaves} ({share})"

    @property
    def text(self) -> str:
        return f"{name_of(self.label)} {self.extent}"

    @cached_property
    def _enough(self) -> np.ndarray:
        """The flagged leaves that make a find, at each stop."""
        least = min(max(LEAST_FIND, 2 * self.usual.share), (1 + self.usual.share) / 2)
        return np.ceil(least * self.survey.sample.assessed - 1e-9).clip(1).astype(int)

    def _chance_of_spread(self) -> float:
        stops = np.flatnonzero(self.survey.sample.assessed)
        if len(stops) < 2:
            return 1
        each = float(self._chances(stops, self._enough).mean())
        return at_least(self.stops_found, len(stops), each, each / (_SURVEY_SHAPE + each))

    def _chance_of_patch(self) -> float:
        """Its first stop could have been any stop, and each further one any neighbour."""
        flagged, stops = self.survey.sample.of(self.label), self.survey.stops
        least = float(self._chances(np.flatnonzero(self.found), flagged).min())
        for patch in self.patches if self.stops_found > 1 else ():
            mildest = np.sort(self._chances(patch.stops, flagged))[:_PATCH_STOPS]
            further = np.arange(len(mildest))  # for the patch of its worst 1, 2, 3... stops
            pairs = max(1, self.survey.layout.neighbours / 2)  # two neighbours are one pair
            ways = pairs**further
            luck = np.cumprod(1 + further / _SURVEY_SHAPE)  # each find makes a bad day likelier
            least = min(least, float((mildest ** (1 + further) * ways * luck).min()))
        return stops * least

    def _chances(self, stops: np.ndarray, flagged: np.ndarray) -> np.ndarray:
        share, likeness = self.usual.share, self.survey.likeness(self.label)
        return np.array([self._chance_at(s, int(flagged[s]), share, likeness) for s in stops])

    def _chance_at(self, stop: int, flagged: int, share: float, likeness: float) -> float:
        """Pictures of one stop may show the same leaves or others, so the greater chance holds."""
        sample = self.survey.sample
        seen, distinct = int(sample.assessed[stop]), int(sample.distinct[stop])
        if_same = at_least(math.ceil(flagged * distinct / max(seen, 1)), distinct, share, likeness)
        return max(if_same, at_least(flagged, seen, share, likeness))
