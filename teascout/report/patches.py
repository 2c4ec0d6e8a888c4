"""Patches: neighbouring stops at which the same thing was found."""

from dataclasses import dataclass

import numpy as np
import shapely

from teascout.core.geo import metres_per_degree, offsets_m

_REACH = 0.75  # of the usual gap between stops: on a grid, a stop then touches the eight around it
_REACH_M = (10.0, 50.0)


@dataclass(frozen=True, eq=False)
class Patch:
    stops: np.ndarray  # their indices in the survey
    outline: shapely.MultiPolygon  # in longitude and latitude

    @property
    def area_m2(self) -> float:
        return self.outline.area * float(np.prod(metres_per_degree(self.outline.centroid.y)))

    @property
    def area(self) -> str:
        rough_m2 = float(f"{self.area_m2:.2g}")
        return f"{rough_m2 / 1e4:g} ha" if rough_m2 >= 1e4 else f"{rough_m2:,.0f} m²"

    def within(self, boundary: shapely.Geometry) -> "Patch":
        parts = shapely.get_parts(self.outline & boundary)
        areas = [part for part in parts if part.area]
        return Patch(self.stops, shapely.MultiPolygon(areas)) if areas else self


class Layout:
    """Where a survey's stops lie. Each stands for the ground within `reach_m` of it."""

    def __init__(self, lon_lat: np.ndarray) -> None:
        self._placed = np.flatnonzero(~np.isnan(lon_lat).any(axis=1))
        self._origin = lon_lat[self._placed[0]] if self._placed.size else np.zeros(2)
        self._points = shapely.points(offsets_m(lon_lat[self._placed], *self._origin[::-1]))
        tree = self._tree = shapely.STRtree(self._points)
        _, gaps_m = tree.query_nearest(
            self._points, return_distance=True, exclusive=True, all_matches=False
        )
        self.reach_m = float(np.clip(_REACH * np.median(gaps_m) if gaps_m.size else 0, *_REACH_M))
        touching = tree.query(self._points, "dwithin", 2 * self.reach_m).shape[1]
        self.neighbours = max(1.0, touching / max(self._placed.size, 1) - 1)  # of a stop

    def misses(self, lon_lat: np.ndarray) -> bool:
        """Whether most of these places have no stop near them. Without GPS, none is missed."""
        places = shapely.points(offsets_m(lon_lat[~np.isnan(lon_lat[:, 0])], *self._origin[::-1]))
        near = np.unique(self._tree.query(places, "dwithin", 2 * self.reach_m)[0])
        return self._placed.size > 0 and 2 * len(near) < len(places)

    def patches(self, found: np.ndarray) -> list[Patch]:
        """Of the stops that are marked in `found` and have a position."""
        chosen = found[self._placed]
        stops, points = self._placed[chosen], self._points[chosen]
        parts = shapely.get_parts(shapely.union_all(shapely.buffer(points, self.reach_m)))
        tree, scale = shapely.STRtree(points), metres_per_degree(self._origin[1])
        parts = shapely.buffer(shapely.buffer(parts, self.reach_m / 2), -self.reach_m / 2)  # gaps
        return [
            Patch(
                stops[tree.query(part, "contains")],
                shapely.multipolygons(
                    shapely.get_parts(shapely.transform(part, lambda m: self._origin + m / scale))
                ),
            )
            for part in parts
        ]
