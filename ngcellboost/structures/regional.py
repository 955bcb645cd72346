"""Describe a tile, or any polygon, by the distributions of its somata's features.

A tile has the paper's 1,982 values: 99 points of each feature's CDF, the density and the covered area.
Its neighbourhood, twice as wide, adds the same at the deciles. Somata are counted once, in squares of
one stride, and tiles are sums of those squares.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.planes import Box, tiles
from ngcellboost.structures.grid import STRIDE_UM, STRIDES, Grid, Rows, covered
from ngcellboost.structures.shape_space import FEATURES, LEARNED, PERCENTILES, Alignment, ShapeSpace, align

PROPERTIES = (*FEATURES, "density", "covered_area")
AREA = FEATURES.index("area_um2")
INTENSITIES = [FEATURES.index("intensity_mean"), FEATURES.index("intensity_deviation")]
DECILES = slice(9, None, 10)
WIDE = 2 * STRIDES
"""The neighbourhood's edge, in strides."""
BLOCK = 32


def _properties(points: int) -> NDArray[np.intp]:
    return np.append(np.tile(np.arange(len(FEATURES)), points), [len(FEATURES), len(FEATURES) + 1])


OWN_VALUES = len(_properties(len(PERCENTILES)))
PROPERTY_OF_VALUE = np.r_[_properties(len(PERCENTILES)), _properties(len(PERCENTILES[DECILES]))]
"""Which of `PROPERTIES` each of a tile's values is about."""


class Scale(NamedTuple):
    """Puts one brain's somata in the terms of the reference brain."""

    alignment: Alignment
    thresholds: Floats

    @classmethod
    def of(cls, space: ShapeSpace, reference: ShapeSpace) -> "Scale":
        thresholds = reference.percentiles.copy()
        # Two stains agree on the order of cells from pale to dark at most, and not on the levels.
        thresholds[INTENSITIES] = space.percentiles[INTENSITIES]
        return cls(align(space, reference), thresholds)

    def aligned(self, features: Floats) -> Floats:
        return np.hstack([self.alignment.apply(features[:, : len(LEARNED)]), features[:, len(LEARNED) :]])

    def ranks(self, aligned: Floats) -> NDArray[np.uint8]:
        """Return how many of its feature's thresholds each value exceeds."""
        columns = map(np.searchsorted, self.thresholds, aligned.T)
        return np.stack([column.astype(np.uint8) for column in columns], axis=1)


