"""The overlapping tiles of a section, and which of them an outline claims."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from shapely.geometry.base import BaseGeometry

TILE_UM = 100.0
STRIDES = 4
"""A tile is this many strides wide."""
STRIDE_UM = TILE_UM / STRIDES
SURROUND_UM = 500.0

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Grid:
    """Tiles are numbered row by row. Their centres are those of the pixels of a map at `STRIDE_UM`."""

    width: int
    height: int
    pixel_size_um: float

    @property
    def stride_px(self) -> float:
        return STRIDE_UM / self.pixel_size_um

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns whose centres lie in the section."""
        rows, columns = (
            max(math.floor(edge / self.stride_px + 0.5), 1) for edge in (self.height, self.width)
        )
        return rows, columns

    def to_pixels(self, places: NDArray[Any]) -> NDArray[np.float64]:
        """Convert columns or rows to x or y."""
        return np.asarray((places + 0.5) * self.stride_px - 0.5, float)

    def to_places(self, pixels: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray((pixels + 0.5) / self.stride_px - 0.5, float)

    def centres(self, tiles: Rows) -> NDArray[np.float64]:
        return self.to_pixels(np.stack(np.divmod(tiles, self.shape[1])[::-1], axis=-1))

    def nearest(self, x: ArrayLike, y: ArrayLike) -> Rows:
        place = np.rint(self.to_places(np.array([y, x]))).astype(np.intp)
        return np.atleast_1d(np.ravel_multi_index(tuple(place), self.shape, mode="clip"))

    def grown(self, shape: BaseGeometry, distance_um: float) -> BaseGeometry:
        """Widen a shape, to within 3 um. An outline traced along pixels would take seconds as it is."""
        return shape.simplify(3 / self.pixel_size_um).buffer(distance_um / self.pixel_size_um)

    def within(self, shape: BaseGeometry, distance_um: float = 0.0) -> Rows:
        """Return the tiles whose centres lie in `shape`, or within a distance of it."""
        shape = self.grown(shape, distance_um) if distance_um else shape
        if shape.is_empty:
            return np.empty(0, np.intp)
        left, top, right, bottom = np.ceil(self.to_places(np.array(shape.bounds))).astype(int)
        rows = np.arange(max(top, 0), min(bottom, self.shape[0]))
        tiles = (rows[:, None] * self.shape[1] + np.arange(max(left, 0), min(right, self.shape[1]))).ravel()
        return tiles.compress(shapely.contains_xy(shape, *self.centres(tiles).T))

    def overlaps(self, shape: BaseGeometry) -> tuple[Rows, NDArray[np.float64]]:
        """Return the tiles that overlap `shape`, and the share of each that it covers."""
        tiles = self.within(shape, 0.76 * TILE_UM)
        shares = covered(self.centres(tiles), TILE_UM / self.pixel_size_um, shape)
        return tiles[shares > 0], shares[shares > 0]

    def claimed(self, shape: BaseGeometry) -> Rows:
        """Return the tiles that are more than half inside. A part too small for that has its best tiles."""
        tiles, shares = self.overlaps(shape)
        claimed = [tiles[shares > 0.5]]
        for part in [] if shape.is_empty else shapely.get_parts(shape):
            if not shapely.contains_xy(part, *self.centres(claimed[0]).T).any():
                tiles, shares = self.overlaps(part)
                claimed.append(tiles[shares > 0.8 * shares.max(initial=0)])
        return np.unique(np.concatenate(claimed))


def covered(centres: NDArray[np.float64], edge: float, shape: BaseGeometry) -> NDArray[np.float64]:
    """Return the share of each square that lies in `shape`."""
    squares = shapely.box(*(centres - edge / 2).T, *(centres + edge / 2).T)
    shapely.prepare(shape)
    shares = np.asarray(shapely.contains(shape, squares), float)
    cut = shapely.intersects(shape, squares) & (shares == 0)
    shares[cut] = [shapely.clip_by_rect(shape, *box).area / edge**2 for box in shapely.bounds(squares[cut])]
    return shares
