"""Give each exported cell its region, its position in micrometres and its brightness in every channel."""

import math
from functools import partial
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ngcellboost.cells.discs import disc_means
from ngcellboost.cells.planes import Box
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.brain import Brain
from ngcellboost.project.folder import Project
from ngcellboost.project.pixels import StoredImage
from ngcellboost.workflows.counting.region_map import SIDES, RegionMap
from ngcellboost.workflows.jobs import LOCAL

PIXELS_PER_CELL = 8
"""Means are taken at the coarsest level that has this many pixels across a cell."""
TILE = 1024
TILES_AT_ONCE = 32


def measured(project: Project, brain: Brain, cells: pl.DataFrame, cell_radius_um: float) -> pl.DataFrame:
    """Add the columns to cells that are in the order of their sections."""
    with LabelStore(project.labels_url) as store:
        regions = RegionMap.of(store, brain)
    part = regions.locate_all(cells)
    places = [
        (
            regions.name_of(p),
            region.id if (region := regions.atlas_region(p)) else None,
            SIDES[p.side],
            p.excluded,
        )
        for p in regions.parts
    ]
    schema = {"region": pl.String, "atlas_id": pl.UInt32, "side": pl.String, "excluded": pl.Boolean}
    unused = {"atlas_id": not regions.atlas, "side": not regions.has_sides, "excluded": not regions.excluded}
    named = pl.DataFrame(places, schema, orient="row").drop(name for name, drop in unused.items() if drop)

    typical_px = cell_radius_um / brain.pixel_size_um
    level = max(math.floor(math.log2(2 * typical_px / PIXELS_PER_CELL)), 0)
    discs = cells.select(
        "section", "x", "y", pl.col("radius_px").fill_null(typical_px).clip(0, 3 * typical_px)
    )
    sections = discs.partition_by("section", as_dict=True, include_key=False)
    jobs = [partial(_means, brain, number, level, own.to_numpy()) for (number,), own in sections.items()]
    means = np.concatenate(
        [np.zeros((0, len(brain.record.channels))), *LOCAL.run("Measuring the cells", jobs)]
    )
    return cells.hstack(named[part]).with_columns(
        (pl.col("x", "y").cast(pl.Float64) * brain.pixel_size_um).round(3).name.suffix("_um"),
        (pl.col("section") * pl.lit(brain.record.section_spacing_um, pl.Float64)).round(3).alias("z_um"),
        *(
            pl.Series(f"mean_{name}", column, pl.Float32, nan_to_null=True)
            for name, column in zip(brain.record.channels, means.T, strict=True)
        ),
    )


def _means(brain: Brain, section: int, level: int, discs: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return each channel's mean in each disc of x, y and radius. Only chunks with a cell are read."""
    discs = np.c_[(discs[:, :2] + 0.5) / 2**level - 0.5, np.maximum(discs[:, 2] / 2**level, 0.75)]
    column, row = (discs[:, :2].clip(0) // TILE).astype(np.int64).T
    order = np.lexsort((column, row))
    starts = np.flatnonzero(np.diff((row << 20 | column)[order], prepend=-1))
    discs, stops = discs[order], [*starts[1:].tolist(), len(order)]
    corners = discs[:, 1::-1] - discs[:, 2:], discs[:, 1::-1] + discs[:, 2:] + 1
    edges = np.c_[np.minimum.reduceat(corners[0], starts), np.maximum.reduceat(corners[1], starts)].astype(
        int
    )
    means = np.full((len(discs), len(brain.record.channels)), np.nan)
    for index, (name, channel) in enumerate(brain.record.channels.items()):
        if section not in channel.sections:
            continue
        stored = StoredImage.of(brain, name, section)
        read, size = stored.reader(level), (-(-stored.image.height >> level), -(-stored.image.width >> level))
        boxes = [Box(*box) for box in edges.clip(0, size * 2).tolist()]
        batches = (
            read(boxes[first : first + TILES_AT_ONCE]) for first in range(0, len(boxes), TILES_AT_ONCE)
        )
        for start, stop, box, pixels in zip(
            starts.tolist(), stops, boxes, chain.from_iterable(batches), strict=True
        ):
            means[order[start:stop], index] = disc_means(pixels, box.top, box.left, discs[start:stop])
    return means