@dataclass(frozen=True)
class Population:
    """The somata of one section."""

    grid: Grid
    xy: NDArray[np.float64]
    features: Floats
    """Aligned to the reference brain."""
    scale: Scale
    excluded: BaseGeometry | None = None

    @cached_property
    def ranks(self) -> NDArray[np.uint8]:
        return self.scale.ranks(self.features)

    @property
    def radii_px(self) -> Floats:
        """Those of discs of the somata's areas."""
        return np.asarray(np.sqrt(self.features[:, AREA] / np.pi) / self.grid.pixel_size_um, np.float32)

    def inside(self, polygon: BaseGeometry) -> NDArray[np.bool_]:
        return np.asarray(shapely.contains_xy(polygon, *self.xy.T))

    def sound_area_mm2(self, polygon: BaseGeometry) -> float:
        sound = polygon & shapely.box(-0.5, -0.5, self.grid.width - 0.5, self.grid.height - 0.5)
        sound = sound if self.excluded is None else sound - self.excluded
        return float(sound.area * (self.grid.pixel_size_um / 1000) ** 2)

    def of_polygon(self, polygon: BaseGeometry) -> Floats:
        """Return the 1,982 values of any area."""
        rows = np.flatnonzero(self.inside(polygon))
        below, count, area_um2 = self._counted(rows, np.zeros(len(rows), np.intp), 1)
        values = np.empty((OWN_VALUES, 1), np.float32)
        _fill(values, PERCENTILES, below, count, area_um2, np.array([self.sound_area_mm2(polygon)]))
        return values[:, 0]

    def blocks(self, boxes: list[Box] | None = None) -> Iterator[tuple[Box, Floats]]:
        """Yield blocks of tiles that have somata near, with their values: the axes are value and tile."""
        for box in tiles(*self.grid.shape, BLOCK) if boxes is None else boxes:
            squares = Box(box.top, box.left, box.bottom + WIDE - 1, box.right + WIDE - 1)
            shape = squares.bottom - squares.top, squares.right - squares.left
            rows, places = self._in_squares(squares)
            if not len(rows):
                continue
            below, *rest = (
                a.reshape(*a.shape[:-1], *shape) for a in self._counted(rows, places, shape[0] * shape[1])
            )
            rest.append(self._sound_mm2[squares.slices()])
            values = np.empty(
                (len(PROPERTY_OF_VALUE), (box.bottom - box.top) * (box.right - box.left)), np.float32
            )
            _fill(values[:OWN_VALUES], PERCENTILES, *(_windows(a, STRIDES) for a in (below, *rest)))
            _fill(
                values[OWN_VALUES:],
                PERCENTILES[DECILES],
                *(_windows(a, WIDE) for a in (below[DECILES], *rest)),
            )
            yield box, values

    def of_tiles(self, wanted: Rows) -> Floats:
        """Return a row of values for each of some tiles."""
        row, column = np.divmod(wanted, self.grid.shape[1])
        values = np.empty((len(wanted), len(PROPERTY_OF_VALUE)), np.float32)
        values[:] = _blank()
        corners = np.unique(np.c_[row, column] // BLOCK, axis=0).tolist()
        boxes = [Box(y, x, y + 1, x + 1).finer(BLOCK).within(*self.grid.shape) for y, x in corners]
        for box, block in self.blocks(boxes):
            here = (row // BLOCK == box.top // BLOCK) & (column // BLOCK == box.left // BLOCK)
            values[here] = block[
                :, (row[here] - box.top) * (box.right - box.left) + column[here] - box.left
            ].T
        return values

    @cached_property
    def _squares(self) -> tuple[Rows, Rows, Rows]:
        """The somata from top to bottom, and their squares. A tile's neighbourhood starts at its own place."""
        column, row = np.floor(self.grid.to_places(self.xy)).astype(np.intp).T + WIDE // 2
        order = np.argsort(row, kind="stable")
        return order, row[order], column[order]

    def _in_squares(self, box: Box) -> tuple[Rows, Rows]:
        band = slice(*np.searchsorted(self._squares[1], (box.top, box.bottom)))
        somata, row, column = (a[band] for a in self._squares)
        here = (column >= box.left) & (column < box.right)
        return somata[here], (row[here] - box.top) * (box.right - box.left) + column[here] - box.left

    @cached_property
    def _sound_mm2(self) -> NDArray[np.float64]:
        """The area of each square that is in the section and not excluded."""
        grid = self.grid
        y, x = (grid.to_pixels(np.arange(count + WIDE) - WIDE // 2) for count in grid.shape)
        shares = np.outer(
            *(np.diff(a.clip(-0.5, end - 0.5)) for a, end in ((y, grid.height), (x, grid.width)))
        )
        shares /= grid.stride_px**2
        if self.excluded is not None:
            centres = np.stack(np.meshgrid(x[:-1], y[:-1]), axis=-1) + grid.stride_px / 2
            lost = self.excluded & shapely.box(-0.5, -0.5, grid.width - 0.5, grid.height - 0.5)
            near = shapely.contains_xy(grid.grown(lost, STRIDE_UM), centres[..., 0], centres[..., 1])
            shares[near] -= covered(centres[near], grid.stride_px, lost)
        return np.asarray(shares * (STRIDE_UM / 1000) ** 2, float)

    def _counted(self, rows: Rows, places: Rows, size: int) -> list[NDArray[Any]]:
        """Return, for each place, its somata at or below each threshold, all its somata, and their area."""
        # A neighbourhood cannot hold 65,536 somata, and a polygon can.
        below = np.zeros((len(PERCENTILES) + 1, len(FEATURES), size), np.uint16 if size > 1 else np.int64)
        flat = (self.ranks[rows] * np.intp(len(FEATURES)) + np.arange(len(FEATURES))) * size + places[:, None]
        np.add.at(below.ravel(), flat.ravel(), below.dtype.type(1))
        for rank in range(len(PERCENTILES)):
            below[rank + 1] += below[rank]
        return [below[:-1], below[-1, 0], np.bincount(places, self.features[rows, AREA], size)]


def is_blank(values: Floats) -> NDArray[np.bool_]:
    """Return which tiles have no soma in their neighbourhood. The values are along the first axis."""
    return np.asarray(values[-2] == 0)


def _windows(squares: NDArray[Any], edge: int) -> NDArray[Any]:
    """Return the sums over the `edge` x `edge` squares around each tile's centre, with the tiles flattened."""
    height, width = squares.shape[-2:]
    # Adding to itself shifted doubles a window. What spills over a row's end is cut off below.
    sums = np.concatenate([squares.ravel(), np.zeros(edge * (width + 1), squares.dtype)])
    for shift in (step << power for step in (1, width) for power in range(edge.bit_length() - 1)):
        sums = sums[:-shift] + sums[shift:]
    first = (WIDE - edge) // 2
    whole = sums[: squares.size].reshape(squares.shape)
    kept = whole[..., first : first + height - WIDE + 1, first : first + width - WIDE + 1]
    return kept.reshape(*squares.shape[:-2], -1)


def _fill(
    values: Floats,
    percentiles: NDArray[Any],
    below: NDArray[Any],
    count: NDArray[Any],
    area_um2: NDArray[Any],
    sound_mm2: NDArray[Any],
) -> None:
    cdfs = values[:-2].reshape(below.shape)
    np.divide(below, np.maximum(count, 1).astype(np.float32), out=cdfs, dtype=np.float32)
    # With no somata to go by, a CDF is the reference brain's.
    cdfs[..., count == 0] = percentiles[:, None, None] / 100
    sound_mm2 = np.maximum(sound_mm2, 1e-4)
    values[-2], values[-1] = count / sound_mm2, area_um2 / 1e6 / sound_mm2


def _blank() -> NDArray[np.float64]:
    return np.concatenate(
        [np.r_[np.repeat(some / 100, len(FEATURES)), 0, 0] for some in (PERCENTILES, PERCENTILES[DECILES])]
    )
