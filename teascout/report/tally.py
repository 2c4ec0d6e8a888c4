"""Sorting a section's frames into surveys, and counting their leaves by stop."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import date

import numpy as np

from teascout.core.geo import offsets_m
from teascout.core.results import DAMAGED
from teascout.log.schema import NOT_A_LEAF
from teascout.report.close_ups import aims
from teascout.report.surveys import UNREADABLE, Counts, Series, Survey
from teascout.survey.arrays import DAY_S, Logged, look_of_frame, votes_of_leaf
from teascout.survey.stops import STOP_RADIUS_M, stop_numbers

SURVEY_DAYS = 3  # in a row, at most
ENOUGH_REVIEWS = 5  # of a survey's flags of one label, to tell how many of the rest are false

# Of damaged main leaves in train and val, a fifth on sound bushes reach it, and all on sick ones.
_SUSPECT_VOTE = 0.3
_LOOK_S = 3600  # within it, leaves with different tracks are taken to be different leaves


def groups(labels: np.ndarray) -> list[np.ndarray]:
    """The positions of each value, in order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []


class Tally:
    def __init__(self, db: sqlite3.Connection, logged: Logged) -> None:
        self._db, self._logged = db, logged
        frames, leaves, kinds = logged.frames, logged.leaves, logged.kinds
        self._starts = np.searchsorted(leaves["frame"], np.arange(len(frames) + 1))
        self._assessed = ~logged.among([UNREADABLE, NOT_A_LEAF])
        self._damaged = logged.among([DAMAGED])
        self._aims = aims(logged, self._assessed)
        self._in_frame = np.bincount(leaves["frame"][self._assessed], minlength=len(frames))
        tracked = leaves[self._assessed & (leaves["track"] != 0)]
        self._hour = (frames["time_s"] // _LOOK_S).astype(np.int64)
        _, firsts = np.unique(tracked["track"] ^ self._hour[tracked["frame"]], return_index=True)
        self._tracks = np.bincount(tracked["frame"][firsts], minlength=len(frames))
        _, cameras = np.unique([repr(kind[:2]) for kind in kinds], return_inverse=True)
        self._camera = cameras[frames["kind"]]
        self._aloft = np.array([kind.aloft for kind in kinds], bool)[frames["kind"]]
        self._has_look = np.array([kind.has_look for kind in kinds], bool)[frames["kind"]]
        self._wide = self._aloft | self._aims.wide
        self._still = [self._is_still(own) for own in groups(self._camera)]

    def series(self, frames: np.ndarray, sprayed: Collection[date]) -> Iterator[Series]:
        """Of one section: each fixed camera's days, its close-ups, and its wider pictures."""
        # By time, so that the order in which devices were merged changes nothing.
        frames = frames[np.argsort(self._logged.frames["time_s"][frames], kind="stable")]
        roving, close = np.ones(len(frames), bool), np.zeros(len(frames), bool)
        for own in groups(self._camera[frames]):
            days = [own[part] for part in groups(self._days(frames[own]))]
            name = self._logged.kinds[self._logged.frames["kind"][frames[own[0]]]].camera
            still = name and self._still[self._camera[frames[own[0]]]]
            for day in days:
                close[day] = self._in_close_ups(frames[day])
            if still and self._has_one_view([frames[day] for day in days]):
                roving[own] = False
                yield [self._survey(frames[day], close[day].mean() > 0.5, name) for day in days]
        for way in np.unique(close[roving]):
            chosen = frames[roving & (close == way)]
            outings = _outings(self._logged.day[chosen], {day.toordinal() for day in sprayed})
            yield [self._survey(chosen[part], way) for part in groups(outings)]

    def _is_still(self, frames: np.ndarray) -> bool:
        lon_lat = self._logged.frames["lon_lat"][frames]
        if not len(lon_lat := lon_lat[~np.isnan(lon_lat).any(axis=1)]):
            return True
        away_m = np.hypot(*offsets_m(lon_lat, *np.median(lon_lat, axis=0)[::-1]).T)
        return bool(np.quantile(away_m, 0.98) <= STOP_RADIUS_M)  # a receiver strays now and then

    def _days(self, frames: np.ndarray) -> np.ndarray:
        """A camera's night is no survey, until it has read no leaf for a whole day."""
        day, time_s = self._logged.day[frames], self._logged.frames["time_s"][frames]
        read = np.flatnonzero(self._in_frame[frames])
        recent = read.size and time_s[-1] - time_s[read[-1]] < DAY_S
        return day.clip(max=day[read[-1]]) if recent else day

    def _has_one_view(self, days: list[np.ndarray]) -> bool:
        """Most of its fullest day's photos are one stop: a shadow may set a few apart."""
        read = max((day[self._in_frame[day] > 0] for day in days), key=len)
        photos = read[self._has_look[read]]
        stop = self._stops(photos if photos.size else read) if read.size else [0]
        return bool(2 * np.bincount(stop).max() > len(stop))

    def _in_close_ups(self, frames: np.ndarray) -> np.ndarray:
        """Of one camera's day. Its photos go together, unless they are plainly of a canopy."""
        near = ~self._wide[frames]
        leafy = near & (self._starts[frames + 1] > self._starts[frames])
        return near & (2 * self._aims.close[frames[near]].sum() > leafy.sum())

    def _stops(self, index: np.ndarray) -> np.ndarray:
        frames = self._logged.frames[index]
        keys = zip(frames["key"].tolist(), self._has_look[index], strict=True)
        looks = [look_of_frame(self._db, key) if has_look else None for key, has_look in keys]
        return stop_numbers(frames["lon_lat"], looks, self._camera[index], self._aloft[index])

    def _survey(self, index: np.ndarray, close: bool, camera: str = "") -> Survey:
        logged, frames = self._logged, self._logged.frames[index]
        stop = np.zeros(len(index), int) if camera else self._stops(index)
        stops, sizes = stop.max() + 1, self._starts[index + 1] - self._starts[index]
        leaves = np.repeat(self._starts[index + 1] - sizes.cumsum(), sizes) + np.arange(sizes.sum())
        leaf_stop = np.repeat(stop, sizes)

        def by_verdict(chosen: np.ndarray) -> dict[str, np.ndarray]:
            verdict, at = logged.verdict[leaves[chosen]], leaf_stop[chosen]
            return {
                logged.verdicts[verdict[part[0]]]: np.bincount(at[part], minlength=stops)
                for part in groups(verdict)
            }

        def counted(chosen: np.ndarray, distinct: np.ndarray | None = None) -> Counts:
            assessed = np.bincount(leaf_stop[chosen & self._assessed[leaves]], minlength=stops)
            return Counts(assessed, assessed if distinct is None else distinct, by_verdict(chosen))

        every = np.ones(len(leaves), bool)
        sample = self._aims.main[leaves] if close else every
        pictures: Counter[str | None] = Counter()
        of_kind, kinds = np.bincount(frames["kind"], frames["count"]), np.unique(frames["kind"])
        for kind in kinds:
            pictures[logged.kinds[kind].flaw] += int(of_kind[kind])
        return Survey(
            date.fromordinal(logged.day[index[0]]),
            date.fromordinal(logged.day[index[-1]]),
            frozenset(logged.kinds[kind].model for kind in kinds),
            frames["lon_lat"][np.unique(stop, return_index=True)[1]],
            counted(every, self._distinct(index, stop)),
            counted(sample) if close else None,
            camera,
            self._suspects(leaves[sample]) if close else 0,
            by_verdict(logged.reviewed[leaves]),
            self._false_shares(leaves[sample]),
            pictures,
            (leaves[sample], leaves[~sample]),
        )

    def _suspects(self, mains: np.ndarray) -> int:
        """The `damaged` ones that the model finds much like its diseases, as a scar is not."""
        logged = self._logged
        damaged = logged.leaves[mains[self._damaged[mains]]]
        places = zip(logged.frames["key"][damaged["frame"]], damaged["number"], strict=True)
        each = (votes_of_leaf(self._db, int(key), int(number)).items() for key, number in places)
        spelt, diseases = logged.labels.spelt, set(logged.diseases)
        return sum(
            sum(vote for name, vote in votes if spelt(name) in diseases) >= _SUSPECT_VOTE
            for votes in each
        )

    def _distinct(self, index: np.ndarray, stop: np.ndarray) -> np.ndarray:
        distinct = np.zeros(stop.max() + 1, int)
        np.maximum.at(distinct, stop, self._in_frame[index])
        looks, which = np.unique(self._hour[index] * len(distinct) + stop, return_inverse=True)
        tracks = np.bincount(which, self._tracks[index]).astype(int)
        np.maximum.at(distinct, looks % len(distinct), tracks)
        return distinct

    def _false_shares(self, leaves: np.ndarray) -> dict[str, float]:
        """The share that the model flagged, times the part of that which reviews undid."""
        logged, shares = self._logged, {}
        answers, checked = logged.leaves["answer"][leaves], logged.reviewed[leaves]
        for answer in np.flatnonzero(np.bincount(answers[checked]) >= ENOUGH_REVIEWS):
            undone = (logged.verdict[leaves[checked & (answers == answer)]] != answer).mean()
            flagged = (answers == answer).sum() / (
                answers != logged.verdicts.index(UNREADABLE)
            ).sum().clip(1)
            shares[logged.verdicts[answer]] = float(undone * flagged)
        return shares


def _outings(days: np.ndarray, sprayed: set[int]) -> np.ndarray:
    """The last day of each frame's survey. A day without pictures ends one, and so does a spray."""
    unique, inverse = np.unique(days, return_inverse=True)
    last: dict[int, int] = {}
    for day in unique[::-1].tolist():
        goes_on = day + 1 in last and last[day + 1] - day < SURVEY_DAYS and day not in sprayed
        last[day] = last[day + 1] if goes_on else day
    return np.array([last[day] for day in unique.tolist()])[inverse]
