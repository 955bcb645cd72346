"""Find the somata of a whole section, a piece at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from ngcellboost.cells.planes import Box, Plane, tiles
from ngcellboost.cells.recipe import Recipe
from ngcellboost.structures.patches import Measured, measure
from ngcellboost.structures.somata import MARGIN_UM, Levels, Mask, excess_of, noise_of, segment

RECIPE = Recipe(cell_diameter_um=12.0, pixels_per_cell=8.0)
"""Picks the level of the pyramid whose pixels are 0.75 to 1.5 um wide."""
METHOD = 1
"""Goes up whenever somata or their features would come out differently, so that stored ones are redone."""
COARSEST_PIXEL_UM = 4.0
PIECE = 1280
PROBE = 256
PROBES = 32


@dataclass(frozen=True)
class Counterstain:
    """One section. What goes in and comes out is in full-resolution pixels."""

    plane: Plane
    pixel_size_um: float
    """That of the full resolution."""
    excluded: BaseGeometry | None = None

    def levels(self, least_typical: float = 0.0) -> Levels:
        """Measure the stain in a fixed sample of the tissue.

        `least_typical` keeps a section without tissue from having its dust taken for cells.
        """
        boxes, found = self._textured(PROBE), []
        for box in boxes[:: 1 + len(boxes) // (PROBES + 1)]:
            pixels, excluded = self._read(box)
            if excluded is None or excluded.mean() < 0.5:
                excess = excess_of(pixels, self.plane.pixel_size_um, excluded)
                bright = np.quantile(excess if excluded is None else excess[~excluded], 0.97)
                found.append((float(bright), noise_of(pixels, self.plane.pixel_size_um, excluded)))
        typical, noise = np.median(found or [(0.0, 0.0)], axis=0).tolist()
        return Levels(max(typical, least_typical, 1e-12), noise)

    def somata(self, levels: Levels, piece: int = PIECE) -> Iterator[Measured]:
        """Yield every soma once, whatever the size of the pieces."""
        for box in tiles(self.plane.height, self.plane.width, piece):
            yield self._somata_in(box, levels)

    def sample(self, levels: Levels, count: int) -> Measured:
        """Return up to `count` somata from places drawn at random, with a fixed seed."""
        rng, parts = np.random.default_rng(0), []
        boxes = self._textured(2 * PROBE)
        for index in rng.permutation(len(boxes)):
            parts.append(self._somata_in(boxes[index], levels))
            if sum(len(part.xy) for part in parts) >= count:
                break
        return Measured.joined(parts).take(slice(count))

    @property
    def _factor(self) -> float:
        return self.plane.pixel_size_um / self.pixel_size_um

    def _textured(self, edge: int) -> list[Box]:
        """Return the boxes that are not bare glass or padding."""
        plane = self.plane
        boxes = tiles(plane.height, plane.width, edge)
        texture = np.array([plane.tops[box.coarser(plane.block).slices()].std() for box in boxes])
        # The few roughest may hold a bubble or a fold.
        rough = np.sort(texture)[-min(8, 1 + len(boxes) // 4)]
        return [box for box, amount in zip(boxes, texture, strict=True) if amount >= 0.25 * rough]

    def _read(self, box: Box) -> tuple[NDArray[Any], Mask | None]:
        (pixels,) = self.plane.read([box])
        if self.excluded is None:
            return pixels, None
        top, left, bottom, right = (np.array(box) * self._factor - 0.5).tolist()
        here = self.excluded & shapely.box(left, top, right, bottom)
        if here.is_empty:
            return pixels, None
        y, x = (np.arange(size) * self._factor + (self._factor / 2) for size in pixels.shape)
        shapely.prepare(here)
        return pixels, shapely.contains_xy(here, left + x, top + y[:, None])

    def _somata_in(self, box: Box, levels: Levels) -> Measured:
        plane = self.plane
        wide = box.grown(math.ceil(MARGIN_UM / plane.pixel_size_um)).within(plane.height, plane.width)
        pixels, excluded = self._read(wide)
        if float(pixels.max()) - float(pixels.min()) < levels.faintest:
            return Measured.joined([])
        segments = segment(pixels, plane.pixel_size_um, levels, excluded)
        found = measure(segments, plane.pixel_size_um, levels.typical)
        # Rounded, so that neighbouring pieces agree on whose a soma is.
        corner = (found.xy + np.array([wide.left, wide.top]) + 0.5).round(3)
        own = ((corner >= (box.left, box.top)) & (corner < (box.right, box.bottom))).all(axis=1)
        return found._replace(xy=corner * self._factor - 0.5).take(own)
