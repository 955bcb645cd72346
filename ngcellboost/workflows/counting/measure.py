"""Give each exported cell its region, its position in micrometres and its brightness in every channel."""

import math
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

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
    x, y = ((discs[:, :2] + 0.5) / 2**level - 0.5).T.astype(np.float32)
    radius = np.maximum(discs[:, 2] / 2**level, 0.75).astype(np.float32)
    tile = (y.clip(0) // TILE).astype(np.int64) << 20 | (x.clip(0) // TILE).astype(np.int64)
    order = np.argsort(tile, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(tile[order])) + 1)
    edges = np.c_[y - radius, x - radius, y + radius + 1, x + radius + 1].astype(int)
    wanted = [
        Box(*edges[rows, :2].min(axis=0).tolist(), *edges[rows, 2:].max(axis=0).tolist()) for rows in groups
    ]
    means = np.full((len(x), len(brain.record.channels)), np.nan)
    for index, (name, channel) in enumerate(brain.record.channels.items()):
        if section not in channel.sections:
            continue
        stored = StoredImage.of(brain, name, section)
        read, size = stored.reader(level), (-(-stored.image.height >> level), -(-stored.image.width >> level))
        boxes = [(rows, box.within(*size)) for rows, box in zip(groups, wanted, strict=True)]
        boxes = [(rows, box) for rows, box in boxes if box.bottom > box.top and box.right > box.left]
        for start in range(0, len(boxes), TILES_AT_ONCE):
            some = boxes[start : start + TILES_AT_ONCE]
            for (rows, box), pixels in zip(some, read([box for _, box in some]), strict=True):
                means[rows, index] = _disc_means(pixels, x[rows] - box.left, y[rows] - box.top, radius[rows])
    return means


def _disc_means(
    pixels: NDArray[np.generic], x: NDArray[np.float32], y: NDArray[np.float32], radius: NDArray[np.float32]
) -> NDArray[np.float64]:
    reach = math.ceil(radius.max())
    steps = np.arange(-reach, reach + 1, dtype=np.float32)
    rows, columns = y.round()[:, None] + steps, x.round()[:, None] + steps
    down, across = (
        np.where((at >= 0) & (at < edge), (at - centre[:, None]) ** 2, np.inf)
        for at, centre, edge in zip((rows, columns), (y, x), pixels.shape, strict=True)
    )
    inside = down[:, :, None] + across[:, None, :] <= radius[:, None, None] ** 2
    places = rows.astype(np.intp)[:, :, None] * pixels.shape[1] + columns.astype(np.intp)[:, None, :]
    total = pixels.ravel().take(places, mode="clip").sum(axis=(1, 2), where=inside, dtype=np.float64)
    count = inside.sum(axis=(1, 2))
    return np.where(count > 0, total / np.maximum(count, 1), np.nan)
