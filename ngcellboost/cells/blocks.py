"""Summarise a section in small blocks: enough for its background, and to see where no cell can be."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.compiled import compiled

Floats = NDArray[np.float32]
LARGEST_BLOCK_UM = 8.2
"""A quarter of the background's sigma."""


def block_size(pixel_size_um: float) -> int:
    """Return the edge of a block in pixels: a power of two."""
    return 1 << min(max(math.floor(math.log2(LARGEST_BLOCK_UM / pixel_size_um)), 1), 8)


@compiled
def summarise(pixels: NDArray[Any], block: int) -> Floats:
    """Return the mean and the maximum of each block, with the shape (2, rows, columns)."""
    height, width = pixels.shape
    summary = np.empty((2, -(-height // block), -(-width // block)), np.float32)
    sums = np.empty(width, np.float32)
    tops = np.empty(width, pixels.dtype)
    for row in range(summary.shape[1]):
        strip = pixels[row * block : (row + 1) * block]
        sums[:] = 0
        for x in range(width):
            tops[x] = strip[0, x]
        # Two rows at a time halve the traffic to `sums` and `tops`. An odd last row is its own partner.
        for y in range(0, len(strip), 2):
            upper, lower = strip[y], strip[min(y + 1, len(strip) - 1)]
            share = np.float32(y + 1 < len(strip))
            for x in range(width):
                sums[x] += np.float32(upper[x]) + share * np.float32(lower[x])
                tops[x] = max(tops[x], max(upper[x], lower[x]))
        for column in range(summary.shape[2]):
            first, stop = np.uint64(column * block), np.uint64(min((column + 1) * block, width))
            total, top = np.float32(0), tops[first]
            for x in range(first, stop):
                total += sums[x]
                top = max(top, tops[x])
            summary[0, row, column] = total / ((stop - first) * len(strip))
            summary[1, row, column] = top
    return summary


def display_range(summary: Floats) -> tuple[float, float]:
    """Return the grey levels to show as black and as white: tissue dim, and cells bright."""
    step = 1 + int(math.sqrt(summary[0].size / 200_000))
    means, tops = summary[:, ::step, ::step].reshape(2, -1)
    tissue = tops != 0
    if not tissue.any():
        return 0.0, 0.0
    dark, typical, bright = np.percentile(means[tissue], [1, 50, 99.95])
    high = max(bright, typical + 3 * (np.median(tops[tissue]) - typical))
    # Black lies below the darkest tissue, so that the section's outline shows.
    return float(max(dark - 0.1 * (high - dark), min(dark, 0))), float(high)
