"""The rows of a table of counts: which parts of the brain each one sums, and its area."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from ngcellboost.audit.intervals import Numbers
from ngcellboost.project.regions import AtlasRegion
from ngcellboost.workflows.counting.region_map import OUTSIDE, SIDES, Coordinates, RegionMap

WHOLE, EXCLUDED = "Whole brain", "Excluded tissue"
BOTH, NO_SIDE = "both", "unknown"
POINTS_FOR_VOLUMES = 12_000_000
POINTS_FOR_OUTLINES = 500_000
# Steps of these fractions spread the grids of successive sections evenly.
SHIFTS = (0.7548776662, 0.5698402910)


@dataclass(frozen=True)
class Row:
    region: str
    source: str
    """One of brain, outline, atlas, outside and excluded."""
    name: str | None = None
    atlas_id: int | None = None
    parent: str | None = None
    depth: int = 0
    side: str = BOTH


def grid(regions: RegionMap, section: int, size: tuple[int, int]) -> tuple[Coordinates, Coordinates, float]:
    """Return points spread evenly over a section, and the area in pixels that each stands for.

    They are the centres of an atlas's voxels; or of every n-th one, if those are too many.
    """
    volume = regions.atlas or regions.hemispheres
    points = (POINTS_FOR_VOLUMES if volume else POINTS_FOR_OUTLINES) / len(regions.brain.sections)
    voxel = volume.record.voxel_px if volume else (1.0, 1.0)
    stride = math.ceil(math.sqrt(size[0] * size[1] / (voxel[0] * voxel[1] * points)))
    x, y = (
        np.arange(min((int(section * shift % 1 * stride) + 0.5) * step, edge / 2), edge, stride * step) - 0.5
        for edge, step, shift in zip(size, voxel, SHIFTS, strict=True)
    )
    return np.tile(x, len(y)), np.repeat(y, len(x)), stride**2 * voxel[0] * voxel[1]


def table_rows(regions: RegionMap) -> tuple[list[Row], Numbers]:
    """Return the rows, and for each a 1 for every part that it holds. Call it once all is located."""
    members: dict[tuple[str, object], list[int]] = defaultdict(list)
    parents = {region.id: region.parent for region in regions.atlas.record.regions} if regions.atlas else {}
    for part, number in regions.parts.items():
        keys: list[tuple[str, object]] = [("brain", WHOLE), *(("outline", name) for name in part.outlines)]
        above = region.id if (region := regions.atlas_region(part)) else None
        while above is not None:
            keys.append(("atlas", above))
            above = parents[above]
        keys += [("outside", OUTSIDE)] if len(keys) == 1 else []
        for key in [("excluded", EXCLUDED)] if part.excluded else keys:
            members[key].append(number)

    listed = [
        Row(WHOLE, "brain"),
        *(Row(name, "outline") for name in regions.outlines),
        *_atlas_rows(regions),
    ]
    listed += [Row(OUTSIDE, "outside")] * regions.has_regions + [Row(EXCLUDED, "excluded")] * bool(
        regions.excluded
    )
    side = np.array([part.side for part in regions.parts])
    rows, holds = [], []
    for row in listed:
        held = np.zeros(len(side))
        held[members[row.source, row.region if row.atlas_id is None else row.atlas_id]] = 1
        rows.append(row)
        holds.append(held)
        for index in (1, 2, 0) if regions.has_sides else ():
            if index or held[side == 0].any():
                rows.append(replace(row, side=SIDES[index] or NO_SIDE))
                holds.append(held * (side == index))
    return rows, np.array(holds)


def _atlas_rows(regions: RegionMap) -> Iterator[Row]:
    """Yield each region before those within it."""
    children = defaultdict(list)
    for region in regions.atlas.record.regions if regions.atlas else ():
        children[region.parent].append(region)
    stack: list[tuple[AtlasRegion, str | None, int]] = [
        (region, None, 0) for region in reversed(children[None])
    ]
    while stack:
        region, parent, depth = stack.pop()
        yield Row(region.acronym, "atlas", region.name, region.id, parent, depth)
        stack += [(child, region.acronym, depth + 1) for child in reversed(children[region.id])]


def areas_px(
    regions: RegionMap, rows: Sequence[Row], gridded: Numbers, sections: Sequence[int]
) -> list[float | None]:
    """Return each row's area, summed over `sections`. `gridded` is what the grid's points give.

    Outlines are measured exactly. An area that takes in bare glass is None, as it would give a false density.
    """
    areas: list[float | None] = []
    for row, by_grid in zip(rows, gridded.tolist(), strict=True):
        if row.source == "outline" and (row.side == BOTH or not regions.hemispheres):
            areas.append(
                sum(_outline_area(regions, row, n) for n in sections if n in regions.outlines[row.region])
            )
        elif row.source == "brain" and regions.brain.record.section_spacing_um is None and row.side == BOTH:
            areas.append(sum(_counted(regions, n, _frame(regions, n)).area for n in sections))
        else:
            areas.append(by_grid if row.source in ("atlas", "outline") else None)
    return areas


def _frame(regions: RegionMap, section: int) -> shapely.Polygon:
    images = [c.sections[section] for c in regions.brain.record.channels.values() if section in c.sections]
    return shapely.box(-0.5, -0.5, images[0].width - 0.5, images[0].height - 0.5)


def _counted(regions: RegionMap, section: int, shape: shapely.Geometry) -> shapely.Geometry:
    return shape.difference(regions.excluded[section]) if section in regions.excluded else shape


def _outline_area(regions: RegionMap, row: Row, section: int) -> float:
    shape = _counted(regions, section, regions.outlines[row.region][section] & _frame(regions, section))
    if row.side == BOTH:
        return float(shape.area)
    if not (midline := regions.midline(section)):
        return float(shape.area) if row.side == NO_SIDE else 0
    left = float((shape & midline.left).area)
    return {"left": left, "right": max(float(shape.area) - left, 0)}.get(row.side, 0)
