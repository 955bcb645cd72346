"""Say which region, and which side, a place in a brain lies in."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from ngcellboost.labels.store import LabelStore
from ngcellboost.project.brain import Brain
from ngcellboost.project.regions import AtlasRegion, RegionVolume
from ngcellboost.structures.outline import merged
from ngcellboost.structures.roles import Role
from ngcellboost.workflows.structures.outlines import brain_outlines

Coordinates = NDArray[np.floating]
SIDES = (None, "left", "right")
OUTSIDE = "Outside every region"
FAR = 1e8


class Part(NamedTuple):
    """All the places that lie in the same regions."""

    atlas: int
    """The place of its region among the atlas's, from 1; or 0."""
    outlines: tuple[str, ...]
    side: int
    excluded: bool


@dataclass(frozen=True)
class Midline:
    """A line, continued straight beyond its ends. Left is the image's left, or its top if the line lies flat."""

    points: Coordinates
    """Rows of the position across the line and along it, in order."""
    flat: bool

    @classmethod
    def of(cls, lines: list[BaseGeometry]) -> Self:
        points = shapely.get_coordinates(lines)
        flat = bool(np.ptp(points[:, 0]) > np.ptp(points[:, 1]))
        points = points[:, ::-1] if flat else points
        points = points[np.argsort(points[:, 1])]
        direction = (points[-1] - points[0]) / max(np.ptp(points[:, 1]), 1e-9)
        return cls(np.vstack([points[0] - FAR * direction, points, points[-1] + FAR * direction]), flat)

    def sides(self, x: Coordinates, y: Coordinates) -> NDArray[np.int64]:
        across, along = (y, x) if self.flat else (x, y)
        return np.where(across < np.interp(along, self.points[:, 1], self.points[:, 0]), 1, 2)

    @property
    def left(self) -> BaseGeometry:
        ring = np.vstack([self.points, [-3 * FAR, self.points[-1, 1]], [-3 * FAR, self.points[0, 1]]])
        return shapely.make_valid(shapely.Polygon(ring[:, ::-1] if self.flat else ring))


@dataclass(frozen=True)
class RegionMap:
    brain: Brain
    atlas: RegionVolume | None
    hemispheres: RegionVolume | None
    outlines: dict[str, dict[int, BaseGeometry]]
    """For each name, its area in each section. Accepted structures are among them."""
    excluded: dict[int, BaseGeometry]
    midlines: dict[int, Midline]
    parts: dict[Part, int] = field(default_factory=dict)
    """The parts that `locate` has met, with the numbers that it gave them."""

    @classmethod
    def of(cls, store: LabelStore, brain: Brain, section: int | None = None) -> Self:
        drawn = brain_outlines(store, brain, section=section)
        shapes: dict[Role, dict[int, list[BaseGeometry]]] = defaultdict(lambda: defaultdict(list))
        for outline in drawn:
            shapes[outline.role][outline.section].append(outline.polygon)
        return cls(
            brain,
            RegionVolume.find(brain, "atlas"),
            RegionVolume.find(brain, "hemispheres"),
            merged(outline for outline in drawn if outline.role in (Role.STRUCTURE, Role.REGION)),
            {number: shapely.union_all(some) for number, some in shapes[Role.EXCLUDED].items()},
            {number: Midline.of(lines) for number, lines in shapes[Role.MIDLINE].items()},
        )

    @property
    def has_regions(self) -> bool:
        return bool(self.atlas or self.outlines)

    @property
    def has_sides(self) -> bool:
        return bool(self.hemispheres or self.midlines)

    def midline(self, section: int) -> Midline | None:
        """Return the section's midline, else the nearest section's. Unrelated images borrow none."""
        if not (self.midlines and self.brain.record.section_spacing_um):
            return self.midlines.get(section)
        return self.midlines[min(self.midlines, key=lambda number: (abs(number - section), number))]

    def locate(self, section: int, x: Coordinates, y: Coordinates) -> NDArray[np.int64]:
        """Return the number of each point's part."""
        code = self.atlas.at(section, x, y) * 3 if self.atlas else np.zeros(len(x), np.int64)
        if self.hemispheres:
            code += self.hemispheres.at(section, x, y)
        elif midline := self.midline(section):
            code += midline.sides(x, y)
        code *= 2
        if section in self.excluded:
            code[inside(self.excluded[section], x, y)] += 1
        groups: list[tuple[str, ...]] = [()]
        group = np.zeros(len(x), np.int64)
        for name, shapes in self.outlines.items():
            if section in shapes:
                rows = inside(shapes[section], x, y)
                before, which = np.unique(group[rows], return_inverse=True)
                group[rows] = len(groups) + which
                groups += [(*groups[index], name) for index in before]
        code = code * len(groups) + group
        present = np.flatnonzero(np.bincount(code))
        numbers = np.zeros(code.max(initial=0) + 1, np.int64)
        for value in present.tolist():
            rest, index = divmod(value, len(groups))
            part = Part(rest // 6, groups[index], rest // 2 % 3, bool(rest % 2))
            numbers[value] = self.parts.setdefault(part, len(self.parts))
        return numbers[code]

    def locate_all(self, places: pl.DataFrame) -> NDArray[np.int64]:
        """The same for a table with section, x and y."""
        parts = np.zeros(len(places), np.int64)
        for own in places.select("section", "x", "y").with_row_index().partition_by("section"):
            parts[own["index"]] = self.locate(own["section"][0], own["x"].to_numpy(), own["y"].to_numpy())
        return parts

    def atlas_region(self, part: Part) -> AtlasRegion | None:
        return self.atlas.record.regions[part.atlas - 1] if self.atlas and part.atlas else None

    def name_of(self, part: Part) -> str | None:
        """Return the smallest outline that holds a part, else its region of the atlas."""
        if part.outlines:
            return min(part.outlines, key=self._sizes.__getitem__)
        if region := self.atlas_region(part):
            return region.acronym
        return OUTSIDE if self.has_regions else None

    @cached_property
    def _sizes(self) -> dict[str, float]:
        return {name: sum(shape.area for shape in shapes.values()) for name, shapes in self.outlines.items()}


def inside(shape: BaseGeometry, x: Coordinates, y: Coordinates) -> NDArray[np.intp]:
    left, top, right, bottom = shape.bounds
    near = np.flatnonzero((x >= left) & (x <= right) & (y >= top) & (y <= bottom))
    shapely.prepare(shape)
    # The nudge gives a point on a border to exactly one of the two outlines that share it.
    held = shapely.contains_xy(shape, x[near].astype(float) + 1e-6, y[near].astype(float) + 1.7e-6)
    return near[np.flatnonzero(held)]
