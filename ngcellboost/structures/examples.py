"""Draw the tiles that a structure's classifier learns from."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from ngcellboost.cells.blocks import Floats
from ngcellboost.structures.grid import SURROUND_UM, Grid, Rows
from ngcellboost.structures.regional import WIDE, Population
from ngcellboost.structures.validation import Flags

INSIDE, SURROUND, DISPUTED, FAR = range(4)
MOST_TILES = (800, 1600, 800, 600)
"""Of each of those four kinds, for one structure in all its sections together."""


class Claims(NamedTuple):
    """What people have said of one structure in one section."""

    inside: BaseGeometry
    disputed: BaseGeometry
    drawn: bool
    """Someone outlined it here, so it is nowhere else in the section. Confirming a proposal says less."""
    share: float = 1.0
    """This section's part of `MOST_TILES`."""


class Examples(NamedTuple):
    values: Floats
    kinds: NDArray[np.intp]
    weights: NDArray[np.float64]
    """How many of the section's tiles each one stands for."""
    centres: NDArray[np.float64]

    @property
    def inside(self) -> Flags:
        return np.asarray(self.kinds == INSIDE)

    def take(self, rows: Flags) -> "Examples":
        return Examples(self.values[rows], self.kinds[rows], self.weights[rows], self.centres[rows])

    @classmethod
    def joined(cls, parts: "Sequence[Examples]") -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def draw_examples(somata: Population, claims: Mapping[str, Claims]) -> dict[str, Examples]:
    """Return each structure's examples in one section. Tiles that touch excluded tissue are left out."""
    grid = somata.grid
    spoiled = np.empty(0, np.intp) if somata.excluded is None else grid.overlaps(somata.excluded)[0]
    # One draw for all the structures, so that they share most of their far tiles.
    luck = np.random.default_rng(0).random(grid.shape[0] * grid.shape[1])
    luck[spoiled] = np.inf
    # The tissue's rim counts too: its tiles have few somata, as a fibre tract's do.
    occupied = np.bincount(grid.nearest(*somata.xy.T), minlength=len(luck)).reshape(grid.shape) > 0
    tissue = np.flatnonzero(cv2.dilate(occupied.view(np.uint8), np.ones((WIDE + 1, WIDE + 1), np.uint8)))
    drawn = {name: _drawn(grid, one, tissue, luck) for name, one in claims.items()}
    wanted = np.unique(np.concatenate([tiles for tiles, _, _ in drawn.values()]))
    values = somata.of_tiles(wanted)
    return {
        name: Examples(values[np.searchsorted(wanted, tiles)], kinds, weights, grid.centres(tiles))
        for name, (tiles, kinds, weights) in drawn.items()
    }


def surround(somata: Population, shape: BaseGeometry) -> BaseGeometry:
    """Return the ring around a shape, without the bare glass beyond its outermost somata."""
    ring = somata.grid.grown(shape, SURROUND_UM)
    return (ring & shapely.multipoints(somata.xy[somata.inside(ring)]).convex_hull.buffer(1)) - shape


def _drawn(
    grid: Grid, claims: Claims, tissue: Rows, luck: NDArray[np.float64]
) -> tuple[Rows, Rows, NDArray[np.float64]]:
    kinds = np.full(len(luck), -1)
    kinds[tissue] = FAR if claims.drawn else -1
    kinds[grid.within(claims.inside, SURROUND_UM)] = SURROUND
    kinds[grid.within(claims.disputed)] = DISPUTED
    kinds[grid.claimed(claims.inside)] = INSIDE
    kinds[np.isinf(luck)] = -1
    chosen, counts = [], np.bincount(kinds + 1, minlength=len(MOST_TILES) + 1)[1:]
    for kind, most in enumerate(MOST_TILES):
        tiles = np.flatnonzero(kinds == kind)
        chosen.append(tiles[np.argsort(luck[tiles])[: max(round(most * claims.share), 8)]])
    # The rest of the section would drown the border, where the outline is decided.
    counts[FAR] = min(counts[FAR], counts[SURROUND])
    weights = counts / np.maximum([len(some) for some in chosen], 1)
    tiles = np.concatenate(chosen)
    return tiles, kinds[tiles], weights[kinds[tiles]]
