"""Give each exported cell its region, its position in micrometres and its brightness in every channel."""

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ngcellboost.cells.discs import disc_pixels
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.brain import Brain
from ngcellboost.project.folder import Project
from ngcellboost.project.pixels import StoredImage, as_stored
from ngcellboost.workflows.counting.region_map import SIDES, RegionMap
from precomputed.stores import explained
from precomputed.volumes import Volume, open_volume

PIXELS_PER_CELL = 8
"""Means are taken at the coarsest level that has this many pixels across a cell."""
CELLS_AT_ONCE = 4096


def level_showing(length_px: float, pixels: int) -> int:
    """Return the coarsest level at which a length has at least so many pixels, or else the finest."""
    return max(math.floor(math.log2(length_px / pixels)), 0)


def measured(
    project: Project, brain: Brain, tables: Iterable[pl.DataFrame], cell_radius_um: float
) -> Iterator[pl.DataFrame]:
    """Add the columns to each table of cells, whose rows are in the order of their sections, and then of y."""
    with LabelStore(project.labels_url) as store:
        regions = RegionMap.of(store, brain)
    typical_px = cell_radius_um / brain.pixel_size_um
    level = level_showing(2 * typical_px, PIXELS_PER_CELL)
    radius = pl.col("radius_px").fill_null(typical_px).clip(0, 3 * typical_px)
    volumes = {
        name: open_volume(channel.address or str(brain.volume_folder(name)), channel.index)
        for name, channel in brain.record.channels.items()
    }
    for cells in tables:
        means = [
            _means(brain, volumes, some["section"][0], level, some.drop("section").to_numpy())
            for own in cells.select("section", "x", "y", radius).partition_by("section")
            for some in own.iter_slices(CELLS_AT_ONCE)
        ]
        columns = np.concatenate([np.zeros((0, len(volumes))), *means]).T
        yield cells.hstack(_places(regions, cells)).with_columns(
            (pl.col("x", "y").cast(pl.Float64) * brain.pixel_size_um).round(3).name.suffix("_um"),
            (pl.col("section") * pl.lit(brain.record.section_spacing_um, pl.Float64)).round(3).alias("z_um"),
            *(
                pl.Series(f"mean_{name}", column, pl.Float32, nan_to_null=True)
                for name, column in zip(brain.record.channels, columns, strict=True)
            ),
        )


def _means(
    brain: Brain, volumes: Mapping[str, Volume], section: int, level: int, discs: NDArray[np.floating]
) -> NDArray[np.float64]:
    """Return each channel's mean in each disc of x, y and radius, or NaN where it has no pixel."""
    scale = 2**level
    discs = np.c_[(discs[:, :2] + 0.5) / scale - 0.5, np.maximum(discs[:, 2] / scale, 0.75)]
    disc, rows, columns = disc_pixels(discs)
    means = np.full((len(discs), len(volumes)), np.nan)
    reads = []
    with explained("Reading the volume"):
        for mean, (name, volume) in zip(means.T, volumes.items(), strict=True):
            if image := brain.channel(name).sections.get(section):
                shown = (
                    (np.minimum(rows, columns) >= 0)
                    & (rows * scale < image.height)
                    & (columns * scale < image.width)
                )
                # Asked for single pixels, tensorstore decodes each chunk under them once, and no other.
                reading = volume.plane(level, section).vindex[rows[shown], columns[shown]].read()
                reads.append((mean, StoredImage.of(brain, name, section), np.flatnonzero(shown), reading))
        for mean, stored, asked, reading in reads:
            values = as_stored(stored.channel, reading.result())
            stored.require_stored(level, rows[asked], columns[asked], values)
            counts = np.bincount(disc[asked], minlength=len(discs))
            np.divide(np.bincount(disc[asked], values, len(discs)), counts, out=mean, where=counts > 0)
    return means


def _places(regions: RegionMap, cells: pl.DataFrame) -> pl.DataFrame:
    """Return each cell's region; and its atlas id, side and exclusion, if the brain has such things."""
    numbers, row = np.unique(regions.locate_all(cells), return_inverse=True)
    known = list(regions.parts)
    places = [
        (
            regions.name_of(part),
            region.id if (region := regions.atlas_region(part)) else None,
            SIDES[part.side],
            part.excluded,
        )
        for part in map(known.__getitem__, numbers)
    ]
    schema = {"region": pl.String, "atlas_id": pl.UInt32, "side": pl.String, "excluded": pl.Boolean}
    unused = {"atlas_id": not regions.atlas, "side": not regions.has_sides, "excluded": not regions.excluded}
    return pl.DataFrame(places, schema, orient="row").drop(name for name, drop in unused.items() if drop)[row]
