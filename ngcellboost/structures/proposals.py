"""Turn a probability map into outlines that someone can confirm or dispute."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from ngcellboost.structures.classifier import PROBABILITIES
from ngcellboost.structures.grid import STRIDE_UM, Grid
from ngcellboost.structures.outline import area_of

EVEN = 127
"""Above this byte, a tile is more likely inside than not."""
FINE = 4


def propose(
    levels: NDArray[np.uint8], grid: Grid, smallest_um2: float, most: int
) -> list[tuple[BaseGeometry, float]]:
    """Return the `most` weightiest islands of one map, each with its mean probability."""
    smooth = cv2.GaussianBlur(levels, (5, 5), 1.0)
    rings, _ = cv2.findContours(
        np.greater(smooth, EVEN).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    islands = []
    for ring in rings:
        left, top, width, height = cv2.boundingRect(ring)
        if width * height * STRIDE_UM**2 < smallest_um2:
            continue
        top, left = max(top - 1, 0), max(left - 1, 0)
        place = np.s_[top : top + height + 2, left : left + width + 2]
        island = cv2.drawContours(
            np.zeros_like(levels[place]), [ring], -1, 1, cv2.FILLED, offset=(-left, -top)
        )
        chances = PROBABILITIES[levels[place][island > 0]]
        if len(chances) * STRIDE_UM**2 >= smallest_um2:
            islands.append((float((chances - 0.5).sum()), float(chances.mean()), island, place))
    islands.sort(key=lambda one: -one[0])
    found = [(_traced(smooth, island, place, grid), mean) for _, mean, island, place in islands[:most]]
    return [(polygon, mean) for polygon, mean in found if not polygon.is_empty]


def _traced(
    smooth: NDArray[np.generic], island: NDArray[np.generic], place: tuple[slice, slice], grid: Grid
) -> BaseGeometry:
    """Follow the island's shore between the tiles' centres."""
    own = np.where(island, np.maximum(smooth[place], EVEN + 1), np.minimum(smooth[place], EVEN))
    fine = cv2.resize(own.astype(np.float32), None, fx=FINE, fy=FINE, interpolation=cv2.INTER_LINEAR)
    rings, _ = cv2.findContours(
        np.greater(fine, EVEN + 0.5).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    ring = max(rings, key=cv2.contourArea)[:, 0]
    if len(ring) < 3:
        return shapely.Polygon()
    corners = grid.to_pixels((ring + 0.5) / FINE - 0.5 + (place[1].start, place[0].start))
    return area_of(shapely.Polygon(corners.round(1)).simplify(grid.stride_px / FINE))
