"""Segment every soma in a piece of the counterstain, in which cells are bright.

Nothing here looks further than `MARGIN_UM`, so a tile with that margin gives the whole section's result.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.compiled import compiled

SMOOTH_UM = 0.8
BACKGROUND_UM = 40.0
"""What a square of this edge fits into is background."""
RELIEF_UM = 1.3
SADDLE = 0.98
"""Two hills are one soma if the pass between them is higher than this share of the lower one."""
OUTLINE = 0.35
"""A soma ends at this share of its brightest pixel."""
SMALLEST_UM2 = 8.0
"""A soma holds at least as much stain as this area of a typical one."""
LONGEST_UM = 70.0
MARGIN_UM = 150.0

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Levels:
    """Grey levels above the background, in one section."""

    typical: float
    """That of a well-stained cell."""
    noise: float

    @property
    def faintest(self) -> float:
        return max(0.3 * self.typical, 10 * self.noise)


class Segments(NamedTuple):
    labels: NDArray[np.int32]
    """From 1 to `somata` in the somata, and 0 elsewhere."""
    somata: int
    excess: Floats


def excess_of(pixels: NDArray[Any], pixel_size_um: float, excluded: Mask | None = None) -> Floats:
    """Return the smoothed pixels minus their background. `excluded` pixels have no say, and become 0."""
    image, sigma = pixels.astype(np.float32), max(SMOOTH_UM / pixel_size_um, 0.6)
    square = _square(BACKGROUND_UM / pixel_size_um)
    if excluded is None:
        smooth = _blurred(image, sigma)
        return np.subtract(smooth, cv2.morphologyEx(smooth, cv2.MORPH_OPEN, square), dtype=np.float32)
    image[excluded] = 0
    smooth = _blurred(image, sigma)
    smooth /= np.maximum(_blurred((~excluded).astype(np.float32), sigma), 1e-6)
    # A square counts only if its centre is in sound tissue, as at the section's edge.
    lowest = cv2.erode(np.where(excluded, np.inf, smooth), square)
    background = cv2.dilate(np.where(excluded, -np.inf, lowest), square)
    return np.where(excluded, 0, smooth - background).astype(np.float32)


def noise_of(pixels: NDArray[Any], pixel_size_um: float, excluded: Mask | None = None) -> float:
    """Return the noise that is left after smoothing, from the quietest quarter of the pixels."""
    second = np.array([0.5, -1, 0.5], np.float32)
    rough = np.abs(cv2.sepFilter2D(pixels.astype(np.float32), cv2.CV_32F, second, second))
    if excluded is not None:
        rough = rough[cv2.dilate(excluded.view(np.uint8), _square(3)) == 0]
    # The filter's gain is 1.5, and a quarter of a normal distribution lies within 0.319 deviations.
    deviation = float(np.quantile(rough, 0.25)) / (1.5 * 0.319) if rough.size else 0.0
    return deviation / (2 * math.sqrt(math.pi) * max(SMOOTH_UM / pixel_size_um, 0.6))


def segment(
    pixels: NDArray[Any], pixel_size_um: float, levels: Levels, excluded: Mask | None = None
) -> Segments:
    """Threshold against the local mean, and part the somata that touch at dim or narrow places."""
    excess = excess_of(pixels, pixel_size_um, excluded)
    threshold = 0.6 * cv2.blur(excess, _square(BACKGROUND_UM / pixel_size_um).shape) + 0.03 * levels.typical
    inside = np.greater(excess, threshold).view(np.uint8)
    depth = np.minimum(cv2.distanceTransform(inside, cv2.DIST_L2, cv2.DIST_MASK_5), 12 / pixel_size_um)
    height = np.maximum(excess - 0.5 * threshold, 0)
    relief = _blurred(height * np.sqrt(height) * depth, RELIEF_UM / pixel_size_um)
    least = SMALLEST_UM2 / pixel_size_um**2 * levels.typical
    labels, count = _hills(
        np.pad(relief * inside, 1), np.pad(excess, 1), levels.faintest, least, LONGEST_UM / pixel_size_um
    )
    return Segments(labels, count, excess)


def _square(edge_px: float) -> NDArray[np.uint8]:
    return np.ones((2 * max(round((edge_px - 1) / 2), 1) + 1,) * 2, np.uint8)


def _blurred(image: Floats, sigma_px: float) -> Floats:
    edge = 2 * int(np.ceil(2.5 * sigma_px)) + 1
    return np.asarray(cv2.GaussianBlur(image, (edge, edge), sigma_px), np.float32)


@compiled
def _hills(
    relief: Floats, excess: Floats, faintest: float, least: float, longest: float
) -> tuple[NDArray[np.int32], int]:
    """Label the hills of a relief that has a rim of zeros. The labels come without the rim."""
    rows, width = relief.shape
    height, bright = relief.ravel(), excess.ravel()
    around = (-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1)
    inside = np.empty(len(height), np.int32)
    count = 0
    for pixel in range(len(height)):
        inside[count] = pixel
        count += height[pixel] > 0
    inside = inside[:count]

    # Every pixel climbs to a peak. On a plateau it moves on towards the end of the array.
    up = np.empty(len(height), np.int32)
    for at in inside:
        best, top = at, height[0]
        for step in around:
            if height[at + step] >= top:
                best, top = at + step, height[at + step]
        up[at] = best if top > height[at] or (top == height[at] and best > at) else at
    _follow(up, inside)

    # A peak joins the higher neighbour to which it has the highest pass, if that is high enough.
    joins, passes = up.copy(), np.zeros(len(height), np.float32)
    for at in inside:
        for step in around[4:]:
            if height[at + step] > 0 and up[at + step] != up[at]:
                low, high = min(up[at], up[at + step]), max(up[at], up[at + step])
                if height[low] > height[high]:
                    low, high = high, low
                level = min(height[at], height[at + step])
                if level > max(passes[low], SADDLE * height[low]):
                    joins[low], passes[low] = high, level
    _follow(joins, inside)

    hills = 0
    for at in inside:
        if joins[at] == at:
            up[at] = hills
            hills += 1
    # Stain, brightest pixel, and the bounds, of which the first two are negated.
    seen = np.zeros((hills, 6), np.float32)
    seen[:, 2:4] = -np.inf
    for at in inside:
        hill, y, x = seen[up[joins[at]]], at // width, at % width
        hill[0], hill[1] = hill[0] + bright[at], max(hill[1], bright[at])
        hill[2], hill[3], hill[4], hill[5] = (
            max(hill[2], -y),
            max(hill[3], -x),
            max(hill[4], y),
            max(hill[5], x),
        )
    numbers = np.zeros(hills, np.int32)
    count = 0
    for index in range(hills):
        hill = seen[index]
        if hill[0] >= least and hill[1] >= faintest and max(hill[4] + hill[2], hill[5] + hill[3]) < longest:
            count += 1
            numbers[index] = count
    labels = np.zeros((rows - 2, width - 2), np.int32)
    for at in inside:
        index = up[joins[at]]
        if bright[at] >= OUTLINE * seen[index, 1]:
            labels[at // width - 1, at % width - 1] = numbers[index]
    return labels, count


@compiled
def _follow(parents: NDArray[np.int32], nodes: NDArray[np.int32]) -> None:
    """Point each node at its root."""
    for node in nodes:
        root = parents[node]
        while parents[root] != root:
            root = parents[root]
        parents[node] = root
